"""Hand values to a Pig script so that they stay values.

Pig pastes a parameter into the script as text, and three parsers read it in turn: the one for parameter
files, Grunt and Pig Latin's own. The first two each undo one layer of `\\uXXXX` escapes.
"""

import re
from collections.abc import Iterable, Mapping

from floodmark.common.errors import SettingsError

NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)

_IN_A_STRING = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_NEEDS_ESCAPE = re.compile(r"[^\w.+/:,-]", re.ASCII)
_ONE_WORD = re.compile(r"-?\w+([.-]\w+)*", re.ASCII)
# Quotes protect nothing in a shell command, nor in a definition, whose value is pasted again elsewhere.
_PIECES = re.compile(
    r"""(?P<comment> --[^\n]* | /\*.*?\*/ )
      | (?P<command> `[^`]*` | (?:^|(?<=;))[ \t]*(?:%declare|%default|sh|fs|run|exec)\s[^\n]* )
      | (?P<string> '(?:[^'\\\n]|\\.)*' )
      | \$\{?\w+""",
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_USE = re.compile(r"\$\{?(\w+)")


def parameter_file(parameters: Mapping[str, str]) -> str:
    return "".join(
        f"{name}='{_NEEDS_ESCAPE.sub(_escaped_twice, value.translate(_IN_A_STRING))}'\n"
        for name, value in parameters.items()
    )


def _escaped_twice(character: re.Match[str]) -> str:
    units = character[0].encode("utf-16-be").hex(" ", 2).split()
    return "".join(rf"\u005cu{unit}" for unit in units)


def require_harmless(parameters: Mapping[str, str], scripts: Iterable[str]) -> None:
    """Refuse a value that would be read as code where one of the scripts uses it."""
    unquoted = {
        name
        for script in scripts
        for piece in _PIECES.finditer(script)
        if not piece["comment"] and not piece["string"]
        for name in _USE.findall(piece[0])
    }
    for name, value in parameters.items():
        if not NAME.fullmatch(name):
            raise SettingsError(
                f"The option {name!r} cannot be a Pig parameter. Use a letter, then letters, digits and _."
            )
        if name in ("input", "output"):
            raise SettingsError(f"floodmark sets ${name} itself. Give the option {name!r} another name.")
        if name in unquoted and not _ONE_WORD.fullmatch(value):
            raise SettingsError(
                f"The Pig script uses ${name} outside a quoted string, where {value!r} would be code. "
                f"Write '${name}' in a Pig Latin statement, or give a single word or number."
            )
