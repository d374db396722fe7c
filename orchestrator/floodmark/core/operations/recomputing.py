"""`verify --deep`: run the job again on the inputs that remain, and add up the partial results afresh."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from floodmark.core.batch.attempt import Attempt, attempt_at
from floodmark.core.batch.groups import GroupRunner
from floodmark.core.checksums import checksum_of, fetch, file_blocks
from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.plan.decisions import RETIRED, Request, count
from floodmark.core.plan.inspection import Cuts
from floodmark.core.reading import InputReader, silent
from floodmark.core.surveying import retried_states
from floodmark.engines.base import Source
from floodmark.findings import Finding
from floodmark.jobs.base import Totals
from floodmark.records import Group, GroupRecord, Row, Stored
from floodmark.storage.base import InputStorage
from floodmark.storage.content import content_blocks


def recompute(context: Context, history: History) -> Iterator[Finding]:
    retried_states(context, history, Request())
    members: defaultdict[Group, list[Row]] = defaultdict(list)
    for _, row in sorted(history.rows().items()):
        if row.group:
            members[row.group].append(row)
    matched = skipped = 0
    for group, record in history.records(members):
        same_job = history.manifest(group.batch).fingerprint == context.job.fingerprint
        sources = _sources(context, members[group]) if same_job else None
        if sources is None:
            skipped += record.files
        elif _gives_the_same(context, sources, record):
            matched += record.files
        else:
            remedy = f"If the job always gives the same output, run `floodmark redo --batch {group.batch}`."
            yield Finding(f"batch {group.batch}", False, f"its files now give other output. {remedy}")
    rest = (
        f"; {skipped:,} not checked, since their batch's files or the job have changed or gone"
        if skipped
        else ""
    )
    yield Finding("recomputed", True, f"{matched:,} files give the stored output again{rest}")
    if context.job.totals:
        yield from _totals(context, context.job.totals, history)


def _sources(context: Context, rows: list[Row]) -> list[Source] | None:
    infos = [info for row in rows if RETIRED not in row.path and (info := context.input.stat(row.path))]
    files = InputReader(context).read(infos, Cuts()) if len(infos) == len(rows) else {}
    if not all(row.share and row.path in files and files[row.path].equals(row.share.content) for row in rows):
        return None
    return [source for file in files.values() if (source := count(file, 0).source)]


def _gives_the_same(context: Context, sources: list[Source], record: GroupRecord) -> bool:
    # No batch has the number 0, so this attempt cannot be committed.
    with attempt_at(context.output, 0) as attempt:
        runner = GroupRunner(context, attempt, None, silent)
        if context.job.totals:
            again = runner.run(0, sources).partials
            return _checksums(again) == _checksums(record.partials)
        parts = runner.execute(sources).parts
        stored = [(context.output, each.path) for each in record.parts.values()]
        return _lines((part.storage, part.path) for part in parts) == _lines(stored)


def _checksums(files: dict[str, Stored]) -> dict[str, object]:
    return {name: stored.checksum for name, stored in files.items()}


def _lines(files: Iterable[tuple[InputStorage, str]]) -> int:
    """A digest of lines in any order, since tasks may share them out differently each time."""
    total = 0
    for storage, path in files:
        info, rest = storage.stat(path), b""
        for block in content_blocks(storage, path, info.size if info else 0):
            *lines, rest = (rest + block).split(b"\n")
            total += sum(map(_number, lines))
        total += _number(rest) if rest else 0
    return total


def _number(line: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(line, digest_size=16).digest())


def _totals(context: Context, totals: Totals, history: History) -> Iterator[Finding]:
    partials: defaultdict[str, list[Stored]] = defaultdict(list)
    for _, record in history.records(history.live_groups()):
        for name, stored in record.partials.items():
            partials[name].append(stored)
    wrong: list[str] = []
    for name, stored_files in partials.items():
        with attempt_at(context.output, 0) as attempt:
            results = history.summary.partitions[name].results
            if not _added_up(totals, attempt, name, stored_files).items() <= results.items():
                wrong += results
    for result in wrong:
        remedy = "Make the merge command give the same in steps as at once; then `floodmark redo --all`."
        yield Finding(result, False, f"its partial results add up to something else. {remedy}")
    if not wrong:
        yield Finding("totals", True, "the partial results add up to the results")


def _added_up(totals: Totals, attempt: Attempt, name: str, partials: list[Stored]) -> dict[str, object]:
    files = [file for each in partials if (file := fetch(attempt.output, each, attempt.new_folder() / name))]
    total, rendered = attempt.new_folder() / name, attempt.new_folder()
    totals.merge(files, total, None)
    totals.render(name, total, rendered)
    return {file.name: checksum_of(file_blocks(file)) for file in rendered.iterdir()}
