"""The formats of web servers' logs, as patterns with typed columns. This needs no DuckDB."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from floodmark.common.errors import SettingsError

REQUEST, CLIENTS, LOCAL_TIME, EPOCH = (
    "floodmark_request",
    "floodmark_clients",
    "floodmark_time",
    "floodmark_epoch",
)
"""The groups of which columns are made."""
MADE_OF = {
    REQUEST: ("method", "path", "protocol"),
    CLIENTS: ("client", "user", "vhost"),
    LOCAL_TIME: ("time",),
    EPOCH: ("time",),
}
_TYPES = dict.fromkeys(["client", "user", "vhost", "method", "path", "protocol", "referrer", "agent"], "text")
_TYPES |= {"time": "timestamp", "status": "integer", "bytes": "integer"}

_IN_QUOTES = r'(?:[^"\\]|\\.)*'
_TIME = r"\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}"
_ANSWER = (
    rf'\[(?P<{LOCAL_TIME}>{_TIME})\] "(?P<{REQUEST}>{_IN_QUOTES})" (?P<status>\d{{3}}|-) (?P<bytes>\d+|-)'
)
_SENDER = rf' "(?P<referrer>{_IN_QUOTES})" "(?P<agent>{_IN_QUOTES})"'


@dataclass(frozen=True)
class LogFormat:
    pattern: str
    """As Python spells it."""
    names: tuple[str, ...]
    """Of the columns."""
    types: Mapping[str, str] = field(default_factory=dict)
    of_a_server: bool = True
    """`-` is NULL, and no character beyond ASCII has a meaning."""


COMBINED = LogFormat(
    rf"^(?P<{CLIENTS}>.+? ){_ANSWER}(?:{_SENDER}(?: |$)|\s*$)",
    ("client", "user", "time", "method", "path", "protocol", "status", "bytes", "referrer", "agent", "vhost"),
    _TYPES,
)
COMBINED_START = rf"^(?P<{CLIENTS}>[^\[]+){_ANSWER}"
"""DuckDB matches this several times sooner, since it never has two ways to go on."""
COMBINED_END = _SENDER

_NGINX = {
    "remote_addr": "client", "remote_user": "user", "time_local": LOCAL_TIME, "time_iso8601": "time",
    "msec": EPOCH, "request": REQUEST, "request_method": "method", "request_uri": "path",
    "server_protocol": "protocol", "body_bytes_sent": "bytes", "http_referer": "referrer",
    "http_user_agent": "agent", "host": "vhost",
}  # fmt: skip
_APACHE = {
    "a": "client", "h": "client", "l": "ident", "u": "user", "t": LOCAL_TIME, "r": REQUEST, "s": "status",
    "b": "bytes", "B": "bytes", "O": "bytes", "I": "bytes_received", "S": "bytes_transferred",
    "m": "method", "U": "path", "q": "query", "H": "protocol", "v": "vhost", "V": "vhost", "p": "port",
    "D": "microseconds", "T": "seconds", "A": "local_address", "f": "file", "k": "keepalives",
    "L": "log_id", "P": "pid", "R": "handler", "X": "connection",
}  # fmt: skip
_HEADERS = {"referer": "referrer", "user_agent": "agent"}
_FIELDS = {
    LOCAL_TIME: _TIME,
    EPOCH: r"\d+(?:\.\d+)?",
    "status": r"\d{3}|-",
    "bytes": r"\d+|-",
    "user": ".*?",
    "query": r"(?:\?[^ \"]*)?",
}


def of_pattern(pattern: re.Pattern[str]) -> LogFormat:
    return LogFormat(pattern.pattern, tuple(pattern.groupindex), of_a_server=False)


def of_nginx(given: str) -> LogFormat:
    """Takes the format alone, or the whole directive as it stands in nginx.conf."""
    given = given.strip()
    if given.startswith(("log_format", "'")):
        given = "".join(each[1:-1] for each in re.findall(r"""'[^']*'|"[^"]*\"""", given))
    pieces = re.split(r"\$(\w+|\{\w+\})", given)
    names = (each.strip("{}").lower() for each in pieces[1::2])
    return _of_fields(
        pieces[::2], [_NGINX.get(each, each) for each in names], "nginx:$remote_addr - $remote_user …"
    )


def of_apache(given: str) -> LogFormat:
    """Takes the format alone, or the whole directive as it stands in httpd.conf."""
    if found := re.fullmatch(
        rf'\s*(?:LogFormat\s+"({_IN_QUOTES})"(?:\s+\w+)?|"((?:[^"\\]|\\.)*\\"(?:[^"\\]|\\.)*)")\s*', given
    ):
        given = found[1] or found[2]
    given = re.sub(r"%[<>]?t", "[%t]", given.replace('\\"', '"').replace("\\t", "\t"))
    pieces = re.split(
        r"%[<>]?(?:!?\d{3}(?:,\d{3})*)?[<>]?((?:\{[^}]*\})?(?:\^t[io]|[A-Za-z]))", given.replace("%%", "\0")
    )
    return _of_fields(
        [each.replace("\0", "%") for each in pieces[::2]],
        map(_apache_name, pieces[1::2]),
        "apache:%h %l %u %t …",
    )


def _apache_name(directive: str) -> str:
    argument, _, letter = directive.removeprefix("{").rpartition("}")
    if letter == "t" and argument:
        if argument != "sec":
            raise SettingsError(f"job: `format` cannot read %{directive}. Use %t, or give a `pattern`.")
        return EPOCH
    if letter == "T" and argument:
        return {"ms": "milliseconds", "us": "microseconds"}.get(argument, "seconds")
    if letter in _APACHE:
        return _APACHE[letter]
    if not (words := re.sub(r"\W+", "_", argument.lower()).strip("_")):
        raise SettingsError(f"job: `format` has %{directive}, which Apache's LogFormat does not know.")
    return _HEADERS.get(words, words)


def _of_fields(between: list[str], variables: Iterable[str], example: str) -> LogFormat:
    """`between` has the text before, between and after the variables."""
    pattern, names = f"^{re.escape(between[0])}", list[str]()
    for place, variable in enumerate(variables, 1):
        group = next(each for each in _names_for(variable) if not {*MADE_OF.get(each, [each])} & {*names})
        names += MADE_OF.get(group, [group])
        quoted = "".join(between[:place]).count('"') % 2 == 1
        value = _FIELDS.get(variable) or _any_value(
            variable, between[place], quoted, place == len(between) - 1
        )
        pattern += f"(?P<{group}>{value}){re.escape(between[place])}"
    if not names:
        raise SettingsError(f"job: `format` names no variable. Paste the server's own, such as {example}")
    return LogFormat(
        f"{pattern}(?: |$)", tuple(names), {each: _TYPES[each] for each in names if each in _TYPES}
    )


def _names_for(variable: str) -> Iterator[str]:
    """A variable that stands twice gets a number."""
    yield variable if variable.isidentifier() else f"_{variable}"
    yield from (f"_{variable.removeprefix('floodmark_')}_{n}".lstrip("_") for n in range(2, 100))


def _any_value(variable: str, after: str, quoted: bool, is_last: bool) -> str:
    if quoted and after.startswith('"'):
        return _IN_QUOTES
    if not after:
        return ".*" if is_last else r"[^ ?\"]*"
    value = f"[^{re.escape(after[0])}]*"
    is_list = variable.startswith("upstream_") or "forwarded_for" in variable
    return f"{value}(?:(?:,| :) {value})*" if is_list and after[0] == " " else value
