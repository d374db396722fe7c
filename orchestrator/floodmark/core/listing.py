"""The input as planning sees it: with the members of zip archives, and with what a closed folder held."""

from collections.abc import Iterator

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.errors import Unreadable
from floodmark.input import zips
from floodmark.input.compression import most_content
from floodmark.records import State
from floodmark.storage.base import FileInfo

_LOST_AND_FOUND = "lost+found"
_REMOTE_THREADS = 8


def list_input(context: Context, history: History) -> dict[str, FileInfo]:
    """A folder that cannot be listed appears as a file whose path ends in a slash, and is quarantined.

    The files that it held appear as they were last seen, since nothing shows that they are gone.
    """
    denied: list[str] = []
    listing = context.scope.listing(context.input, denied)
    if archives := [file for path, file in listing.items() if zips.is_zip(path)]:
        for archive, members in _opened(archives, context, history):
            del listing[archive.path]
            listing |= {file.path: file for file in members if not context.scope.ignores(file.path)}
    if closed := tuple(f"{path}/" for path in denied if path.rpartition("/")[2] != _LOST_AND_FOUND):
        listing |= {
            path: seen for path, seen in history.inputs().present().items() if path.startswith(closed)
        }
        listing |= {path: FileInfo(path, 0, 0, 0, "") for path in closed}
    return listing


def _opened(
    archives: list[FileInfo], context: Context, history: History
) -> Iterator[tuple[FileInfo, list[FileInfo]]]:
    """One that cannot be opened stays in the listing, so that the attempt to read it reports the cause."""
    from concurrent.futures import ThreadPoolExecutor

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

    with ThreadPoolExecutor(1 if context.input.local_path("") else _REMOTE_THREADS) as pool:
        found = list(pool.map(members_of, archives))
    return (
        (archive, members) for archive, members in zip(archives, found, strict=True) if members is not None
    )
