"""The input as planning sees it: with the members of zip archives, and with what a closed folder held."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from floodmark.common.errors import Unreadable
from floodmark.common.waiting import in_threads
from floodmark.ledger.history import History
from floodmark.log import inventory
from floodmark.log.records import State
from floodmark.run.context import Context
from floodmark.sources import zips
from floodmark.sources.folder_times import FolderTimes
from floodmark.sources.reader import InputReader, Wait
from floodmark.storage.base import FileInfo
from floodmark_tasks.content import most_content

if TYPE_CHECKING:
    from floodmark.sources.upstream import ResultFile

_LOST_AND_FOUND = "lost+found"
_REMOTE_THREADS = 8


class Listing(dict[str, FileInfo]):
    """The files by path."""

    marked: frozenset[str] = frozenset()
    """The folders that held the `marker`. One that came after the listing would not vouch for its files."""
    followed: frozenset[str] = frozenset()
    """The paths of the results of upstream pipelines."""
    totals: frozenset[str] = frozenset()
    """Those of them that are no part files."""
    cursor = ""
    """For an input with upstream pipelines, a digest that stays the same only while the listing does."""
    times: FolderTimes | None = None
    buckets: dict[int, list[FileInfo]]
    digests: inventory.Digests

    @property
    def digest(self) -> str:
        return inventory.digest_of(self.digests)

    def index(self) -> None:
        self.buckets = inventory.in_buckets(self.values())
        self.digests = inventory.digests_of(self.buckets)


def list_input(context: Context, history: History, *, again: bool = False) -> Listing:
    """With `again`, upstream pipelines stay as of the batch at which the last listing found them."""
    return with_results(list_plain_files(context, history, again=again), context, history)


def list_plain_files(context: Context, history: History, *, again: bool = False) -> Listing:
    """A folder that cannot be listed appears as a file whose path ends in a slash, and is quarantined.

    The files that it held appear as they were last seen, since nothing shows that they are gone.
    """
    upstreams = context.upstreams
    if not again:
        upstreams.refresh()
    denied: list[str] = []
    marked: set[str] = set()
    root = context.input.local_path("")
    times = FolderTimes(root) if root else None
    files = context.scope.files(context.input, denied, marked, times)
    if upstreams.links:
        files = [file for file in files if not upstreams.link_of(file.path)]
    listing = Listing(zip(map(attrgetter("path"), files), files, strict=True))
    listing.marked = frozenset(marked)
    listing.times = None if upstreams.links else times
    if archives := [listing[path] for path in zips.among(listing)]:
        for archive, members in _opened(archives, context, history):
            del listing[archive.path]
            listing |= {file.path: file for file in members if not context.scope.ignores(file.path)}
    if closed := tuple(f"{path}/" for path in denied if path.rpartition("/")[2] != _LOST_AND_FOUND):
        listing |= {seen.path: seen for seen in history.present() if seen.path.startswith(closed)}
        listing |= {path: FileInfo(path, 0, 0, 0, "") for path in closed}
    listing.index()
    if upstreams.links:
        state = msgspec.json.encode([listing.digest, upstreams.cursor, context.scope.rules])
        listing.cursor = hashlib.sha256(state).hexdigest()[:32]
    return listing


def with_results(listing: Listing, context: Context, history: History) -> Listing:
    """Add the results of upstream pipelines to a listing of the plain files."""
    if results := context.upstreams.files():
        scope = context.scope.pinned()
        outside = [file for file in results if scope.ignores(file.info.path)]
        hidden = {file.info.path for file in outside} - _still_followed(outside, context, history)
        results = [file for file in results if file.info.path not in hidden]
        listing |= {file.info.path: file.info for file in results}
        listing.followed = frozenset(file.info.path for file in results)
        listing.totals = frozenset(file.info.path for file in results if not file.kept)
        listing.index()
    return listing


def waiting(
    context: Context, reader: InputReader, listing: Listing, files: Sequence[FileInfo]
) -> dict[str, Wait]:
    """Which of some listed files cannot be taken yet. What another pipeline has committed never waits."""
    plain = [file for file in files if file.path not in listing.followed]
    unmarked = [file.path for file in plain if context.scope.marker and not _is_marked(file.path, listing)]
    return dict.fromkeys(unmarked, Wait.UNMARKED) | reader.waiting(plain)


def _is_marked(path: str, listing: Listing) -> bool:
    """A job that writes a folder for each partition puts one marker above them all."""
    if path.endswith("/"):
        return True
    while path:
        path = path.rpartition("/")[0]
        if path in listing.marked:
            return True
    return False


def _still_followed(files: Sequence["ResultFile"], context: Context, history: History) -> set[str]:
    """The paths of the results outside the pipeline's scope that can replace rows which it has counted.

    Part files are replaced under new names, so a window of days does not hide a folder that it once showed.
    """
    records = history.files_at([file.info.path for file in files])
    contents = history.contents([each.content for each in records.values() if each.content])
    any_day = dataclasses.replace(context.scope, dated=None)

    @cache
    def was_shown(folder: str) -> bool:
        known = history.files_under(f"{folder}/".lstrip("/"))
        return any(each.path.rpartition("/")[0] == folder for each in known)

    def is_followed(path: str, is_part: bool) -> bool:
        record = records.get(path)
        if record and (
            contents[record.content].counted_in if record.content else record.state is State.COUNTED
        ):
            return True
        return is_part and not any_day.ignores(path) and was_shown(path.rpartition("/")[0])

    return {file.info.path for file in files if is_followed(file.info.path, bool(file.kept))}


def _opened(
    archives: list[FileInfo], context: Context, history: History
) -> Iterator[tuple[FileInfo, list[FileInfo]]]:
    """One that cannot be opened stays in the listing, so that the attempt to read it reports the cause."""
    # The members of an archive that was adopted or forgotten as one file must stay out.
    records = history.files_at([each.path for each in archives]) if history.summary.flat else {}
    kept_out = {
        path for path, each in records.items() if not each.gone and each.state is not State.QUARANTINED
    }

    def members_of(archive: FileInfo) -> list[FileInfo] | None:
        if archive.path in kept_out and (
            records[archive.path].content or records[archive.path].seen == archive
        ):
            return None
        try:
            members = zips.members_in(context.input, archive.path, archive.size, most_content(archive.size))
        except Unreadable:
            return None
        return [zips.describe(archive, name, member) for name, member in members.items()]

    found = in_threads(members_of, archives, 1 if context.input.local_path("") else _REMOTE_THREADS)
    return (
        (archive, members) for archive, members in zip(archives, found, strict=True) if members is not None
    )
