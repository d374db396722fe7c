"""Do the SQL job's work on each file in tasks, with the result of doing it all in one place.

Each task reads its files as the local engine would, and says what values it found. The types are then settled
over all findings. A task that had assumed other types runs again with these.
"""

import shutil
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, structs

from floodmark.common import waiting
from floodmark.common.errors import EngineError, FloodmarkError, JobFailed, SettingsError
from floodmark.engines.base import Engine, Outcome, Part, UnfitFiles, Work
from floodmark.jobs.calls import Answered, Calls, Failure, NodesLack, raise_any, shares
from floodmark.jobs.sql.batch import BAD, ROWS, SqlBatch, join
from floodmark.jobs.sql.description import warnings_of
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.group_types import GroupTypes
from floodmark.jobs.sql.input.bad_lines import RejectedLines
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import QueryPlan, SqlState
from floodmark.jobs.sql.witnesses import Tally
from floodmark.log.records import Heading
from floodmark.storage.blocks import stored_blocks
from floodmark.storage.local import LocalStorage


@dataclass(frozen=True)
class _Order:
    spec: SqlSpec
    """Without its lookups, since JSON has no paths."""
    lookups: dict[str, str]
    state: SqlState
    first_slot: int
    memory: int


class _Read(Struct):
    """Its slots start from 0, unlike those of the task's rows."""

    found: Found
    tally: Tally = {}
    plan: QueryPlan | None = None
    headings: dict[int, tuple[Heading, ...]] = {}
    warnings: list[str] = []
    failure: Failure | None = None
    may_pass: bool = False
    """The failure may come only from not having seen the other tasks' files."""


def run_in_tasks(batch: SqlBatch, spec: SqlSpec, engine: Engine, work: Work) -> Outcome:
    session = batch.begin(work)
    calls = Calls(engine, work, _read, spec.options.encoding, spec.may_quote, ["duckdb"])
    reads = _call(calls, spec, batch.state, shares(work))
    raise_any(
        [each.value.failure for each in reads.values() if each.value.failure and not each.value.may_pass]
    )
    batch.found, batch.tally = Found(), {}
    for share, each in reads.items():
        batch.found.add(each.value.found, share.start)
    with session.cursor() as cursor:
        typing = GroupTypes(cursor, spec, batch.state).settle(batch.found)
        typing.check(work)
        settled = structs.replace(batch.state, columns=typing.columns, plan=typing.plan, bound=True)
        if settled != batch.state and (stale := [each for each in reads if not _holds(reads[each], settled)]):
            reads |= _call(calls, spec, settled, stale)
        raise_any([each.value.failure for each in reads.values() if each.value.failure])
        if not all(_holds(each, settled) for each in reads.values()):
            raise EngineError("The tasks disagree on the query's plan. Give all nodes this machine's DuckDB.")
        files = [_download(each.files[ROWS], work) for each in reads.values() if ROWS in each.files]
        if typing.plan:
            join(cursor, files, typing.plan, work.scratch / ROWS)
    warnings = list(warnings_of(typing.learning))
    with closing(RejectedLines(work.scratch / BAD)) as bad:
        for share, each in reads.items():
            bad.extend(_download(each.files[BAD], work), each.value.headings, share.start)
            warnings += each.value.warnings
            for column, needs in each.value.tally.items():
                batch.tally.setdefault(column, {}).update({share[slot]: need for slot, need in needs.items()})
    parts = [Part(LocalStorage(work.scratch), ROWS)] if files and typing.plan else []
    batch.take(typing, work, bound=bool(parts))
    return Outcome(
        parts, bad.counters, calls.applications, rejects=bad, warnings=warnings, passed_over=bad.headings
    )


def _call(
    calls: Calls[_Order, _Read], spec: SqlSpec, state: SqlState, of: list[range]
) -> dict[range, Answered[_Read]]:
    lookups = {name: f"lookup-{place}/{file.name}" for place, (name, file) in enumerate(spec.lookups.items())}
    orders = {
        share: _Order(replace(spec, lookups={}), lookups, state, share.start, waiting.memory())
        for share in of
    }
    try:
        return calls(orders, {lookups[name]: file for name, file in spec.lookups.items()})
    except NodesLack as lack:
        raise EngineError(
            f"The SQL job's tasks cannot run, since on a node {lack}. Set `task_python` to a Python that has "
            "DuckDB and msgspec on every node, or set `keep_in_cluster = false` to run the query here."
        ) from None


def _holds(read: Answered[_Read], settled: SqlState) -> bool:
    return not read.value.failure and read.value.plan == settled.plan


def _download(part: Part, work: Work) -> Path:
    file = work.scratch / "-".join(part.path.split("/")[-3:])
    with file.open("wb") as stream:
        stream.writelines(stored_blocks(part.storage, part.path) if part.size else ())
    work.check_deadline()
    return file


def _read(order: _Order, work: Work, out: Path) -> _Read:
    """On a node."""
    spec = replace(order.spec, lookups={name: Path(file) for name, file in order.lookups.items()})
    batch = SqlBatch(spec, order.state.fingerprint, order.state, 0)
    with waiting.limited_to(0, order.memory), closing(batch):
        try:
            outcome = batch.run(work, order.first_slot)
        except FloodmarkError as error:
            may_pass = isinstance(error, UnfitFiles | SettingsError | JobFailed) and bool(batch.found.names)
            return _Read(batch.found, failure=Failure.of(error), may_pass=may_pass)
    for name in (ROWS, BAD):
        if (work.scratch / name).exists():
            shutil.move(work.scratch / name, out / name)
    of_files = [
        each for each in outcome.warnings if each.startswith(tuple(f"{f.path}: " for f in work.files))
    ]
    headings = {slot: each.listed() for slot, each in outcome.passed_over.items()}
    return _Read(batch.found, batch.tally, batch.state.plan, headings, of_files)
