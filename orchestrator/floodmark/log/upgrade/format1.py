"""Stored format 1, which knew a file by its path."""

import re
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from floodmark.log import records
from floodmark.log.layout import TOTALS, batch_folder
from floodmark.log.records import (
    BatchNote,
    Cause,
    Content,
    FileRecord,
    Group,
    GroupRecord,
    Hold,
    Point,
    Range,
    State,
    Stored,
)
from floodmark.log.upgrade.state import WholeState
from floodmark.sources.compression import can_open
from floodmark.sources.digests import SHORT
from floodmark.sources.inspection import FLAT_START
from floodmark.storage.base import FileInfo
from floodmark_tasks.digests import BLOCK_BYTES

_RETIRED = "//"
"""It joined a path and a batch, to name counted content whose own path held another file."""
_MOVED_FROM = "moved from "
_ADDED_TO = "new data took its name"
"""The reason of a retired row that `on_change = "add"` made. A rotation made any other."""
_PASSING = ("it is a kind of archive", "it is archived")
"""The reasons for a quarantine that today's version may lift by itself."""
_HOLDS = {
    Cause.ADOPTED: "it changed after it was adopted().*",
    Cause.UNSOUND: r"the results keep the old version, because .*? quarantined: (.*)\. Deliver .*",
    Cause.BLOCKED: r"(it (?:grew|was corrected), but .*)\. The results keep the old version\. Put back .*",
}
"""Format 1 stored a hold as a message. Each pattern's group is the hold's detail."""


class _Digests(Struct, frozen=True, array_like=True, gc=False):
    digest: str
    length: int
    start: str
    lines: int


class _Counted(Struct, frozen=True, array_like=True, gc=False):
    digests: _Digests
    group: Group | None


class _Row(Struct, frozen=True, gc=False, rename={"counted": "share"}):
    path: str
    batch: int
    state: State
    seen: FileInfo
    counted: _Counted | None = None
    reason: str = ""
    gone: bool = False
    apart: bool = False
    twin: str = ""


class _GroupRecord(Struct, frozen=True):
    files: int
    size: int
    partials: dict[str, Stored] = {}
    parts: dict[str, Stored] = {}
    counters: records.Counters = {}
    applications: list[str] = []


class _Summary(Struct, frozen=True, rename={"partitions": "shelves"}):
    watermark_ms: int
    partitions: dict[str, records.Partition]


class Manifest(Struct, frozen=True, rename={"summary": "standing", "groups": "lots"}):
    format: int
    output_id: str
    batch: int
    token: str
    written_ms: int
    job: str
    fingerprint: str
    on_change: str
    summary: _Summary
    groups: list[_GroupRecord]
    withdraws: list[Group]
    retracts: dict[str, int]
    publishes: list[str]
    caches: list[str]
    evicts: list[str]
    rows: list[_Row]


def as_manifest(old: Manifest) -> records.Manifest:
    """Its ranges and contents have no real ids, since only `as_state` can give those."""
    groups = [
        GroupRecord(
            group=Group(old.batch, index),
            fingerprint=old.fingerprint,
            ranges=[
                Range(slot, f"{index} {slot}", 0, Point(0, ""), 0, 0 if slot else each.size)
                for slot in range(each.files)
            ],
        )
        for index, each in enumerate(old.groups)
    ]
    own = {record.group for record in groups}
    others = [row for row in old.rows if not (row.counted and row.counted.group in own)]
    held = [row for row in others if row.state is State.HELD and not row.gone]
    return records.Manifest(
        format=old.format,
        output_id=old.output_id,
        batch=old.batch,
        token=old.token,
        written_ms=old.written_ms,
        job=old.job,
        fingerprint=old.fingerprint,
        on_change=old.on_change,
        # No setting has this value, so the first run decides again about each held file, and reads it.
        on_duplicate="",
        summary=records.Summary(watermark_ms=old.summary.watermark_ms, flat=True),
        stopped=sum(row.state in (State.HELD, State.QUARANTINED) for row in others),
        staged=batch_folder(old.batch),
        publishes=old.publishes,
        retracts=list(old.retracts),
        places=[f"{TOTALS}/{name}" for name in old.caches],
        evicts=[f"{TOTALS}/{name}" for name in old.evicts],
        files=[
            FileRecord(old.batch, row.seen, state=row.state, reason=row.reason, gone=row.gone)
            for row in others
        ],
        contents=[
            Content(row.path, old.batch, State.HELD, paths=(row.path,), hold=_hold(row)) for row in held
        ],
        groups=groups,
        withdraws=old.withdraws,
    )


def as_state(manifests: Sequence[Manifest]) -> WholeState:
    """The state after an output's first batches. It is the same each time, content ids included."""
    rows: dict[str, _Row] = {}
    names: dict[str, tuple[str, ...]] = {}
    late: set[str] = set()
    sizes: dict[_Counted, int] = {}
    state, watermark = WholeState(), 0
    for manifest in manifests:
        moved = [row for row in manifest.rows if row.reason.startswith(_MOVED_FROM)]
        earlier = {row.path: row.reason.removeprefix(_MOVED_FROM) for row in moved}
        names |= {
            path: (*names.get(old, ()), old) for path, old in earlier.items() if _arrived(path, old, rows)
        }
        stopped = 0
        for row in manifest.rows:
            before, rows[row.path] = rows.get(row.path), row
            stopped += row.state in (State.HELD, State.QUARANTINED) and not (
                before and before.state is row.state
            )
            if before is None and row.seen.mtime_ms < watermark and row.path not in earlier:
                late.add(row.path)
            if row.counted:
                # A later row may describe another file: a held version, or a compressed one.
                sizes.setdefault(row.counted, row.seen.size)
            if row.state is State.MOVED:
                names.pop(row.path, None)
        state.notes.append(BatchNote(manifest.batch, manifest.written_ms, stopped))
        state.partitions, watermark = manifest.summary.partitions, manifest.summary.watermark_ms

    ranges: dict[Group, list[Range]] = {}
    for number, (path, row) in enumerate(sorted(rows.items())):
        content = _convert(row, f"0.{number}", names.get(path, ()), state)
        if content and content.end and row.counted and row.counted.group:
            members, lines = ranges.setdefault(row.counted.group, []), row.counted.digests.lines
            members.append(
                Range(len(members), content.id, 0, content.end, lines, sizes[row.counted], path in late)
            )
    for manifest in manifests:
        _add_groups(manifest, ranges, state)
    return state


def _add_groups(manifest: Manifest, ranges: dict[Group, list[Range]], state: WholeState) -> None:
    """`ranges` has only the groups that are not withdrawn."""
    files = size = 0
    for index, old in enumerate(manifest.groups):
        if (group := Group(manifest.batch, index)) in ranges:
            state.groups[group] = record = GroupRecord(
                group=group,
                fingerprint=manifest.fingerprint,
                ranges=ranges[group],
                partials=old.partials,
                parts=old.parts,
                counters=old.counters,
                applications=old.applications,
            )
            files, size = files + len(record.ranges), size + record.size
        else:
            files, size = files + old.files, size + old.size
    state.notes[manifest.batch - 1] = replace(state.notes[manifest.batch - 1], ranges=files, size=size)


def _arrived(path: str, old: str, rows: dict[str, _Row]) -> bool:
    """A row kept the reason "moved from" in later batches too, when the file no longer moved."""
    return path not in rows or rows[path].reason != _MOVED_FROM + old or rows[old].state is not State.MOVED


def _convert(row: _Row, key: str, names: tuple[str, ...], inputs: WholeState) -> Content | None:
    """Add the records for one row, and return the content that it counted, adopted or forgot."""
    path, retired, _ = row.path.partition(_RETIRED)
    held = row.state is State.HELD
    content = None
    if row.state is State.ADOPTED or (held and not row.counted):
        content = Content(key, row.batch, State.ADOPTED)
    elif row.counted and row.counted.group:
        content = _identified(key, row, row.counted.digests, State.COUNTED, row.counted.group.batch)
    elif row.counted and row.state is State.FORGOTTEN:
        content = _identified(key, row, row.counted.digests, State.FORGOTTEN, 0)
    if content:
        present = not (row.gone or held)
        inputs.contents[key] = content = replace(
            content,
            paths=(path,) if present else (),
            names=names if present else (*names, path),
            file_id=row.seen.file_id,
            mtime_ms=0 if held else row.seen.mtime_ms,
            expired=bool(retired) and row.reason != _ADDED_TO,
        )
    if retired:
        return content
    record = FileRecord(row.batch, replace(row.seen, path=path), reason=row.reason, gone=row.gone)
    if content and held:
        # Format 1 kept no digest of a held version, so the first run reads it.
        version = Content(f"{key}h", row.batch, State.HELD, paths=(path,), hold=_hold(row), replaces=(key,))
        inputs.contents[version.id] = version
        inputs.files[path] = replace(record, content=version.id, reason="")
    elif content:
        inputs.files[path] = replace(record, content=key, end=content.end)
    else:
        retry = row.state is State.QUARANTINED and row.reason.startswith(_PASSING) and can_open(path)
        inputs.files[path] = replace(record, state=row.state, retry=retry)
    return content


def _hold(row: _Row) -> Hold:
    for cause, pattern in _HOLDS.items():
        if found := re.fullmatch(pattern, row.reason, re.DOTALL):
            return Hold(cause, row.batch, found[1])
    return Hold(Cause.OVERWRITTEN, row.batch)


def _identified(key: str, row: _Row, digests: _Digests, state: State, counted_in: int) -> Content:
    # Within the first block, both formats make the same digest.
    flat = digests.length > BLOCK_BYTES
    start = Point(FLAT_START, digests.start) if digests.length > FLAT_START else None
    return Content(
        key,
        row.batch,
        state,
        end=Point(digests.length, digests.digest, flat=flat),
        points=(start,) if start else (),
        keys=(start.digest, f"{start.digest} {digests.length}") if start else (digests.digest[:SHORT],),
        counted_in=counted_in,
        twin=row.twin,
        in_quotes=None,
        apart=row.apart,
    )
