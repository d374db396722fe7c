"""The upstream pipelines of an input, whose results are a source of their own.

Such a result file is *followed*. It is known by its name alone, and its rows count exactly as long as its
pipeline has it (`plan/followed.py`). A walk finds these pipelines and leaves their folders out, `files` has
their results as they committed them, and `cursor` tells without that whether any may have changed.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from msgspec.structs import replace

from floodmark.common.errors import Missing, StorageError
from floodmark.common.findings import Finding
from floodmark.log.layout import BATCHES, LEDGER_FILE, PUBLISHED_FILE, RESULTS, manifest_file
from floodmark.log.records import FileRecord
from floodmark.storage.base import FileInfo, InputStorage, Storage

if TYPE_CHECKING:
    from floodmark.sources.upstream import ResultFile, Upstream


def is_output(folder: Storage) -> bool:
    """Whether a pipeline has run with this folder as its output."""
    if folder.is_bucket and folder.stat(PUBLISHED_FILE):
        return True
    if folder.stat(BATCHES):
        return False
    # The highest folder may hold only attempts.
    numbers = sorted(int(name) for name in folder.names(BATCHES) if name.isdecimal())
    if any(folder.stat(manifest_file(number)) for number in numbers[-2:]):
        return True
    return folder.stat(LEDGER_FILE) is not None and not folder.names(RESULTS)


@dataclass(frozen=True)
class Link:
    """A folder of the input that is an upstream pipeline's `results/`, or a folder in that."""

    upstream: "Upstream"
    folder: str
    """In the input, with a final slash unless it is empty."""
    below: str = ""
    """The same in `results/`."""

    def name_of(self, path: str) -> str:
        return self.below + path.removeprefix(self.folder)

    def path_of(self, name: str) -> str:
        return self.folder + name.removeprefix(self.below)


@dataclass(frozen=True, kw_only=True)
class Following:
    """What the settings say about following."""

    open_output: Callable[[str], Storage]
    """From a folder's URL."""
    typed: str = ""
    """The input's URL before links were resolved, since `results/` may itself be one."""
    name: str = ""
    """Of the pipeline whose results are the input, if the settings tell."""
    only_results: bool = True
    """Of an output that lies in the input, leave out the manifests, the ledger and all the rest."""
    left_out: Callable[[str], str] = lambda job: ""
    """From the kind of an upstream's job to the folder in its results that holds no rows."""


class Upstreams:
    """Between two calls of `refresh`, each upstream pipeline stays as of one batch."""

    def __init__(self, storage: InputStorage, following: Following) -> None:
        self._storage = storage
        self._following = following
        self._known: dict[str, Upstream] = {}
        self._links: dict[str, Link] | None = None

    @property
    def links(self) -> Collection[Link]:
        """Those below the input's top are found by `walk`."""
        return self._linked().values()

    def link_of(self, path: str) -> Link | None:
        links = self._linked()
        return (
            next((link for link in links.values() if path.startswith(link.folder)), None) if links else None
        )

    def refresh(self) -> None:
        self._links = None
        for upstream in self._known.values():
            upstream.refresh()

    def release(self) -> None:
        """Free all that a run has held."""
        self.refresh()
        for upstream in self._known.values():
            upstream.discard_copies()

    @property
    def cursor(self) -> list[tuple[str, str, str]]:
        """Where each link leads, with the token of its pipeline's newest batch."""
        newest = ((link, link.upstream.log.newest) for link in self.links)
        return sorted((link.folder, link.below, each.token if each else "") for link, each in newest)

    def files(self) -> list["ResultFile"]:
        """All that can be followed, under their paths in the input. One that two links reach comes once."""
        found: dict[tuple[str, str], ResultFile] = {}
        for link in self.links:
            upstream, newest = link.upstream, link.upstream.log.newest
            left_out = f"{self._following.left_out(newest.job) if newest else ''}/"
            for name, file in upstream.files.items():
                if name.startswith(link.below) and not name.startswith(left_out):
                    info = replace(file.info, path=link.path_of(name))
                    found.setdefault((upstream.output.url, name), file._replace(info=info))
        return list(found.values())

    def has_result(self, path: str) -> bool:
        link = self.link_of(path)
        return bool(link and link.name_of(path) in link.upstream.files)

    def has_withdrawn(self, record: FileRecord) -> bool:
        """Whether the file was a result that its pipeline no longer has."""
        return bool(record.followed and self.link_of(record.path) and not self.has_result(record.path))

    @property
    def url(self) -> str:
        return self._storage.url

    def uri(self, path: str) -> str:
        link = self.link_of(path) if path else None
        return link.upstream.uri(link.name_of(path)) if link else self._storage.uri(path)

    def local_path(self, path: str) -> Path | None:
        """None for a followed file, which its pipeline may replace while another process reads it."""
        return None if path and self.link_of(path) else self._storage.local_path(path)

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        links, outputs = self._linked(), set[str]()

        def skipped(path: str) -> bool:
            unwanted = bool(skip and skip(path))
            # `batches/` shows an output whose `results/` is not there yet.
            looked_at = not unwanted or path.rpartition("/")[2] == BATCHES
            return (looked_at and self._discover(path, skip, outputs)) or unwanted

        plain = [] if "" in links else self._storage.walk(folder, skipped, denied)
        # A pipeline may have committed its first batch during the walk.
        if plain and not links and (link := self._whole_input()):
            links[""], plain = link, []
        if records := tuple(outputs) if self._following.only_results else ():
            plain = [file for file in plain if not file.path.startswith(records)]
        return plain

    def stat(self, path: str) -> FileInfo | None:
        if not (link := self.link_of(path)):
            return self._storage.stat(path)
        file = link.upstream.files.get(link.name_of(path))
        return replace(file.info, path=path) if file else None

    def is_open(self, path: str) -> bool:
        return not self.link_of(path) and self._storage.is_open(path)

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        if not (link := self.link_of(path)):
            return self._storage.open(path, offset, size)
        if not (file := link.upstream.files.get(link.name_of(path))):
            raise Missing("it is not there")
        return link.upstream.open(file, offset)

    def check(self, *, writing: bool) -> Iterator[Finding]:
        self.refresh()
        try:
            if link := self._linked().get(""):
                batch, name = link.upstream.log.batch, link.upstream.name
                state = f"as of its batch {batch}" if batch else "which has no batch yet"
                yield Finding(self.url, True, f"follows the results of {name}, {state}")
                return
        except StorageError as error:
            yield Finding(self.url, False, str(error))
            return
        yield from self._storage.check(writing=writing)

    def _linked(self) -> dict[str, Link]:
        if self._links is None:
            link = self._whole_input()
            self._links = {"": link} if link else {}
        return self._links

    def _whole_input(self) -> Link | None:
        urls = dict.fromkeys(filter(None, [self._following.typed, self.url]))
        try:
            return next(filter(None, (self._link_to(url, "", self._following.name) for url in urls)), None)
        except StorageError as error:
            raise StorageError(
                f"{self.url} may hold another pipeline's results, which only its batches can tell. {error}"
            ) from error

    def _link_to(self, url: str, folder: str, name: str = "") -> Link | None:
        """If the place at this URL is some output's `results/`, or is in one. A named one need not exist."""
        open_output, results = self._following.open_output, f"/{RESULTS}/"
        top = url
        # What follows a URL's two slashes is a host, whatever its name.
        while results in f"{top}/".replace("://", ":"):
            top = f"{top}/".rpartition(results)[0]
            output = open_output(f"{top}/")
            if name or is_output(output):
                from floodmark.sources.upstream import Upstream

                upstream = self._known.setdefault(output.url, Upstream(output, name))
                return Link(upstream, folder, f"{url}/".removeprefix(top + results))
        return None

    def _discover(self, path: str, skip: Callable[[str], bool] | None, outputs: set[str]) -> bool:
        """Note a folder that the walk has come to, if it belongs to an output. True if it is followed."""
        open_output, links = self._following.open_output, self._linked()
        parent, slash, name = path.rpartition("/")
        results = f"{parent}{slash}{RESULTS}"
        # A folder that may not be read is reported by the walk itself.
        with suppress(StorageError):
            if name in (RESULTS, BATCHES) and not (skip and skip(results)):
                link = links.get(f"{results}/") or self._link_to(f"{self.url}/{results}", f"{results}/")
                if link and not link.below:
                    links[link.folder] = link
                    outputs.add(parent + slash)
                    return name == RESULTS or self._following.only_results
            local = self._storage.local_path(path)
            if name != BATCHES and local and local.is_symlink():
                target = open_output(f"{self.url}/{path}").url
                if link := self._link_to(target, f"{path}/"):
                    links[link.folder] = link
                    return True
        return False
