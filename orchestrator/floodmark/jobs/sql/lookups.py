"""Where a query's lookups come from: a local file, or another pipeline's results.

Each has a version, which an idle run finds without DuckDB. A batch works on copies, so that all of its steps
see the same rows, and the version that it records is theirs.
"""

import hashlib
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from floodmark.common.errors import FloodmarkError, SettingsError, StorageError
from floodmark.jobs.base import fingerprint_of

if TYPE_CHECKING:
    from floodmark.sources.upstream import Upstream


class _Source(Protocol):
    def version(self) -> str:
        """It changes whenever the rows may have."""

    def copy_into(self, folder: Path) -> tuple[Path, str]:
        """The copy, and its version."""


@dataclass(frozen=True)
class _File:
    path: Path

    def version(self) -> str:
        try:
            with self.path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
        except OSError as error:
            raise StorageError(f"Cannot read the lookup {self.path}: {error.strerror}.") from None

    def copy_into(self, folder: Path) -> tuple[Path, str]:
        copy = shutil.copyfile(self.path, folder / self.path.name)
        return copy, _File(copy).version()


@dataclass(frozen=True)
class _Results:
    """Its copy is a folder of Parquet files, all as of one batch."""

    upstream: "Upstream"

    def version(self) -> str:
        self.upstream.refresh()
        return newest.token if (newest := self.upstream.log.newest) else ""

    def copy_into(self, folder: Path) -> tuple[Path, str]:
        upstream, version = self.upstream, self.version()
        files = [file for _, file in sorted(upstream.files.items()) if file.info.size]
        if not files:
            raise FloodmarkError(
                f"The pipeline {upstream.name} has no results yet, and the query joins them. "
                "Run it first, with a file in its input."
            )
        if not all(file.info.path.endswith(".parquet") for file in files):
            raise SettingsError(
                f"job: the results of {upstream.name} are not a SQL job's, so they cannot be a lookup. "
                "Export them to a file, and name that."
            )
        try:
            for place, file in enumerate(files):
                with upstream.open(file, 0) as stream, (folder / f"{place:06d}.parquet").open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
        finally:
            upstream.discard_copies()
        return folder, version


class Copies:
    def __init__(self, sources: Mapping[str, _Source]) -> None:
        self.files: dict[str, Path] = {}
        self.versions: dict[str, str] = {}
        top = tempfile.mkdtemp(prefix="floodmark-")
        self.discard = weakref.finalize(self, shutil.rmtree, top, ignore_errors=True)
        for place, (name, source) in enumerate(sources.items()):
            try:
                (folder := Path(top, str(place))).mkdir()
                self.files[name], self.versions[name] = source.copy_into(folder)
            except OSError as error:
                raise StorageError(
                    f"Cannot copy the lookup {name}: {error}. If the disk is full, set TMPDIR to another."
                ) from None


class Lookups:
    def __init__(self, given: Mapping[str, object], query: str, base: Path) -> None:
        """`given` has a path for a file, and an Upstream for a pipeline."""
        if "input" in map(str.lower, given):
            raise SettingsError("job: `input` is the table of the input files. Give the lookup another name.")
        self._sources = {name: _source(name, value, base) for name, value in given.items()}
        self.named = [name for name in given if _may_read(query, name)]
        """The query's text has these names. The other lookups cannot matter."""
        self.files = {name: each.path for name, each in self._sources.items() if isinstance(each, _File)}
        self.upstreams = {
            name: each.upstream for name, each in self._sources.items() if isinstance(each, _Results)
        }

    def __bool__(self) -> bool:
        return bool(self._sources)

    def versions(self) -> dict[str, str]:
        return {name: self._sources[name].version() for name in self.named}

    def copies(self) -> Copies:
        return Copies(self._sources)

    def fingerprint_with_contents(self, definition: object) -> str:
        """For a job whose stored rows were joined already, so that a changed lookup is a changed job."""
        versions = {name: self._sources[name].version() for name in self.upstreams}
        try:
            return fingerprint_of([definition, versions] if versions else definition, self.files)
        except OSError as error:
            raise StorageError(f"Cannot read the lookup {error.filename}: {error.strerror}.") from None


def local_file(base: Path, path: str, role: str) -> Path:
    file = base / os.path.expanduser(path)
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        raise SettingsError(f"job: cannot read {file}, which should hold {role}. Give a local file's path.")
    return file


def _source(name: str, value: object, base: Path) -> _Source:
    if isinstance(value, str):
        return _File(local_file(base, value, f"the lookup {name}"))
    from floodmark.sources.upstream import Upstream

    if not isinstance(value, Upstream):
        raise SettingsError(
            f"job: the lookup {name} must be a file's path, or name a pipeline of the same settings file, "
            'like { pipeline = "payments" }.'
        )
    return _Results(value)


def _may_read(query: str, table: str) -> bool:
    return not table.isidentifier() or bool(re.search(rf"(?i)(?<!\w){table}(?!\w)", query))
