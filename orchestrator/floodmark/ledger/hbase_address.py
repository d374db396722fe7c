"""Where an HBase table is: hbase://host:port/table?transport=framed&protocol=compact."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from floodmark.common.errors import SettingsError
from floodmark.common.kerberos import Login
from floodmark.common.logs import without_secrets

_OPTIONS = {
    "transport": "buffered|framed",
    "protocol": "binary|compact",
    "auth": "none|kerberos",
    "service": r"[\w.-]+",
}
_TABLE = re.compile(r"(\w+:)?\w[\w.-]*")


@dataclass(frozen=True)
class HBaseAddress:
    host: str
    port: int
    table: str
    transport: str = "buffered"
    protocol: str = "binary"
    auth: str = "none"
    service: str = "hbase"
    """The first part of the gateway's principal."""
    login: Login = Login()  # noqa: RUF009 (it is frozen)

    @classmethod
    def parse(cls, url: str, default_table: str = "", login: Login | None = None) -> "HBaseAddress":
        try:
            # A password could otherwise pass for a port or a table, and be quoted as one.
            if "@" in url or "#" in url:
                raise ValueError("it takes no user, password or fragment")
            parts = urlsplit(url.strip())
            if parts.scheme != "hbase" or not parts.hostname:
                raise ValueError("it must start with hbase:// and a host")
            table = parts.path.strip("/") or default_table
            if not _TABLE.fullmatch(table):
                raise ValueError("a table's name is made of letters, digits, _, - and .")
            port = 9090 if parts.port is None else parts.port
            return cls(parts.hostname, port, table, **_options(parts.query), login=login or Login())
        except ValueError as error:
            raise SettingsError(
                f"{without_secrets(url)!r} is not the URL of an HBase table: {error}. "
                f"An example: hbase://localhost:9090/{default_table or 'results'}"
            ) from error

    @property
    def url(self) -> str:
        return f"hbase://{self.host}:{self.port}/{self.table}"


def _options(query: str) -> dict[str, str]:
    options = {}
    for key, value in parse_qsl(query, keep_blank_values=True):
        key = key.lower()
        options[key] = value if key == "service" else value.lower()
        if not (key in _OPTIONS and re.fullmatch(_OPTIONS[key], options[key])):
            raise ValueError(
                "its options are transport=buffered|framed, protocol=binary|compact, "
                "auth=kerberos and service=NAME"
            )
    if options.get("auth") == "kerberos" and options.get("transport") == "framed":
        raise ValueError("a gateway with Kerberos cannot be framed")
    return options
