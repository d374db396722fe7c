"""Apache's and nginx's access logs, in the combined format or the common one."""

import re

COLUMNS = {
    "client": "text",
    "user": "text",
    "time": "timestamp",
    "method": "text",
    "path": "text",
    "protocol": "text",
    "status": "integer",
    "bytes": "integer",
    "referrer": "text",
    "agent": "text",
}
_QUOTED = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_LINE = re.compile(
    rf"(\S+) \S+ ([^\[]*) \[(\d\d)/(\w{{3}})/(\d{{4}}):(\d\d:\d\d:\d\d) ([-+]\d{{4}})\] "
    rf"{_QUOTED} (\d{{3}}|-) (\d+|-)"
    rf"(?: {_QUOTED} {_QUOTED}(?: |$)|\s*$)"
)
_MONTHS = {
    month: f"{number:02d}"
    for number, month in enumerate(
        ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"), 1
    )
}


def fields_of(line: str) -> list[str] | None:
    """In the order of COLUMNS, and empty for `-`. Any fields after the agent are passed over."""
    found = _LINE.match(line)
    if not found or found[4] not in _MONTHS:
        return None
    client, user, day, month, year, clock, offset, request, *rest = found.groups("")
    method, _, path = request.partition(" ")
    before, _, protocol = path.rpartition(" ")
    if not (path and method.isalpha()):
        # Scanners send what is no request at all. The server still answered, so the line counts.
        method, path, protocol = "", request, ""
    elif before and protocol.startswith("HTTP/"):
        path = before
    else:
        protocol = ""
    time = f"{year}-{_MONTHS[month]}-{day} {clock}{offset}"
    return ["" if each == "-" else each for each in (client, user, time, method, path, protocol, *rest)]
