"""Complete the commands that messages print, so that each works when pasted.

A message says "`floodmark redo a.log`" and knows nothing of the command line. As it is printed, it gets the
-c, -p and flags by which the user chose the pipeline.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import click

from floodmark.cli.choice import JOB_TABLE_FLAGS, TABLE_FLAGS, Choice
from floodmark.cli.console import CHOICE, PIPELINES
from floodmark.cli.inline_toml import inline
from floodmark.cli.options import JOB_KEYS, PipelineCommand
from floodmark.errors import SettingsError
from floodmark.settings.file import DEFAULT_FILE, read_file
from floodmark.settings.model import OWN_KEYS, REQUIRED
from floodmark.storage.local_names import to_os
from floodmark.validation import flat

_WORD = r"""(?:[^\s'"`\\]|'[^']*'|"'")+"""
_REMEDY = re.compile(rf"(?=`(floodmark [a-z]+(?: {_WORD})*)`)")
"""It only looks ahead, so that a name which looks like the start of a remedy cannot hide a real one."""
_HOOKS = ("after_commit", "on_attention")
_CODE = ("--sql", "--pattern", "--column", "--lookup", "--rename", "--mapper", "--reducer", "--merge")
_SECRET = re.compile(
    r"://[^:/?\s]*:(?!\d+[/?]|\$\{)(?P<password>[^\s]+)@"
    r"|(?P<name>password|passwd|pwd|secret|token|(?:access|api|account|secret)[._-]?key)"
    r'"?(?: = "(?P<quoted>(?:[^"\\]|\\.)+)|=(?!\$\{)(?P<value>.+))',
    re.IGNORECASE | re.DOTALL,
)

Flag = tuple[str, ...]
"""A flag, and its value if it has one."""


def completed(text: str, ctx: click.Context, verbatim: Collection[str] = ()) -> str:
    """`verbatim` has the file names in the text, which may look like remedies and must not change."""
    for found in reversed(_remedies(text, verbatim)):
        words = shlex.split(found[1])
        more = [_written(flag) for flag in _missing(words, ctx)]
        given = found[1] if found[1].isprintable() else " ".join(map(_quoted, words))
        text = f"{text[: found.start(1)]}{' '.join([given, *more])}{text[found.end(1) :]}"
    return text


def _remedies(text: str, names: Collection[str]) -> list[re.Match[str]]:
    found = _outside(list(_REMEDY.finditer(text)), names, text)
    found = _outside(found, [word for each in found for word in shlex.split(each[1])], text)
    # Of two that overlap, one is part of a name. Changing the wrong one could move the other's quotes.
    return [
        one
        for one in found
        if not any(
            one.start() <= other.end(1) and other.start() <= one.end(1) for other in found if other is not one
        )
    ]


def _outside(found: list[re.Match[str]], names: Collection[str], text: str) -> list[re.Match[str]]:
    """Those that do not start inside one of the names, bare or quoted."""
    forms = {form for name in names if "`" in name for form in (name, shlex.quote(name))}
    spans = [range(*each.span()) for form in forms for each in re.finditer(re.escape(form), text)]
    return [each for each in found if not any(each.start() in span for span in spans)]


def _missing(words: Sequence[str], ctx: click.Context) -> list[Flag]:
    """What the remedy lacks. A flag that it has itself wins over the user's."""
    root, choice = ctx.find_root(), ctx.meta.get(CHOICE)
    command = root.command.get_command(root, words[1]) if isinstance(root.command, click.Group) else None
    if choice is None or command is None or "--help" in words:
        return []
    flags: list[Flag] = [("-c", str(choice.config))] if choice.config else []
    if isinstance(command, PipelineCommand):
        flags += _pipeline_flags(choice, words, ctx)
    known = {spelling: param for param in command.params for spelling in param.opts + param.secondary_opts}
    return [flag for flag in flags if flag[0] in known and (known[flag[0]].multiple or flag[0] not in words)]


def _pipeline_flags(choice: Choice, words: Sequence[str], ctx: click.Context) -> Iterator[Flag]:
    chosen, *neighbours = ctx.meta.get(PIPELINES) or [None]
    if "-p" in words or (neighbours and neighbours[-1] != chosen):
        # The remedy is for another pipeline of a chain, which gets only the flags that pipelines share.
        yield from [] if "-p" in words else [("-p", neighbours[-1])]
        yield from _flags({key: value for key, value in choice.flags.items() if key not in OWN_KEYS}, {})
        return
    yield from (("-p", name) for name in _names(chosen, choice, words, ctx))
    yield from _flags(choice.flags, choice.job_keys)
    if words[1] == ctx.command.name == "export":
        yield from _targets(ctx.params)


def _names(name: str | None, choice: Choice, words: Sequence[str], ctx: click.Context) -> Sequence[str]:
    typed = [*choice.named, *ctx.params.get("names", ())]
    if name is None:
        return typed
    if name in typed:
        return [name]
    by_flags = choice.flags.keys() >= {*REQUIRED}
    if by_flags and not (choice.config and name in ctx.params.get("paths", ())[:1]):
        return []
    try:
        known = read_file(choice.config or Path(DEFAULT_FILE)).pipelines
    except SettingsError:
        return []
    # Without -p, a file that is called like the pipeline would be taken for its name.
    return [name] if by_flags or len(known) > 1 or name in words[2:] else []


def _flags(settings: Mapping[str, Any], job_keys: Mapping[str, Any]) -> Iterator[Flag]:
    for key, value in settings.items():
        if key == "job" and _has_flags(value):
            yield from _flags({}, value)
        elif key in ("job", "input"):
            yield f"--{key}", value if isinstance(value, str) else inline(value)
        elif key == "export" and not value:
            yield ("--no-export",)
        elif not (key in _HOOKS and value):
            # A hook's command often holds a secret address, and the next run makes up for the hook.
            yield from _setting(TABLE_FLAGS.get(key, key), value)
    for key, value in job_keys.items():
        yield from _setting(JOB_TABLE_FLAGS.get(key, key), value)


def _has_flags(job: object) -> bool:
    """Whether the job can be written without a TOML table."""
    if (
        not isinstance(job, dict)
        or not job.keys() <= JOB_KEYS.keys()
        or job.keys().isdisjoint({"mapper", "sql"})
    ):
        return False
    tables = [value for key, value in job.items() if key in JOB_TABLE_FLAGS]
    texts = [value for key, value in job.items() if key not in JOB_TABLE_FLAGS]
    return all(isinstance(each, str) for each in texts) and all(
        isinstance(each, dict) and "=" not in "".join(each) for each in tables
    )


def _setting(name: str, value: Any) -> Iterator[Flag]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        yield (f"--{flag}" if value else f"--no-{flag}",)
    elif isinstance(value, dict):
        yield from ((f"--{flag}", f"{key}={each}") for key, each in cast(dict[str, str], flat(value)).items())
    else:
        yield from (
            (f"--{flag}", str(each)) for each in (value if isinstance(value, list | tuple) else [value])
        )


def _targets(params: Mapping[str, Any]) -> Iterator[Flag]:
    """The flags of `export` that say which table is meant."""
    for name in ("to", "wide", "table", "prefix"):
        if params.get(name):
            yield from _setting(name, params[name])


def _written(flag: Flag) -> str:
    """A secret becomes a shell variable. While that is unset, the shell says so and runs nothing."""
    if len(flag) == 1 or flag[0] in _CODE:
        return " ".join(map(_quoted, flag))
    value, written, copied = flag[1], "", 0
    for secret in _SECRET.finditer(value):
        start, end = secret.span(secret.lastgroup or 0)
        variable = re.sub(r"\W", "_", secret["name"] or "password").upper()
        written, copied = f'{written}{_quoted(value[copied:start])}"${{{variable}:?}}"', end
    return f"{flag[0]} {written}{_quoted(value[copied:]) if value[copied:] or not written else ''}"


def _quoted(word: str) -> str:
    """What cannot be printed is spelt in bytes, within $'…', which bash and zsh read."""
    if word.isprintable():
        return shlex.quote(word)
    pieces = re.findall(r"\x00[0-9a-f]{2}|.", word, re.DOTALL)
    return f"$'{''.join(map(_escaped, pieces))}'"


def _escaped(piece: str) -> str:
    if piece in "\\'\n\t":
        return {"\n": r"\n", "\t": r"\t"}.get(piece, f"\\{piece}")
    return piece if piece.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(to_os(piece)))
