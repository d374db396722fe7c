"""The input as planning sees it: with the members of zip archives, and with what a closed folder held."""

import dataclasses
from collections.abc import Iterator, Sequence
from operator import attrgetter

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.plan.decisions import is_followed, is_part
from floodmark.errors import Unreadable
from floodmark.input import zips
from floodmark.input.reader import InputReader, Wait
from floodmark.records import State
from floodmark.storage.base import FileInfo
from floodmark.waiting import in_threads
from floodmark_tasks.content import most_content

_LOST_AND_FOUND = "lost+found"
_REMOTE_THREADS = 8


class Listing(dict[str, FileInfo]):
    """The files by path."""

    marked: frozenset[str] = frozenset()
    """The folders that held the `marker`. One that came after the listing would not vouch for its files."""


def list_input(context: Context, history: History, *, again: bool = False) -> Listing:
    """A folder that cannot be listed appears as a file whose path ends in a slash, and is quarantined.

    The files that it held appear as they were last seen, since nothing shows that they are gone. With
    `again`, upstream pipelines stay as of the batch at which the last listing found them.
    """
    if not again:
        context.upstreams.refresh()
    denied: list[str] = []
    marked: set[str] = set()
    files = context.scope.files(context.input, denied, marked)
    listing = Listing(zip(map(attrgetter("path"), files), files, strict=True))
    listing.marked = frozenset(marked)
    if outside := [file for file in context.upstreams.files() if file.path not in listing]:
        listing |= {file.path: file for file in _still_followed(outside, context, history)}
    if archives := [listing[path] for path in zips.among(listing)]:
        for archive, members in _opened(archives, context, history):
            del listing[archive.path]
            listing |= {file.path: file for file in members if not context.scope.ignores(file.path)}
    if closed := tuple(f"{path}/" for path in denied if path.rpartition("/")[2] != _LOST_AND_FOUND):
        listing |= {
            path: seen for path, seen in history.inputs().present().items() if path.startswith(closed)
        }
        listing |= {path: FileInfo(path, 0, 0, 0, "") for path in closed}
    return listing


def waiting(
    context: Context, reader: InputReader, listing: Listing, files: Sequence[FileInfo]
) -> dict[str, Wait]:
    """Which of some listed files cannot be taken yet. What another pipeline has committed never waits."""
    plain = [file for file in files if not is_followed(file)]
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


def _still_followed(files: list[FileInfo], context: Context, history: History) -> Iterator[FileInfo]:
    """Of the results outside the pipeline's scope, those that can replace rows that it has counted.

    Part files are replaced under new names, so a window of days does not hide a folder that it once showed.
    """
    inputs, any_day = history.inputs(), dataclasses.replace(context.scope, dated=None)
    folders = {path.rpartition("/")[0] for path in inputs.files} if context.scope.dated else set()
    for file in files:
        record = inputs.files.get(file.path)
        content = inputs.contents.get(record.content) if record else None
        counts = content.counted_in if content else record and record.state is State.COUNTED
        shown = is_part(file) and file.path.rpartition("/")[0] in folders and not any_day.ignores(file.path)
        if counts or shown:
            yield file


def _opened(
    archives: list[FileInfo], context: Context, history: History
) -> Iterator[tuple[FileInfo, list[FileInfo]]]:
    """One that cannot be opened stays in the listing, so that the attempt to read it reports the cause."""
    # Format 1 could adopt or forget an archive as one file, and its members must then stay out.
    records = history.files_at([each.path for each in archives]) if history.summary.upgraded else {}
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
