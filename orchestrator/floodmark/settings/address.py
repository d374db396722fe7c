"""How a command line names one pipeline, so that its remedies work when they are pasted into a shell."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import Struct, structs

from floodmark.common.errors import FloodmarkError
from floodmark.common.remedies import MARK, Remedy, parts
from floodmark.common.validation import flat
from floodmark.storage.local_names import to_os

T = TypeVar("T")

# The settings that are tables, each with the flag that gives one of its entries.
TABLE_FLAGS = {"options": "option", "hadoop_properties": "hadoop_properties"}
# The same for the tables inside `job`.
JOB_TABLE_FLAGS = {"columns": "column", "lookups": "lookup", "rename": "rename"}
_JOB_TEXT_FLAGS = {"mapper", "reducer", "merge", "sql", "format", "pattern", "partition_by"}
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


@dataclass(frozen=True, kw_only=True)
class Address:
    folder: Path | None = None
    """Where relative paths start. A command goes there first, unless that is the current folder."""
    config: Path | None = None
    name: str | None = None
    alone: bool = False
    """The settings file has no other pipeline, so a command needs no name."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Those that flags or keywords gave."""
    job_keys: Mapping[str, Any] = field(default_factory=dict)
    targets: Mapping[str, Any] = field(default_factory=dict)
    """The flags of `export` that say which table is meant."""
    far: bool = False
    """The command is read later and elsewhere, as on a page, so it always gives the folder and the name."""
    is_secret: Callable[[str], bool] = lambda value: False
    """Which values of flags to hide whole, besides the passwords and tokens that are always hidden."""

    def command(self, remedy: Remedy) -> str:
        """The whole command line. A flag that the remedy has itself wins over the pipeline's."""
        flags: list[Flag] = [("-c", str(self.config))] if self.config else []
        # Without -p, a file that is called like the pipeline would be taken for its name.
        if self.name and (self.far or not self.alone or self.name in remedy.words[1:]):
            flags.append(("-p", self.name))
        flags += _flags(self.settings, self.job_keys)
        if remedy.words[:1] == ("export",):
            flags += _flags({key: value for key, value in self.targets.items() if value}, {})
        written = (_written(flag, self.is_secret) for flag in flags if flag[0] not in remedy.words)
        line = " ".join(["floodmark", *map(_quoted, remedy.words), *written])
        if self.folder and (self.far or not _is_current(self.folder)):
            return f"cd {_quoted(str(self.folder))} && {line}"
        return line

    def suggest(self, *words: str) -> str:
        """A command as a message quotes it."""
        return f"`{self.command(Remedy(*words))}`"

    def fill(self, value: T) -> T:
        """A message, or a result or an error that holds messages, with each remedy as a whole command."""
        return cast(T, self._filled(value))

    @contextmanager
    def filling_errors(self) -> Iterator[None]:
        try:
            yield
        except FloodmarkError as error:
            self.fill(error)
            raise

    def _filled(self, value: Any) -> Any:
        if isinstance(value, str):
            if MARK not in value:
                return value
            return "".join(p if isinstance(p, str) else self.suggest(*p.words) for p in parts(value))
        if isinstance(value, Struct):
            changes = self._changes(structs.asdict(value))
            return structs.replace(value, **changes) if changes else value
        if type(value) in (list, tuple):
            # One search of a long list's JSON is far quicker than a look at each item.
            with suppress(TypeError, UnicodeError):
                if msgspec.json.encode(MARK)[1:-1] not in msgspec.json.encode(value):
                    return value
            return type(value)(map(self._filled, value))
        if type(value) is dict:
            return value | self._changes(value)
        if isinstance(value, FloodmarkError):
            value.args = self._filled(value.args)
            vars(value).update(self._changes(vars(value)))
        elif is_dataclass(value) and not isinstance(value, type) and (changes := self._changes(vars(value))):
            return replace(value, **changes)
        return value

    def _changes(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: new for key, old in fields.items() if (new := self._filled(old)) is not old and new != old
        }


def _is_current(folder: Path) -> bool:
    try:
        return folder.samefile(".")
    except OSError:
        return False


def _flags(settings: Mapping[str, Any], job_keys: Mapping[str, Any]) -> Iterator[Flag]:
    for key, value in settings.items():
        if key == "job" and _has_flags(value):
            yield from _flags({}, value)
        elif key in ("job", "input"):
            from floodmark.settings.inline_toml import inline

            yield f"--{key}", os.fspath(value) if isinstance(value, str | os.PathLike) else inline(value)
        elif key == "export" and not value:
            yield ("--no-export",)
        elif key == "export" and isinstance(value, Mapping | list | tuple):
            # No flag gives a target that has keys of its own. The next run brings it up to date.
            plain = [] if isinstance(value, Mapping) else value
            yield from _setting(key, [each for each in plain if isinstance(each, str | os.PathLike)])
        elif value is not None and not (key in _HOOKS and value):
            # A hook's command often holds a secret address, and the next run makes up for the hook.
            yield from _setting(TABLE_FLAGS.get(key, key), value)
    for key, value in job_keys.items():
        yield from _setting(JOB_TABLE_FLAGS.get(key, key), value)


def _has_flags(job: object) -> bool:
    """Whether the job can be written without a TOML table."""
    if not isinstance(job, dict) or job.keys().isdisjoint({"mapper", "sql"}):
        return False
    if job.keys() - _JOB_TEXT_FLAGS - JOB_TABLE_FLAGS.keys():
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


def _written(flag: Flag, is_secret: Callable[[str], bool]) -> str:
    """A secret becomes a shell variable. While that is unset, the shell says so and runs nothing."""
    if len(flag) == 1:
        return flag[0]
    value, written, copied = flag[1], "", 0
    secrets = [] if flag[0] in _CODE else list(_SECRET.finditer(value))
    if is_secret(value) and (not secrets or flag[0] == "--job"):
        return f'{flag[0]} "${{{flag[0].lstrip("-").replace("-", "_").upper()}:?}}"'
    for secret in secrets:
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
