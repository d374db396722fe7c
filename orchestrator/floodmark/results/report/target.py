"""Where a page may go."""

import os
from collections.abc import Iterable
from pathlib import Path

from floodmark.common.errors import SettingsError
from floodmark.log.layout import FOLDERS
from floodmark.run.context import Context
from floodmark.run.wiring import is_input, passes_through
from floodmark.settings.model import scheme_of


def checked(contexts: Iterable[Context], to: str) -> Path:
    """The file that `to` names, past any link."""
    if scheme_of(to) or "\0" in to or not to.lower().endswith((".html", ".htm")):
        raise SettingsError(f"--to takes the path of a local file that ends in .html; found {to!r}.")
    named = os.path.expanduser(to)
    for context in contexts:
        _check_apart(context, to, named)
    file = Path(os.path.realpath(named))
    if os.path.exists(file) and not file.is_file():
        raise SettingsError(f"{to} exists and is not a plain file. Name another file with --to.")
    return file


def _check_apart(context: Context, to: str, named: str) -> None:
    if is_input(os.path.realpath(named), named, context.input, context.scope):
        raise SettingsError(
            f"{to} is inside the input {context.input.url}, so it would be read as input. "
            "Choose a place outside it."
        )
    for name in FOLDERS:
        if passes_through(named, context.output.local_path(name)):
            raise SettingsError(f"{to} is inside {name}/, which only runs may write. Choose another place.")
