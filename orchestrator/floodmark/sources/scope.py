"""Which files of the input folder belong to the pipeline."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from operator import attrgetter

from floodmark.sources import tables
from floodmark.sources.folder_times import FolderTimes
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.dated import DatedPaths
from floodmark.storage.globs import Globs

UNFINISHED = ("._copying_", ".tmp", ".part", ".partial", ".filepart", ".crdownload", ".opdownload")
_OFFICE_LOCK = "~$"
_PATH = attrgetter("path")


@dataclass(frozen=True)
class Scope:
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    dated: Callable[[], DatedPaths] | None = None
    """Made afresh for each listing, since a window moves with the date."""
    globs: Globs | None = None
    marker: str = ""

    def files(
        self,
        storage: InputStorage,
        denied: list[str],
        marked: set[str] | None = None,
        times: FolderTimes | None = None,
    ) -> list[FileInfo]:
        """The folders that may not be listed are added to `denied`, and those with a marker to `marked`.

        `times` notes each folder, unless only some paths are looked at.
        Raises TableInInput if one of the files belongs to a table.
        """
        table_logs = set()
        chosen = self.dated() if self.dated else self.globs

        def skip(folder: str) -> bool:
            if tables.may_be_log(folder):
                table_logs.add(folder)
            skipped = bool(_hidden(folder) or _matching(folder, self.exclude))
            if times and not (chosen or skipped):
                times.note(folder)
            return skipped

        if chosen:
            found = chosen.walk(storage, skip, denied, self._is_marker)
        else:
            if times:
                times.note("")
            found = storage.walk(skip=skip, denied=denied)
        if self.marker and marked is not None:
            marked.update(file.path.rpartition("/")[0] for file in found if self._is_marker(file.path))
        if self.marker or self.include or self.exclude or _may_ignore_any(found):
            found = [file for file in found if not self._by_name(file.path)]
        tables.refuse_tables_within(storage, table_logs, found)
        return found

    def ignores(self, path: str) -> str:
        """The rule by which a file is ignored, if it is."""
        if self.dated and not (dated := self.dated()).matches(path):
            window = f" for a day from {dated.days[0]} to {dated.days[-1]}" if dated.days else ""
            return f"its path is not {dated.template}{window}"
        if self.globs and not self.globs.matches(path):
            return f"it is none of {self.globs.shown}"
        return self._by_name(path)

    def pinned(self) -> "Scope":
        """The same scope, with its window of days as it is now."""
        dated = self.dated() if self.dated else None
        return replace(self, dated=(lambda: dated) if dated else None)

    @property
    def rules(self) -> object:
        """A plain value that is equal for two scopes only if they take the same files."""
        dated = self.dated() if self.dated else None
        days = (dated.template, dated.days) if dated else None
        return self.include, self.exclude, self.marker, days, self.globs.shown if self.globs else None

    def _is_marker(self, path: str) -> bool:
        return path.rpartition("/")[2] == self.marker

    def _by_name(self, path: str) -> str:
        if self.marker and self._is_marker(path):
            return "it is the `marker`"
        if _hidden(path):
            return "its name, or a folder's, starts with '.' or '_'"
        if f"/{_OFFICE_LOCK}" in f"/{path}":
            return "Excel and Word give such a name to the lock of an open file"
        if path.lower().endswith(UNFINISHED):
            return "its ending marks a copy that is under way"
        if self.exclude and (pattern := _matching(path, self.exclude)):
            return f"it matches {pattern!r} in `exclude`"
        if self.include and not _matching(path, self.include):
            return "it matches nothing in `include`"
        return ""


def _hidden(path: str) -> bool:
    return path[0] in "._" or "/." in path or "/_" in path


def _may_ignore_any(files: Iterable[FileInfo]) -> bool:
    """One search of all the names is several times quicker than a look at each."""
    names = f"/{'/'.join(map(_PATH, files))}/".lower()
    return any(sign in names for sign in ("/.", "/_", _OFFICE_LOCK, *(f"{ending}/" for ending in UNFINISHED)))


def _matching(path: str, patterns: Sequence[str]) -> str:
    """A pattern with a slash is held against the path and its folders; any other against each name in it."""
    names = path.split("/")
    for pattern in patterns:
        bare = pattern.strip("/")
        if "/" in pattern.rstrip("/"):
            if fnmatchcase(path, bare) or fnmatchcase(path, f"{bare}/*"):
                return pattern
        elif any(fnmatchcase(name, bare) for name in names):
            return pattern
    return ""
