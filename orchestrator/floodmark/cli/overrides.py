"""Warn when --output leaves settings in force that were meant for the pipeline's own output."""

import os
from pathlib import Path

import click

from floodmark.cli.console import CHOICE, say
from floodmark.pipeline import Pipeline
from floodmark.settings.file import DEFAULT_FILE, read_file
from floodmark.settings.model import REQUIRED, anchored, scheme_of

_OUTWARD = {"export": "--no-export", "after_commit": "--after-commit ''", "on_attention": "--on-attention ''"}
"""The settings that act outside the output, each with the flag that switches it off."""


def warn_of_exports(pipeline: Pipeline) -> None:
    """A run into a scratch output would fill the real pipeline's exports, and call its hooks."""
    choice = click.get_current_context().meta[CHOICE]
    if "output" not in choice.flags or (choice.flags.keys() >= {*REQUIRED} and not choice.config):
        return
    file = read_file(choice.config or Path(DEFAULT_FILE))
    table = anchored(file.shared | file.pipelines.get(pipeline.name, {}), file.base)
    kept = [key for key in _OUTWARD if key not in choice.flags and table.get(key)]
    if not pipeline.exports and "export" in kept:
        kept.remove("export")
    given = anchored(choice.flags, Path.cwd())["output"]
    if kept and "output" in table and _resolved(table["output"]) != _resolved(given):
        harm = " The exported files and tables will be overwritten." if "export" in kept else ""
        keys, flags = " and ".join(f"`{key}`" for key in kept), " ".join(_OUTWARD[key] for key in kept)
        say(
            f"{pipeline.name}: warning: --output gives another output, but the settings' {keys} will act on "
            f"its results too.{harm} To prevent that, add {flags}",
            colour="yellow",
            err=True,
        )


def _resolved(place: object) -> str:
    text = str(place)
    return text.rstrip("/") if scheme_of(text) else os.path.realpath(text)
