"""A batch's work on kept input: store the bytes that it counts, and delete those that no longer may stay.

Pieces belong to contents and not to groups, so a redo does not write them again.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

from msgspec.structs import replace

from floodmark.common.errors import Unreadable
from floodmark.engines.base import Call, CallsJob, Part, Source
from floodmark.ledger.history import History
from floodmark.log.records import Codec, Content, Group, Pack, Piece, Point, Summary
from floodmark.plan.decisions import Lane, Plan, Request
from floodmark.plan.draft import source_of
from floodmark.run import retention
from floodmark.run.batch.groups import GroupRunner
from floodmark.run.batch.packs import PackWriter, Wanted
from floodmark.run.privacy import close_kept_input
from floodmark.sources import gaps
from floodmark.sources.compression import content_blocks, starts_compressed
from floodmark.sources.kept import LINE_BREAK, Kept, is_kept, is_sound
from floodmark.sources.reader import InputChanged, InputReader, Question
from floodmark.storage.base import Storage
from floodmark.storage.blocks import stored_range
from floodmark_tasks.content import MAGIC_BYTES, is_compressed
from floodmark_tasks.keep import PACK

Stretch = tuple[int, int]
_PARQUET = b"PAR1"
_FILES_AT_ONCE = 1000


@dataclass
class Keeper:
    history: History
    reader: InputReader
    runner: GroupRunner
    plan: Plan
    request: Request
    packs: list[Pack] = field(default_factory=list)
    """The records for the manifest."""
    old: dict[str, Pack] = field(default_factory=dict)
    """By id, the packs that end or are written again."""
    _is_complete: bool = False

    @property
    def places(self) -> list[str]:
        return [pack.path for pack in self.packs if pack.pieces]

    @property
    def evicts(self) -> list[str]:
        return [pack.path for pack in self.old.values()]

    def run(self) -> None:
        keep, before, plan = self.runner.context.keep, self.history.summary, self.plan
        self._is_complete = before.keeps and not (plan.counts and not keep)
        if not (keep or before.kept_bytes):
            return
        writer = PackWriter(self.runner.attempt, int(time.time() * 1000))
        self.old = {pack.id: pack for pack in retention.expired(keep, self.history)}
        kept = self.history.pieces(self._losing()) if before.kept_bytes else {}
        if keep:
            self._store(writer, self._counted_now(kept))
            # A request that lists no input cannot tell where the files are.
            if not before.keeps and self.request.republish is None and not plan.postponed:
                self._store_earlier(writer)
                self._is_complete = True
        writer.finish()
        self._rewrite(writer, self._unwanted(kept))
        ended = self.old.keys() - {pack.id for pack in writer.packs}
        self.packs = [*writer.packs, *(Pack(key, self.old[key].kept_ms) for key in sorted(ended))]

    def summarised(self, summary: Summary) -> Summary:
        size = sum(pack.size for pack in self.packs) - sum(pack.size for pack in self.old.values())
        times = [pack.kept_ms for pack in self.packs if pack.pieces]
        if self.old:
            staying = (pack.kept_ms for pack in self.history.packs() if pack.id not in self.old)
            times.append(next(staying, 0))
        else:
            times.append(summary.kept_since_ms)
        since = min(filter(None, times), default=0)
        return replace(
            summary, keeps=self._is_complete, kept_bytes=summary.kept_bytes + size, kept_since_ms=since
        )

    def _losing(self) -> set[str]:
        """The contents that lose a range. Only these can have pieces that the batch counts again or ends."""
        found = {each.content for record in self.plan.withdraws for each in record.ranges}
        for group, record in self.history.groups(self.plan.trims).items():
            found.update(each.content for each in record.ranges if each.slot in self.plan.trims[group])
        return found

    def _counted_now(self, kept: Mapping[str, list[tuple[Pack, Piece]]]) -> list[Wanted]:
        """An upstream's results are left out, since they stay in its output for as long as they count."""
        wanted = []
        for each in self.plan.counts:
            source = each.source
            if each.lane < Lane.FOLLOWED and not is_kept(source.path):
                missing = _without([(source.start, source.length)], kept.get(each.content, ()))
                record = self.plan.files.get(source.path)
                is_whole = bool(record and record.end and missing == [(0, record.end.offset)])
                wanted += [Wanted(source, missing, is_whole)] if missing else []
        return wanted

    def _staying(self, content: Content) -> list[tuple[int, Point]]:
        """The start and the end of each of its ranges of earlier batches that this one leaves."""
        return [
            (each.start, each.end)
            for record, each in self.history.ranges_of(content)
            if record.group not in self._withdrawn and each.slot not in self.plan.trims.get(record.group, ())
        ]

    @cached_property
    def _withdrawn(self) -> set[Group]:
        return {record.group for record in self.plan.withdraws}

    def _store_earlier(self, writer: PackWriter) -> None:
        """`keep` has just been turned on, so keep what was counted before and is still in the input."""
        present = [
            each
            for each in self.history.all_contents()
            if each.counted_in and self.plan.contents.get(each.id, each).paths
        ]
        for start in range(0, len(present), _FILES_AT_ONCE):
            some = present[start : start + _FILES_AT_ONCE]
            kept, wanted = self.history.pieces([each.id for each in some]), list[Wanted]()
            paths = {each.id: self.plan.contents.get(each.id, each).paths for each in some}
            records = self.history.files_at([own[0] for own in paths.values()])
            for content in some:
                record = self.plan.files.get(path := paths[content.id][0]) or records[path]
                if not record.followed:
                    wanted += self._in_file(content, paths[content.id], kept.get(content.id, ()))
            self._store(writer, wanted)
            self.reader.release({each.source.path for each in wanted} - self.plan.files.keys())

    def _in_file(
        self, content: Content, paths: Sequence[str], kept: Sequence[tuple[Pack, Piece]]
    ) -> list[Wanted]:
        """What is not kept yet of the content's ranges, from the first of its files that holds them."""
        ranges = sorted(self._staying(content), key=lambda each: each[0])
        missing = _without([(start, end.offset) for start, end in ranges], kept)
        for path in paths if missing else ():
            info, end = self.runner.context.input.stat(path), ranges[-1][1]
            file = self.reader.read([info], {path: Question([end])}).get(path) if info else None
            if file and file.end and self.reader.agrees(file.info, end):
                source = source_of(file, missing[0][0], missing[-1][1], content.id)
                return [Wanted(source, missing, missing == [(0, file.length)])]
        return []

    def _store(self, writer: PackWriter, wanted: Sequence[Wanted]) -> None:
        paths = [each.source.path for each in wanted]
        if paths:
            close_kept_input(self.runner.context.source, paths, self.runner.attempt)
        try:
            for each in self._leave_to_tasks(writer, wanted):
                self.reader.check_deadline()
                self._copy(writer, each)
        except Unreadable as error:
            if self.reader.swapped(paths, or_missing=True):
                raise InputChanged from error
            raise
        # What is kept must be what was counted.
        if self.reader.swapped(paths):
            raise InputChanged

    def _copy(self, writer: PackWriter, wanted: Wanted) -> None:
        source, storage = wanted.source, self.runner.context.input
        if self._comes_compressed(wanted):
            writer.add_file(self._piece(source), stored_range(storage, source.path, 0, source.size))
            return
        start, stop = wanted.stretches[0][0], wanted.stretches[-1][1]
        blocks: Iterator[bytes]
        if source.content is not None:
            blocks = iter([source.content[start - source.start :]])
        elif source.plain:
            blocks = stored_range(storage, source.path, start, stop)
        else:
            blocks = content_blocks(storage, source.path, source.size, start, stop)
        if not writer.add_content(self._piece(source), wanted.stretches, blocks):
            raise Unreadable(f"{source.path} changed while it was being read")

    def _comes_compressed(self, wanted: Wanted) -> bool:
        source = wanted.source
        if not wanted.is_whole:
            return False
        if source.plain and source.content is not None:
            return source.content.startswith(_PARQUET)
        with self.runner.context.input.open(source.path, 0, MAGIC_BYTES) as stream:
            first = stream.read(MAGIC_BYTES)
        return is_compressed(source.path) or starts_compressed(first) or first.startswith(_PARQUET)

    def _piece(self, source: Source) -> Piece:
        """The layout is stored for the day when the file's top has expired."""
        job = self.runner.context.job_kind
        return Piece(
            source.origin, source.path, source.start, source.length, job, source.layout, source.splittable
        )

    def _leave_to_tasks(self, writer: PackWriter, wanted: Sequence[Wanted]) -> Sequence[Wanted]:
        """Have the cluster keep the large files, if they are worth a job. Returns the others."""
        context = self.runner.context
        if (least := context.in_cluster_above) is None:
            return wanted
        here, work = [], list[tuple[Piece, int]]()
        for each in wanted:
            source, piece = each.source, self._piece(each.source)
            if source.stored_span <= gaps.SMALLEST or not context.engine.reaches(context.input, source.path):
                here.append(each)
            elif self._comes_compressed(each):
                work.append((replace(piece, codec=Codec.FILE), source.size))
            elif source.plain:
                cuts = _cut(each.stretches, 4 * retention.PACK_BYTES)
                work += [
                    (replace(piece, start=a, stop=b, codec=Codec.ZLIB, opens=a == piece.start), b - a)
                    for a, b in cuts
                ]
            else:
                here.append(each)
        if sum(size for _, size in work) <= least:
            return wanted
        calls = [
            Call(
                "floodmark_tasks.keep:pack",
                {"start": piece.start, "as_it_came": piece.codec is Codec.FILE},
                [Part(cast(Storage, context.input), piece.name, size=size)],
            )
            for piece, size in work
        ]
        answers = context.engine.call(CallsJob(calls), self.runner.nodes.new_work()).answers
        for (piece, _), answer in zip(work, answers, strict=True):
            writer.add_part(answer.files[PACK], list(_pieces_in(answer.files[PACK], piece, answer.value)))
        return here

    def _unwanted(self, kept: Mapping[str, list[tuple[Pack, Piece]]]) -> list[tuple[Pack, Piece]]:
        """The pieces that no range needs after this batch."""
        needed = defaultdict(list)
        for each in self.plan.counts if kept else ():
            needed[each.content].append((each.source.start, each.source.length))
        for key, content in self.history.contents(kept).items():
            needed[key] += [(start, end.offset) for start, end in self._staying(content)]
        joined = {key: _joined(stretches) for key, stretches in needed.items()}
        return [
            (pack, piece)
            for key, pieces in kept.items()
            for pack, piece in pieces
            if not any(start < piece.stop and piece.start < stop for start, stop in joined[key])
        ]

    def _rewrite(self, writer: PackWriter, unwanted: Sequence[tuple[Pack, Piece]]) -> None:
        """The old files are deleted as soon as the batch is committed."""
        dropped, output = {(pack.id, piece.offset) for pack, piece in unwanted}, self.runner.attempt.output
        asked = self.history.packs_named({key for keys in self.request.repack for key in keys})
        groups = [[asked[key] for key in keys if key in asked] for keys in self.request.repack]
        groups += ([pack] for pack in {pack.id: pack for pack, _ in unwanted}.values())
        for group in groups:
            packs = [pack for pack in group if pack.id not in self.old]
            self.old |= {pack.id: pack for pack in packs}
            pieces: list[Kept] = [
                (pack.path, piece)
                for pack in packs
                for piece in pack.pieces
                if (pack.id, piece.offset) not in dropped
            ]
            if sound := [each for each in pieces if is_sound(output, each)]:
                close_kept_input(self.runner.context.source, (), self.runner.attempt)
                writer.rewrite(packs[-1], sound)
            if len(sound) < len(pieces):
                self._is_complete = False
                self.runner.warnings.append(
                    "some kept input was damaged. The next run keeps again what is still in the input"
                )


def _pieces_in(pack: Part, like: Piece, frames: Iterable[Sequence[int]]) -> Iterator[Piece]:
    assert pack.checksum
    if like.codec is Codec.FILE:
        yield replace(like, size=pack.checksum.size, crc32=pack.checksum.crc32)
    start, offset = like.start, 0
    for length, size, crc32 in frames:
        frame = replace(like, start=start, stop=start + length, opens=like.opens and not offset)
        yield replace(frame, offset=offset, size=size, crc32=crc32)
        start, offset = start + length, offset + size


def _cut(stretches: Iterable[Stretch], most: int) -> list[Stretch]:
    return [(at, min(at + most, stop)) for start, stop in stretches for at in range(start, stop, most)]


def _joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    """In order, and with those that only a line break parts as one."""
    found: list[Stretch] = []
    for start, stop in sorted(stretches):
        if found and start <= found[-1][1] + LINE_BREAK:
            found[-1] = found[-1][0], max(stop, found[-1][1])
        else:
            found.append((start, stop))
    return found


def _without(stretches: Iterable[Stretch], kept: Iterable[tuple[Pack, Piece]]) -> list[Stretch]:
    """The parts of the stretches that are not kept yet."""
    covered, missing = _joined((piece.start, piece.stop) for _, piece in kept), []
    for start, stop in stretches:
        for first, last in covered:
            if first < stop and start < last:
                missing += [(start, first)] if start < first else []
                start = last
        missing += [(start, stop)] if start < stop else []
    return missing
