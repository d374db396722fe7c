"""Why lines are bad, and their records, `!;<file><TAB><reason><TAB><line>`, which go through the shuffle."""

from __future__ import annotations

# The reasons that all jobs share. A job adds its own, and has a remedy for each.
TOO_LONG = "line too long"
NOT_UTF8 = "not UTF-8"
NOT_A_ROW = "not a row"
COLUMNS = "unclear columns"
UNCLOSED_QUOTE = "unclosed quote"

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
