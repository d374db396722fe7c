"""Stored format 2, in which each manifest repeated every partition and a batch was one renamed folder."""

from msgspec import Struct
from msgspec.structs import replace

from floodmark.log import records
from floodmark.log.layout import PART, batch_folder, batch_of
from floodmark.log.records import Checksum, Content, FileRecord, Group, GroupRecord, Partition, Stored

_FOLLOWED = ("upstream part", "upstream total")
"""How the stamp of an upstream pipeline's result file starts, which was the only sign of one."""


class _Partition(Struct, frozen=True):
    total: Stored | None
    results: dict[str, Checksum]
    pieces: list[Stored] = []
    """The files that add up to the total, where that was not written whole."""


class _Checkpoint(Struct, frozen=True):
    inputs: Stored
    groups: Stored


class _Summary(Struct, frozen=True):
    watermark_ms: int = 0
    partitions: dict[str, _Partition] = {}
    checkpoint: _Checkpoint | None = None
    unfinished: list[str] = []
    emptied: int = 0
    first_part: int = 0
    upgraded: bool = False
    job_state: str = ""


class Manifest(Struct, frozen=True, kw_only=True):
    format: int
    output_id: str
    batch: int
    token: str
    written_ms: int
    started_ms: int = 0
    job: str
    fingerprint: str
    on_change: str
    on_duplicate: str
    summary: _Summary
    withdraws: list[Group] = []
    stopped: int = 0
    retracts: dict[str, int] = {}
    staged: str
    publishes: list[str] = []
    caches: list[str] = []
    evicts: list[str] = []
    files: list[FileRecord] = []
    contents: list[Content] = []
    groups: list[GroupRecord] = []


def as_manifest(old: Manifest) -> records.Manifest:
    """Without the partitions, since it does not say which of them changed."""
    summary = old.summary
    # A part file was noted with the batch that has its copy, and a stray with the batch that found it.
    strays = [name for name, batch in old.retracts.items() if batch == old.batch and PART.search(name)]
    return records.Manifest(
        format=old.format,
        output_id=old.output_id,
        batch=old.batch,
        token=old.token,
        written_ms=old.written_ms,
        started_ms=old.started_ms,
        job=old.job,
        fingerprint=old.fingerprint,
        on_change=old.on_change,
        on_duplicate=old.on_duplicate,
        summary=records.Summary(
            watermark_ms=summary.watermark_ms,
            unfinished=summary.unfinished,
            emptied=summary.emptied,
            first_part=summary.first_part,
            flat=summary.upgraded,
            job_state=summary.job_state,
        ),
        stopped=old.stopped,
        staged=f"{batch_folder(old.batch)}/{old.staged}",
        publishes=old.publishes,
        retracts=[name for name in old.retracts if name not in strays],
        strays=strays,
        places=old.caches,
        evicts=old.evicts,
        files=[replace(each, followed=True) if _is_followed(each) else each for each in old.files],
        contents=old.contents,
        groups=old.groups,
        withdraws=old.withdraws,
    )


def partitions_of(old: Manifest) -> dict[str, Partition]:
    partitions = old.summary.partitions.items()
    return {name: Partition(each.total, each.results, cached=not each.pieces) for name, each in partitions}


def needless_caches(old: Manifest) -> list[str]:
    """The paths of those that no later format reads."""
    stored = [piece for each in old.summary.partitions.values() for piece in each.pieces]
    if checkpoint := old.summary.checkpoint:
        stored += [checkpoint.inputs, checkpoint.groups]
    return [each.path for each in stored if not batch_of(each.path)]


def _is_followed(record: FileRecord) -> bool:
    return isinstance(record.seen.stamp, str) and record.seen.stamp.startswith(_FOLLOWED)
