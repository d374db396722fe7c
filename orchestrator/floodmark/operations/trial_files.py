"""Choose the files for a trial, and give it this machine's engine and folders whatever the settings say."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from floodmark.common import waiting
from floodmark.common.errors import SettingsError, Unreadable
from floodmark.engines.local import LocalEngine
from floodmark.operations.paths import input_path
from floodmark.operations.trial import Original, Trial, trial
from floodmark.run.context import Context
from floodmark.settings.model import Settings
from floodmark.sources import zips
from floodmark.sources.scope import Scope
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.local import LocalStorage
from floodmark.storage.local_names import from_os
from floodmark_tasks.content import most_content

FEW = 3
"""How many files stand for the input, a folder or an archive."""


def try_out(context: Context, settings: Settings, paths: Sequence[str], lines: int) -> Trial:
    if lines < 0:
        raise SettingsError(f"--lines takes a number above 0, or 0 for whole files; found {lines}.")
    context.upstreams.refresh()
    chosen = [each for path in paths for each in _named(context, path)] if paths else _newest(context, "")
    if not chosen:
        raise SettingsError(f"{context.input.url} has no file to try yet. Name a file, from anywhere.")
    engine = LocalEngine(settings.workers or None, settings.pig or None)
    with waiting.limited_to(settings.workers, settings.memory):
        return trial(replace(context, engine=engine), _by_path(chosen), lines, LocalStorage)


def _named(context: Context, typed: str) -> list[Original]:
    """A file or folder of the input, or else any on this machine."""
    with suppress(SettingsError):
        path = input_path(context.input, typed)
        if path and (info := context.input.stat(path)):
            return _few(context.input, [info])
        if not os.path.isfile(typed) and (found := _newest(context, path)):
            return found
    place = Path(os.path.abspath(typed))
    if place.is_dir():
        if found := _newest(replace(context, input=zips.WithMembers(LocalStorage(place))), ""):
            return found
        raise SettingsError(f"The folder {typed} has no file that a run would take. Name a file.")
    storage = zips.WithMembers(LocalStorage(place.parent))
    if place.is_file() and (info := storage.stat(from_os(place.name))):
        return _few(storage, [info])
    raise SettingsError(f"There is no file {typed}, here or in the input {context.input.url}.")


def _newest(context: Context, folder: str) -> list[Original]:
    listed = context.scope.files(context.input, [])
    # A folder of the user's choice has no upstream pipelines.
    results = (each.info for each in context.upstreams.files() if context.input.url == context.upstreams.url)
    listed = list({*listed, *(info for info in results if not context.scope.ignores(info.path))})
    files = [file for file in listed if file.size and file.path.startswith(f"{folder}/".lstrip("/"))]
    return _few(context.input, sorted(files, key=lambda file: (file.mtime_ms, file.path), reverse=True))


def _few(storage: InputStorage, files: Iterable[FileInfo]) -> list[Original]:
    opened = (member for file in files for member in _members(storage, file))
    return [(storage, file) for file in sorted(islice(opened, FEW))]


def _members(storage: InputStorage, file: FileInfo) -> Iterator[FileInfo]:
    """An archive that cannot be opened stands for itself, so that reading it reports the cause."""
    if zips.is_zip(file.path):
        with suppress(Unreadable):
            members = zips.members_in(storage, file.path, file.size, most_content(file.size))
            found = (zips.describe(file, name, member) for name, member in members.items())
            yield from (
                each for each in found if not Scope().ignores(each.path.removeprefix(f"{file.path}/"))
            )
            return
    yield file


def _by_path(chosen: Iterable[Original]) -> dict[str, Original]:
    """Files of one name from different folders are told apart by a numbered folder."""
    files: dict[str, Original] = {}
    unique = {(storage.url, info.path): (storage, info) for storage, info in chosen}
    for number, (storage, info) in enumerate(unique.values(), 1):
        files[f"{number}/{info.path}" if info.path in files else info.path] = storage, info
    return files
