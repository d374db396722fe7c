"""An input that is a list of files, folders and Hadoop's globs, such as `logs/2014-{01,02}/*.gz`."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import islice, takewhile

from floodmark.common.errors import SettingsError, StorageError
from floodmark.storage.base import FileInfo, InputStorage

MAX_PATTERNS = 10_000
_BRACES = re.compile(r"(?<!\\)\{((?:[^{}\\]|\\.)*)\}")
_WILD = re.compile(r"(?<!\\)[*?\[]")
_ESCAPED = re.compile(r"\\(.)")
_HOST = re.compile(r"([A-Za-z][A-Za-z0-9+]*://[^/]*)?(.*)", re.DOTALL)


def is_glob(place: str) -> bool:
    return bool(_WILD.search(place) or _BRACES.search(place) or "\\" in place)


def split(places: Sequence[str]) -> tuple[str, "Globs"]:
    """The folder above all the places, which are absolute, and what they choose in it."""
    expanded = list(islice((each for place in places for each in _without_braces(place)), MAX_PATTERNS + 1))
    if len(expanded) > MAX_PATTERNS:
        raise SettingsError(
            f"`input` stands for over {MAX_PATTERNS:,} paths. Use `*`, or a folder above them."
        )
    hosts, paths = zip(*map(_host_and_names, expanded), strict=True)
    if len(set(hosts)) > 1:
        raise SettingsError("`input` names several file systems. Make a pipeline for each.")
    fixed = [list(takewhile(lambda name: not _WILD.search(name), names[:-1])) for names in paths]
    top = posixpath.commonprefix(fixed)
    plain = [_host_and_names(place)[1] for place in places if not is_glob(place)]
    # A folder in S3 exists only while it holds an object.
    required = [] if hosts[0].startswith("s3:") else ["/".join(names[len(top) :]) for names in plain]
    folder = _ESCAPED.sub(r"\1", "/".join(top))
    return f"{hosts[0]}/{folder}", Globs([names[len(top) :] for names in paths], required)


class Globs:
    """A file is chosen if a pattern matches its path, or that of a folder above it."""

    def __init__(self, patterns: Sequence[Sequence[str]], required: Sequence[str]) -> None:
        if hidden := [name for names in patterns for name in names if name.startswith((".", "_"))]:
            raise SettingsError(f"`input`: names such as {hidden[0]!r} are ignored. Give that folder alone.")
        self.shown = ", ".join("/".join(names) for names in patterns[:5]) + ", …" * (len(patterns) > 5)
        self._required = required
        # A shell can turn one glob into thousands of names, so those are looked up and not matched.
        self._exact = {"/".join(names) for names in patterns if not any(map(is_glob, names))}
        self._above = {path[: slash.start()] for path in self._exact for slash in re.finditer("/", path)}
        self._wild = [list(map(_for_fnmatch, names)) for names in patterns if any(map(is_glob, names))]

    def matches(self, path: str) -> bool:
        names = path.split("/")
        return any("/".join(names[: count + 1]) in self._exact for count in range(len(names))) or any(
            len(names) >= len(pattern) and all(map(fnmatchcase, names, pattern)) for pattern in self._wild
        )

    def walk(
        self,
        storage: InputStorage,
        skip: Callable[[str], bool],
        denied: list[str] | None,
        also: Callable[[str], bool],
    ) -> list[FileInfo]:
        """It enters only the chosen folders and those on the way to them.

        `skip` is asked about every folder that it meets.
        `also` chooses further files among those that it meets.
        """
        met = set()

        def skipped(folder: str) -> bool:
            met.add(folder)
            names = folder.split("/")
            on_the_way = folder in self._above or any(
                all(map(fnmatchcase, names, each)) for each in self._wild
            )
            return skip(folder) or not (on_the_way or self.matches(folder))

        found = storage.walk(skip=skipped, denied=denied)
        files = [file for file in found if self.matches(file.path) or also(file.path)]
        met.update(file.path for file in files)
        if missing := [path for path in self._required if path not in met]:
            raise StorageError(f"There is no {storage.url.rstrip('/')}/{missing[0]}. Correct `input`.")
        return files


def _without_braces(place: str) -> Iterator[str]:
    found = _BRACES.search(place)
    if not found:
        yield place
        return
    for choice in re.split(r"(?<!\\),", found[1]):
        yield from _without_braces(place[: found.start()] + choice + place[found.end() :])


def _host_and_names(place: str) -> tuple[str, list[str]]:
    found = _HOST.fullmatch(place)
    assert found
    return found[1] or "", posixpath.normpath(f"/{found[2]}").strip("/").split("/")


def _for_fnmatch(name: str) -> str:
    return _ESCAPED.sub(
        lambda found: f"[{found[1]}]" if found[1] in "*?[" else found[1], name.replace("[^", "[!")
    )
