"""`verify --deep`: run the job again on the inputs that remain, and add up the partial results afresh."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from floodmark.common.errors import SettingsError
from floodmark.common.findings import Finding
from floodmark.common.remedies import REDO_ALL, Remedy
from floodmark.engines.base import UnfitFiles
from floodmark.jobs.base import LayoutChanged, Total, Totals
from floodmark.ledger.history import History
from floodmark.log.attempt import attempt_at
from floodmark.log.checksums import blocks_in, checksum_of, fetch
from floodmark.log.records import GroupRecord, Partition, Range, Stored
from floodmark.operations import merge_check
from floodmark.plan.decisions import Count, Request
from floodmark.plan.draft import as_read, source_of
from floodmark.run.batch.groups import GroupRunner
from floodmark.run.changed_job import retried_states
from floodmark.run.context import Context
from floodmark.sources.compression import content_blocks
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import InputReader, Question, silent
from floodmark.storage.base import InputStorage


def recompute(context: Context, history: History) -> Iterator[Finding]:
    retried_states(context, history, Request())
    if context.job.is_behind(history.summary):
        raise SettingsError(f"A lookup has changed since batch {history.batch}. Run {Remedy('run')} first.")
    # A job that could not add a batch to these results cannot give them again either.
    context.job.resume(history.summary, history.batch + 1).close()
    with closing(context.job.resume(history.summary)) as job:
        yield from _recompute(replace(context, job=job, keep_in_cluster=False), history)


def _recompute(context: Context, history: History) -> Iterator[Finding]:
    matched = skipped = 0
    reader, edited, sound = context.reader(), set[str](), list[tuple[GroupRecord, list[Count]]]()
    context = replace(context, input=reader.input)
    kept = {key: reader.read_kept(own) for key, own in history.pieces(_gone(history)).items()}
    for record in history.all_groups():
        group, counts = record.group, _counts(context, history, reader, record.ranges, kept, edited)
        if counts is None or not context.job.is_known_by(record.fingerprint):
            skipped += len(record.ranges)
        elif _gives_the_same(context, history, counts, record):
            matched += len(record.ranges)
            sound += [(record, counts)] if context.job.has_own_merge else []
        else:
            remedy = f"If the job always gives the same output, run {Remedy('redo', '--batch', group.batch)}."
            yield Finding(f"batch {group.batch}", False, f"its files now give other output. {remedy}")
    for path in sorted(edited):
        remedy = f"If that was a correction, run {Remedy.for_file('redo', path)}."
        yield Finding(path, False, f"it was changed in a part that had been counted. {remedy}")
    rest = (
        f"; {skipped:,} not checked, since their batch's files or the job have changed or gone"
        if skipped
        else ""
    )
    yield Finding("recomputed", True, f"{matched:,} files give the stored output again{rest}")
    if context.job.totals:
        yield from _totals(context, history)
        if len(sound) > 1:
            yield _against_one_run(context, context.job.totals, history, sound)


def _against_one_run(
    context: Context, totals: Totals, history: History, groups: list[tuple[GroupRecord, list[Count]]]
) -> Finding:
    with attempt_at(context.output, 0) as attempt:
        runner = GroupRunner(context, attempt, None, silent)
        runner.run(0, [each for _, counts in groups for each in counts])
        at_once = _partials_of(runner)
        steps = defaultdict[str, list[Path]](list)
        for record, _ in groups:
            for name, stored in record.partials.items():
                steps[name] += filter(None, [fetch(history.files, stored, attempt.new_folder() / name)])
        if found := merge_check.difference(totals, steps, at_once, attempt.new_folder):
            return Finding("merge", False, f"{found}. {merge_check.REMEDY} Then run {REDO_ALL}.")
    return Finding("merge", True, "the batches add up to what the job gives on their files at once")


def _gone(history: History) -> list[str]:
    """The counted contents that no file holds, if any of them can have been kept."""
    contents = history.all_contents() if history.summary.kept_bytes else ()
    return [each.id for each in contents if each.counted_in and not each.paths]


def _counts(
    context: Context,
    history: History,
    reader: InputReader,
    ranges: list[Range],
    kept: Mapping[str, Inspection | None],
    edited: set[str],
) -> list[Count] | None:
    """The ranges as a job gets them, if all can be read. A file that lost one unseen is `edited`."""
    contents, counts = history.contents({each.content for each in ranges}), []
    records = history.files_at({path for content in contents.values() for path in content.paths})
    for each in ranges:
        content = contents[each.content]
        info = context.input.stat(content.path)
        ends = [
            other.end
            for group in history.groups_of(content)
            for other in group.ranges
            if other.content == content.id
        ]
        file = reader.read([info], {info.path: Question(ends)}).get(info.path) if info else None
        copy = kept.get(each.content)
        if copy and not copy.verdict.fault and reader.keeps(copy, each.start, each.end.offset):
            file = copy
        if file and (file is copy or reader.agrees(file.info, each.end)):
            source = as_read(source_of(file, each.start, each.end.offset), content)
            counts.append(Count(each.content, source, each.end, each.lines))
        elif file and file.length >= each.end.offset and content.paths and records[file.path].seen == info:
            edited.add(file.path)
    return counts if len(counts) == len(ranges) else None


def _gives_the_same(context: Context, history: History, counts: list[Count], record: GroupRecord) -> bool:
    # No batch has the number 0, so this attempt cannot be committed.
    with attempt_at(context.output, 0) as attempt:
        runner = GroupRunner(context, attempt, None, silent)
        if context.job.totals:
            return _gives_the_same_partials(runner, history, counts, record)
        parts = runner.execute([each.source for each in counts]).parts
        stored = [(history.files, each.path) for each in record.parts.values()]
        return _lines((part.storage, part.path) for part in parts) == _lines(stored)


def _gives_the_same_partials(
    runner: GroupRunner, history: History, counts: list[Count], record: GroupRecord
) -> bool:
    try:
        again = runner.run(0, counts)
    except (UnfitFiles, LayoutChanged):
        return False
    pairs = [(file, record.partials.get(name)) for name, file in _partials_of(runner).items()]
    if again.by_range and not again.partials and not runner.totals.is_text:
        pairs.append((runner.packs[again.group], record.by_range))  # It holds the rows of the group's parts.
    return again.partials.keys() == record.partials.keys() and all(
        _holds(runner, history, file, stored) for file, stored in pairs
    )


def _partials_of(runner: GroupRunner) -> dict[str, Path]:
    """Those of its one group. They are all local, since `verify` leaves nothing to the cluster."""
    return {name: each.file for name, (each,) in runner.partials.items() if isinstance(each.file, Path)}


def _holds(runner: GroupRunner, history: History, file: Path, stored: Stored | None) -> bool:
    other = fetch(history.files, stored, runner.attempt.new_folder() / "stored") if stored else None
    return other is not None and runner.totals.same(file, other)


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


def _totals(context: Context, history: History) -> Iterator[Finding]:
    partials: defaultdict[str, list[Stored]] = defaultdict(list)
    for record in history.all_outputs():
        for name, stored in record.partials.items():
            partials[name].append(stored)
    wrong: list[str] = []
    for name, stored_files in partials.items():
        with attempt_at(context.output, 0) as attempt:
            partition, runner = history.partitions()[name], GroupRunner(context, attempt, None, silent)
            if not _adds_up(runner, history, name, partition, stored_files):
                wrong += partition.results or [name]
    for result in wrong:
        remedy = f"Make the job's commands give the same in steps as at once; then {REDO_ALL}."
        yield Finding(result, False, f"its partial results add up to something else. {remedy}")
    if not wrong:
        yield Finding("totals", True, "the partial results add up to the results")


def _adds_up(
    runner: GroupRunner, history: History, name: str, partition: Partition, partials: list[Stored]
) -> bool:
    attempt = runner.attempt
    files = [file for each in partials if (file := fetch(history.files, each, attempt.new_folder() / name))]
    runner.totals.merge(files, total := attempt.new_folder() / name, None)
    if not runner.totals.is_text:
        # Where a query has ties, two results of the same total may differ.
        return _holds(runner, history, total, partition.total)
    results = runner.final(Total(name, total, partition.results)).files
    return all(
        checksum_of(blocks_in(file)) == partition.results.get(result) for result, file in results.items()
    )
