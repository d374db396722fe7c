"""Find out where counted content is now: still at its path, at another, or nowhere."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from floodmark.core.plan.decisions import Action, Reader, Situation, Wait
from floodmark.core.plan.draft import Draft
from floodmark.core.plan.inspection import Cuts
from floodmark.core.plan.matching import by_content, by_listing, followable, stayed
from floodmark.records import Row, State
from floodmark.storage.base import FileInfo


@dataclass(frozen=True)
class Whereabouts:
    origins: Mapping[str, Row]
    """For a changed or new file, the row whose content it holds."""
    lost: bool
    """Some content that left its path was found nowhere."""
    unclear: bool
    """It may be in a file that cannot be read yet, such as an archive that is being written."""


def locate(
    situation: Situation,
    changed: Sequence[FileInfo],
    absent: Sequence[Row],
    waiting: Mapping[str, Wait],
    reader: Reader,
) -> Whereabouts:
    rows = situation.rows
    own = {info.path: rows[info.path] for info in changed if info.path in rows}
    suspects = {row.path: row for row in rows.values() if row.state is State.HELD}
    suspects |= {row.path: row for row in own.values() if not row.gone}
    # What merely left the listing, as by a new `exclude`, is still where it was.
    suspects |= {row.path: row for row in absent if reader.unlisted(row.path) is None}

    origins = by_listing(changed, [row for row in suspects.values() if row.state is State.ADOPTED], rows)
    origins |= _open_files([info for info in changed if waiting.get(info.path) is Wait.OPEN], suspects)
    unknown = [
        info for info in changed if info.path not in origins and waiting.get(info.path) is not Wait.OPEN
    ]

    # A file that could not be read when some content left may turn out to hold it.
    retried = {path for path, row in own.items() if row.state in (State.QUARANTINED, State.HELD)}
    long_gone = [row for row in rows.values() if row.gone] if retried else []
    cuts = Cuts(filter(None, map(followable, [*suspects.values(), *own.values(), *long_gone])))

    def unclaimed(candidates: Sequence[Row]) -> list[Row]:
        claimed = {row.path for row in origins.values()}
        return [row for row in candidates if row.path not in claimed and followable(row)]

    files = reader.read([info for info in unknown if info.path in own and followable(own[info.path])], cuts)
    free = {row.path for row in unclaimed(list(own.values()))}
    origins |= {path: own[path] for path, file in files.items() if path in free and stayed(file, own[path])}

    # New files are read here only if there is something that they could be.
    departed = unclaimed(list(suspects.values()))
    wanted = [info for info in unknown if info.path not in origins and (departed or info.path in retried)]
    files = reader.read(wanted, cuts)
    origins |= by_content(files.values(), departed)
    left = [file for path, file in files.items() if path in retried and path not in origins]
    origins |= by_content(left, unclaimed(long_gone))

    lost = any(row.state is not State.HELD for row in unclaimed(departed))
    opaque = any(file.content is None for path, file in files.items() if path in waiting)
    return Whereabouts(origins, lost, unclear=lost and opaque)


def _open_files(files: Sequence[FileInfo], suspects: Mapping[str, Row]) -> dict[str, Row]:
    """An open file cannot be read yet. Its id stands in until it closes and its content is compared."""
    by_id = {row.seen.file_id: row for row in suspects.values() if row.seen.file_id and followable(row)}
    return {info.path: by_id[info.file_id] for info in files if info.file_id in by_id}


def follow(draft: Draft, situation: Situation, origins: Mapping[str, Row], absent: Sequence[Row]) -> None:
    """Move each share to the path where its content is now."""
    moved = {path: row for path, row in origins.items() if row.path != path}
    vacated = {row.path for row in moved.values()}
    for row in absent:
        if row.path not in vacated:
            draft.amend(Action.GONE, row, gone=True, **_released(row))
    for path, row in moved.items():
        draft.amend(Action.GONE, row, state=State.MOVED, share=None, gone=True, reason=f"moved to {path}")
    for path, row in moved.items():
        before = situation.rows.get(path)
        if before and before.group and path not in vacated:
            # As when rotation moves a log over the oldest one: a deletion.
            draft.retire(before, **_released(before))
        seen = situation.listing[path]
        if row.state is not State.ADOPTED:
            # Not yet the listed file, so that one which must wait is compared with its share later.
            seen = replace(seen, stamp="")
        changes = _released(row) | {"reason": f"moved from {row.path}"}
        draft.amend(Action.FOLLOW, row, path=path, seen=seen, gone=False, **changes)


def _released(row: Row) -> dict[str, object]:
    """A hold ends when the version that caused it goes."""
    if row.state is not State.HELD:
        return {}
    return {"state": State.COUNTED if row.share else State.ADOPTED, "reason": ""}
