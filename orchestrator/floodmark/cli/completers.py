"""What a shell offers for an argument or for a flag's value. Nothing here may fail or reach a server."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from floodmark.common.errors import SettingsError
from floodmark.settings.file import DEFAULT_FILE, read_file

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem


class Text(click.types.StringParamType):
    """Any text. A shell offers the words that fit, or else files."""

    def __init__(self, *words: str, pipelines: bool = False, files: bool = False) -> None:
        self._words = words
        self._pipelines = pipelines
        self._files = files

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        words = list(self._words)
        if self._pipelines:
            with suppress(SettingsError):
                words += read_file(ctx.params.get("config") or Path(DEFAULT_FILE)).pipelines
        # A shell cannot offer words and files at once.
        fitting = [CompletionItem(word) for word in words if word.startswith(incomplete)]
        return (
            [CompletionItem(incomplete, "file")] if self._files and not (fitting and incomplete) else fitting
        )
