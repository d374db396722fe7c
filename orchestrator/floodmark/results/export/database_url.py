"""A database's URL, with its `${VARIABLES}` filled in and its password kept apart from what is shown."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote

from floodmark.common.errors import SettingsError
from floodmark.common.logs import SECRET_NAME, without_values

_VARIABLE = re.compile(r"\$\{(\w+)\}")
# A password reaches to the last @, since people do not escape the ones in it.
_PASSWORD = re.compile(r"([^/]*://[^:/?]*):(.*)(@.*)", re.DOTALL)
# An option such as `authentication` names a method, and is shown.
_SECRET_KEY = re.compile(rf"[?&;][\w.]*(?!auth)(?:{SECRET_NAME}|key\w*|odbc_connect\w*)=", re.IGNORECASE)
_SQLITE = re.compile(r"sqlite(?:\+\w+)?://(?:/(?:file:)?([^?]*))?", re.IGNORECASE)
NOT_A_URL = (
    "A target of the export is not a database URL. Examples: sqlite:///calls.db, "
    "postgresql://user:${PASSWORD}@host:5432/database"
)


@dataclass(frozen=True)
class DatabaseUrl:
    text: str = field(repr=False)
    """The URL without the password before its host. Its query may still hold one."""
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, given: str) -> "DatabaseUrl":
        if "://" not in given:
            given = _VARIABLE.sub(lambda found: _variable(found[1]), given)
        password = None
        if found := _PASSWORD.fullmatch(given):
            if re.match(r"\d+(/.*)?\?", found[2]):
                raise SettingsError(
                    "A database URL has an @ after a ?, so its password cannot be told from its options. "
                    "Write ${NAME} for that value, and put it in the environment."
                )
            given, pieces = found[1] + found[3], _VARIABLE.split(found[2])
            password = "".join(_variable(text) if at % 2 else unquote(text) for at, text in enumerate(pieces))
        place, mark, query = given.partition("?")
        place = _VARIABLE.sub(lambda found: _variable(found[1]), place)
        query = _VARIABLE.sub(lambda found: quote(_variable(found[1]), safe=""), query).replace("@", "%40")
        # Anything but a port after a colon is a password that has lost its host, or came in a variable.
        if not re.fullmatch(r"[\w+]+://([^:/]*@)?(\[[^/]*\]|[^:/@]*)(:\d+)?(/.*)?", place):
            raise SettingsError(NOT_A_URL)
        return cls(place + mark + query, password)

    @property
    def shown(self) -> str:
        return _SECRET_KEY.split(self.text)[0]

    @property
    def file(self) -> str | None:
        """The file of a SQLite database, or None for any other kind."""
        found = _SQLITE.match(self.text)
        return unquote(found[1] or "") if found else None

    def scrubbed(self, message: str) -> str:
        """A driver's message may repeat what it was given."""
        hidden = parse_qsl(self.text[len(self.shown) + 1 :])
        secrets = [value for key, value in hidden if _SECRET_KEY.match(f"?{key}=")]
        return without_values(message, [*secrets, self.password])


def has_variables(given: str) -> bool:
    return _VARIABLE.search(given) is not None


def _variable(name: str) -> str:
    if name not in os.environ:
        raise SettingsError(f"The export needs the environment variable {name}. Set it, also in the crontab.")
    return os.environ[name]
