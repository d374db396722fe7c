"""Why lines are bad, and their records, `!;<file><TAB><reason><TAB><line>`, which go through the shuffle."""

from __future__ import annotations

# The reasons that all jobs share. A job adds its own, and has a remedy for each.
TOO_LONG = "line too long"
NOT_UTF8 = "not UTF-8"
NOT_A_ROW = "not a row"
COLUMNS = "unclear columns"
UNCLOSED_QUOTE = "unclosed quote"
JSON_DOCUMENT = "JSON document"
CHANGED_HEADER = "changed header"
"""From a task that was given a layout, this makes floodmark read the file again, whole and in one task."""

SHARED_REMEDIES = {
    NOT_UTF8: (
        'Save the file as UTF-8, which Excel calls "CSV UTF-8". '
        "Only if all your files have one other encoding, such as cp1252 or utf-16, set the option `encoding`."
    ),
    JSON_DOCUMENT: "Deliver JSON lines, with one object on each line. `jq -c '.[]'` makes them of an array.",
    CHANGED_HEADER: (
        "A later header moves the columns, and it is not clear where to. "
        "Deliver each header and its rows as a separate file."
    ),
}

# A title or a header is no bad line, but its record has the same form, with its kind for the reason.
TITLE, HEADER = "title", "header"
PASSED_OVER = "passed over as headings"
"""The counter of both, in the group `lines`."""

PREFIX = b"!;"
KEPT_BYTES = 1000

_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), 0x7F)}
_ESCAPES.update({0x09: "\\t", 0x0A: "\\n", 0x0D: "\\r"})
_ESCAPES.update({code: f"\\u{code:04x}" for code in (*range(0x80, 0xA0), 0x2028, 0x2029)})


def escape(line: bytes) -> bytes:
    """Make a line safe in a record or on a terminal: valid UTF-8, no control characters, not long."""
    text = line[:KEPT_BYTES].replace(b"\\", b"\\\\").decode("utf-8", "backslashreplace")
    return text.translate(_ESCAPES).encode() + (b"..." if len(line) > KEPT_BYTES else b"")


def record(file: int, reason: str, line: bytes) -> bytes:
    return b"%b%d\t%b\t%b\n" % (PREFIX, file, reason.encode(), escape(line))
