"""A URL in `webhdfs`. Its password is split off at once, so that nothing that is shown or stored has it."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from floodmark.common.errors import SettingsError
from floodmark.common.logs import URL_USER, without_secrets


@dataclass(frozen=True)
class HdfsAddress:
    url: str
    """With no user, and no /webhdfs/v1."""
    basic: tuple[str, str] | None = field(default=None, repr=False)
    """The user and password for a gateway such as Knox."""

    @classmethod
    def parse(cls, text: str) -> "HdfsAddress":
        user, bare = URL_USER.search(text), URL_USER.sub("", text.strip())
        try:
            parts = urlsplit(bare)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or ";" in bare or (user and re.search(r"https?://", user[0])):
            # Without a scheme, too, all before an @ may be a password.
            shown = without_secrets(re.sub(r"^(\w+://)?.*@", r"\1***@", text, flags=re.DOTALL))
            raise SettingsError(
                f'`webhdfs` must be a URL such as "http://namenode:9870", or a list of them, not {shown!r}.'
            )
        url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/webhdfs/v1')}"
        if not user:
            return cls(url)
        name, _, password = user[0][:-1].partition(":")
        return cls(url, (unquote(name), unquote(password)))
