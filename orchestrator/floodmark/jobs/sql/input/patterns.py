"""Python's regular expressions as DuckDB spells them. This needs no DuckDB."""

import re
from collections.abc import Collection

_TOKEN = re.compile(
    r"(?s)\\(?:u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?#[^)]*\)"
    r"|\(\?P<(?P<name>\w+)>|(?P<unnamed>\((?!\?))|\{,\d+\}|."
)
_LACKED = {
    "look-ahead or look-behind": r"\(\?<?[=!]",
    "a reference to an earlier group": r"\\[1-9]|\(\?P=|\(\?\(",
    "an atomic group or a possessive repeat": r"\(\?>|[*+?}]\+",
    "the flag x": r"\(\?[a-z]*x",
}
_WIDER = {"w": r"\pL\pN_", "s": r"\s\x0b\x1c-\x1f\x85\pZ", "d": r"\p{Nd}"}
"""In Python these classes go beyond ASCII, and in DuckDB they do not."""


def literal(text: str) -> str:
    """It matches this text, also within a class."""
    return re.sub(r"[^\w\x80-\U0010ffff]", lambda found: rf"\x{ord(found[0]):02x}", text)


def lacked_by_duckdb(pattern: str) -> str:
    """What the pattern uses that DuckDB's expressions do not have, if anything."""
    tokens = (each[0] for each in _TOKEN.finditer(pattern))
    bare = "".join("_" if each[0] in "[\\" and not each[1:].isdigit() else each for each in tokens)
    return next((what for what, sign in _LACKED.items() if re.search(sign, bare)), "")


def translated(pattern: str, wanted: Collection[str], *, is_ascii: bool) -> tuple[str, list[str]]:
    """Only the wanted groups capture, since each costs time. Also returns their names, in order."""
    widens, names = not (is_ascii or re.compile(pattern).flags & re.ASCII), []

    def change(found: re.Match[str]) -> str:
        token = found[0]
        if found["name"] in wanted:
            names.append(found["name"])
            return "("
        if found["unnamed"] or found["name"]:
            return "(?:"
        if token.startswith("["):
            return "[" + re.sub(
                r"(?s)\\[uU]\w{4}(?:(?<=\\U....)\w{4})?|\\.|\[",
                lambda each: _in_class(each[0], widens),
                token[1:],
            )
        if token.startswith("\\"):
            return _escape(token, widens)
        return "" if token.startswith("(?#") else token.replace("{,", "{0,")

    return _TOKEN.sub(change, re.sub(r"^\(\?([ims]*)[au]([ims]*)\)", r"(?m\1\2)", pattern)), names


def _escape(token: str, widens: bool) -> str:
    letter = token[1]
    if letter in "uU":
        return rf"\x{{{token[2:]}}}"
    if widens and letter.lower() in _WIDER:
        return f"[{'^' * letter.isupper()}{_WIDER[letter.lower()]}]"
    return {"Z": r"\z"}.get(letter, token if letter.isascii() else letter)


def _in_class(token: str, widens: bool) -> str:
    if token == "[":
        return r"\["
    return _WIDER[token[1]] if widens and token[1] in _WIDER else _escape(token, False)
