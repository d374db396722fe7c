"""Recognise files by their content: which earlier row does each file carry on?"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from floodmark.core.plan.inspection import Inspection
from floodmark.records import Content, Row, State
from floodmark.storage.base import FileInfo


def followable(row: Row) -> Content | None:
    """A file with no rows is like any other such file, so it is never followed."""
    if row.share and row.share.content.length and (row.share.group or row.state is State.FORGOTTEN):
        return row.share.content
    return None


def stayed(file: Inspection, row: Row) -> bool:
    """Whether a row's content is beyond doubt still at its path."""
    content = followable(row)
    return content is not None and (
        file.equals(content) or (file.extends(content) and file.info.file_id == row.seen.file_id)
    )


def by_content(files: Collection[Inspection], departed: Iterable[Row]) -> dict[str, Row]:
    """Give each departed row to at most one file, and each file at most one row.

    Equal content is the best evidence. Next is the longest content that a file extends. Among equals, the
    path and then the file id break the tie; they are never evidence alone, since both are reused.
    """
    pool: defaultdict[tuple[str, object], list[Row]] = defaultdict(list)
    for row in departed:
        if content := followable(row):
            for tie in (row.path, row.seen.file_id, None):
                pool[content.digest, tie].append(row)

    claims = [
        ((not equal, -length, rank, file.info.path), file, (digest, tie))
        for file in files
        if file.content
        for length, digest in [(file.content.length, file.content.digest), *file.prefixes.items()]
        for equal in [length == file.content.length]
        for rank, tie in enumerate((file.info.path, file.info.file_id, None))
        if (digest, tie) in pool
    ]
    origins: dict[str, Row] = {}
    taken: set[str] = set()
    for _, file, key in sorted(claims, key=lambda claim: claim[0]):
        rows = pool[key]
        while rows and rows[-1].path in taken:
            rows.pop()
        if rows and file.info.path not in origins and not _only_a_header(file, rows[-1]):
            origins[file.info.path] = rows[-1]
            taken.add(rows[-1].path)
    return origins


def _only_a_header(file: Inspection, row: Row) -> bool:
    """One line that a longer file starts with may be a header that all files share."""
    assert row.share
    if row.share.content.lines > 1 or file.equals(row.share.content) or file.verdict.knows_headers:
        return False
    return not _named_after(file.info.path, row.path)


def _named_after(path: str, earlier: str) -> bool:
    """As rotation and compression name files: `app.log.1`, `app.log-20140117.gz`."""
    name, before = path.rpartition("/")[2], earlier.rpartition("/")[2]
    return name.startswith(before) and not name[len(before) :][:1].isalnum()


def by_listing(
    files: Iterable[FileInfo], adopted: Collection[Row], rows: Mapping[str, Row]
) -> dict[str, Row]:
    """Adopted files were never read, but a rename, and gzip too, keeps a file's modification time."""
    pool: defaultdict[int, list[Row]] = defaultdict(list)
    for row in adopted:
        pool[row.seen.mtime_ms].append(row)
    origins: dict[str, Row] = {}
    for file in sorted(files, key=lambda file: file.path not in rows):
        for row in pool.get(file.mtime_ms, ()):
            same = file.size == row.seen.size and (file.path == row.path or file.file_id == row.seen.file_id)
            if same or (file.path != row.path and _named_after(file.path, row.path)):
                origins[file.path] = row
                pool[file.mtime_ms].remove(row)
                break
    return origins
