"""Find the files whose new columns a batch of format 2 lacks, although the query takes whole rows or objects.

Such a batch does not record this, so the files are read again.
"""

import tempfile
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path

from floodmark.common.errors import FloodmarkError
from floodmark.common.remedies import Remedy
from floodmark.engines.base import Source, UnfitFiles, Work
from floodmark.jobs.sql.arrivals import without_late
from floodmark.jobs.sql.columns import Learning
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.found import Path as Steps
from floodmark.jobs.sql.input.bad_lines import RejectedLines
from floodmark.jobs.sql.input.lines import ShareFiles
from floodmark.jobs.sql.input.reading import InputReading, Typing
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.session import Cursor, Session
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import STRUCT, Column, SqlState
from floodmark.storage.base import InputStorage
from floodmark.storage.local import LocalStorage


def dropped_from(
    spec: SqlSpec, lookups: Collection[str], state: SqlState, storage: InputStorage, files: Sequence[Source]
) -> dict[str, str]:
    """By path, what the results lack of each such file, with the remedy."""
    columns, reasons = without_late(state.columns), {}
    with (
        tempfile.TemporaryDirectory(prefix="floodmark-") as scratch,
        closing(Session(Path(scratch), spec.options.timezone)) as session,
        session.cursor() as cursor,
    ):
        query = Query(cursor, spec.query, lookups)
        if spec.log_format or not (query.takes_all or _takes_objects(query, columns, ())):
            return {}
        for file in files:
            with tempfile.TemporaryDirectory(dir=scratch) as folder:
                work = Work(storage, [file], LocalStorage(Path(folder)), "", Path(folder))
                if reason := _reason(cursor, spec, query, columns, work):
                    reasons[file.path] = reason
    return reasons


def _takes_objects(query: Query, columns: Sequence[Column], above: Steps) -> bool:
    for each in columns:
        path = (*above, each.step) if each.name else above
        is_whole = each.type == STRUCT and not each.declared and query.wants_all_of(path)
        if is_whole or _takes_objects(query, each.fields, path):
            return True
    return False


def _reason(cursor: Cursor, spec: SqlSpec, query: Query, columns: tuple[Column, ...], work: Work) -> str:
    def settle(found: Found) -> Typing:
        return Typing(columns, None, Learning(query, open=False))

    with closing(RejectedLines(work.scratch / "bad")) as bad:
        reading = InputReading(ShareFiles(cursor, work, spec, bad), query, columns, settle)
        try:
            # A value that does not fit its type stops the reading only after the survey.
            with suppress(UnfitFiles):
                reading.read(lambda share, typing: None)
        except FloodmarkError as error:
            return f"it cannot be checked for columns that an earlier release left out: {error}"
    found, learning = reading.found, Learning(query, open=False)
    learning.fields(columns, found)
    lost = [".".join(path) for path, slots in learning.arrivals.items() if slots]
    if not lost:
        return ""
    redo = Remedy.for_file("redo", work.files[0].path)
    return f"an earlier release left out its column {', '.join(lost[:10])}. Run {redo} to add that"
