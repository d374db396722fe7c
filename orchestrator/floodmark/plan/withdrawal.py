"""Take ranges out of the results.

A group that keeps a partial for each range loses just those. Any other group is withdrawn whole, and its
other ranges go through the job again, so that they stay counted. Such a range is read from its file, or
else from what was kept.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from floodmark.common.errors import FloodmarkError
from floodmark.common.remedies import Remedy
from floodmark.log.records import Content, Group, GroupRecord, Range, State
from floodmark.plan.decisions import Action, Reader, Situation
from floodmark.plan.draft import Draft
from floodmark.plan.reasons import cannot_redo, rows_of
from floodmark.sources import names
from floodmark.sources.inspection import Inspection
from floodmark.sources.kept import LINE_BREAK
from floodmark.sources.reader import Question
from floodmark.storage.base import FileInfo

Counted = tuple[GroupRecord, Range]
_Key = tuple[Group, int]


@dataclass(frozen=True, eq=False)
class _Request:
    ranges: Sequence[Counted]
    grant: Callable[[], object]
    refuse: Callable[[str], object] | None


class Withdrawal:
    def __init__(self, situation: Situation, draft: Draft, reader: Reader) -> None:
        self._situation = situation
        self._draft = draft
        self._reader = reader
        self._requests: list[_Request] = []
        self._asked: list[Counted] = []
        self._holders: dict[str, Inspection] = {}
        self._kept: dict[str, Inspection] = {}
        """Only for the contents whose files cannot give all that is needed."""
        self._ends: dict[str, int] = {}
        self.withdraws: list[GroupRecord] = []
        self.trims: dict[Group, set[int]] = {}

    def ranges_of(self, *keys: str) -> list[Counted]:
        return [each for key in keys for each in self._draft.past.ranges_of(self._draft.content(key))]

    def ask(
        self,
        ranges: Sequence[Counted],
        grant: Callable[[], object],
        refuse: Callable[[str], object] | None = None,
    ) -> None:
        """Call `grant` if the ranges can be withdrawn. Without `refuse`, an obstacle stops the command."""
        self._requests.append(_Request(ranges, grant, refuse))

    def redo(self, ranges: Iterable[Counted]) -> None:
        self._asked += ranges

    def settle(self) -> None:
        while True:
            dropped = {_key(each): each for request in self._requests for each in request.ranges}
            again = self._to_redo(dropped)
            obstacles = self._obstacles(again)
            refused = [
                (request, cause) for request in self._requests if (cause := _refusal(request, obstacles))
            ]
            if not refused:
                break
            for request, cause in refused:
                assert request.refuse
                self._requests.remove(request)
                request.refuse(cause)
        sound: dict[str, list[Counted]] = {each.content: [] for _, each in again.values()}
        lost = Counter[str]()
        for group, each in again.values():
            rest = self._kept_rest(each) if self._obstacle(each) else each
            if rest:
                sound[each.content].append((group, rest))
            if rest is not each:
                lost[each.content] += max(0, each.lines - (rest.lines if rest else 0))
        if obstacles:
            self._give_notice(obstacles, lost)
        self._take_out(dropped | again)
        for key, ranges in sound.items():
            self._count_again(key, ranges)
        for request in self._requests:
            request.grant()

    def _give_notice(self, obstacles: dict[Group, dict[str, str]], lost: Counter[str]) -> None:
        """No rows leave the results unseen. `lost` has the number of lines by content."""
        rows = rows_of([self._draft.content(key) for key in lost], lost.total())
        if not self._situation.request.drop_missing:
            raise FloodmarkError(
                f"Nothing was changed: {cannot_redo(*min(obstacles.items()))}. "
                f"{self._other_overwrites(lost)}"
                f"Put back what was counted, or add --drop-missing to give up those rows: {rows}."
            )
        self._draft.warnings.append(f"--drop-missing takes out of the results {rows}")

    def _other_overwrites(self, lost: Iterable[str]) -> str:
        """Tables that went through the job together and were all overwritten can only be redone together."""
        draft, named = self._draft, self._situation.request.redo
        gone = {names.table_of(path) for key in lost if names.is_part(path := draft.content(key).path)}
        parts = sorted(path for each in draft.past.held() for path in each.rewritten_paths)
        chosen = {names.table_of(path): path for path in parts if named.names(path)}
        others = {table: path for path in parts if (table := names.table_of(path)) in gone - chosen.keys()}
        if not (chosen and others):
            return ""
        redo = Remedy.for_files("redo", sorted((chosen | others).values()))
        return f"If those folders were overwritten too, run {redo}. "

    def _to_redo(self, dropped: dict[_Key, Counted]) -> dict[_Key, Counted]:
        again = {_key(each): each for each in self._asked if _key(each) not in dropped}
        todo, seen = [*dropped.values(), *again.values()], set()
        while todo:
            group, _ = todo.pop()
            if group.by_range or group.group in seen:
                continue
            seen.add(group.group)
            mates = [(group, each) for each in group.ranges]
            if not self._situation.policy.ranges:
                # Such a job must get a file in one piece, though it may have got ranges before.
                self._draft.fetch_contents([each.content for each in group.ranges])
                mates = self.ranges_of(*{each.content for each in group.ranges})
            new = {
                _key(each): each for each in mates if _key(each) not in dropped and _key(each) not in again
            }
            again |= new
            todo += new.values()
        return again

    def _obstacles(self, again: dict[_Key, Counted]) -> dict[Group, dict[str, str]]:
        draft = self._draft
        draft.fetch_contents([each.content for _, each in again.values()])
        ends = defaultdict(list)
        for _, each in again.values():
            ends[each.content].append(each.end)
        draft.fetch_files(
            path for key in ends for path in (*draft.content(key).paths, draft.content(key).path)
        )
        infos = {key: info for key in ends if (info := self._holder(draft.content(key)))}
        questions = {info.path: Question(ends[key]) for key, info in infos.items()}
        files = self._reader.read(list(infos.values()), questions)
        self._holders = {key: files[info.path] for key, info in infos.items() if info.path in files}
        if self._situation.has_kept:
            lacking = {each.content for _, each in again.values() if self._obstacle_in_file(each)}
            kept = ((key, self._reader.read_kept(own)) for key, own in draft.past.pieces(lacking).items())
            self._kept = {key: file for key, file in kept if file}
        found: dict[Group, dict[str, str]] = defaultdict(dict)
        for group, each in again.values():
            if cause := self._obstacle(each):
                found[group.group][draft.content(each.content).path] = cause
        return dict(found)

    def _holder(self, content: Content) -> FileInfo | None:
        """The content's longest file, or else whatever was put back at its last path."""
        records = [self._draft.file(path) for path in content.paths or [content.path]]
        own = [record for record in records if record and record.content == content.id]
        record = max(own, key=lambda each: each.end.offset if each.end else 0, default=None)
        if record is None:
            return None if content.paths else self._situation.listing.get(content.path)
        return self._situation.listing.get(record.path) or self._reader.unlisted(record.path)

    def _kept_file(self, counted: Range) -> Inspection | None:
        """The content's kept input, if that has the range, and all else that the job needs to read it."""
        if (file := self._kept.get(counted.content)) is None:
            return None
        alone = self._situation.policy.ranges and not file.verdict.changes_layout
        start, stop = (counted.start, counted.end.offset) if alone else (0, self._end_of(counted))
        return file if self._reader.keeps(file, start, stop) else None

    def _kept_rest(self, counted: Range) -> Range | None:
        """A redo joins a log's ranges. When the oldest of them expires, the others need not be given up."""
        file = self._kept.get(counted.content)
        found = self._reader.kept_rest(file, counted.start, counted.end.offset) if file else None
        rest = replace(counted, start=found[0], lines=found[1]) if found else None
        return rest if rest and not self._obstacle(rest) and self._source(rest) is file else None

    def _source(self, counted: Range) -> Inspection:
        """For a range that has no obstacle."""
        kept = self._kept_file(counted)
        return kept if kept and not kept.verdict.fault else self._holders[counted.content]

    def _obstacle(self, counted: Range) -> str:
        kept = self._kept_file(counted)
        if kept and not kept.verdict.fault:
            return ""
        cause = self._obstacle_in_file(counted)
        return f"would be quarantined ({kept.verdict.fault})" if kept and cause else cause

    def _obstacle_in_file(self, counted: Range) -> str:
        file, path = self._holders.get(counted.content), self._draft.content(counted.content).path
        if file is None:
            return "was overwritten" if path in self._situation.listing else "is gone"
        if file.end and not self._reader.agrees(file.info, counted.end):
            return "was overwritten"
        if not self._situation.policy.ranges and not file.plain and file.length > self._end_of(counted):
            # Such a job may be handed the stored file itself, which cannot be cut short.
            return "has grown"
        return f"would be quarantined ({file.verdict.fault})" if file.verdict.fault else ""

    def _end_of(self, counted: Range) -> int:
        """It is remembered, since the draft no longer has the ranges once they are taken out."""
        if (key := counted.content) not in self._ends:
            self._ends[key] = max(each.end.offset for _, each in self.ranges_of(key))
        return self._ends[key]

    def _take_out(self, ranges: dict[_Key, Counted]) -> None:
        slots, groups = defaultdict(set), {}
        for group, each in ranges.values():
            slots[group.group].add(each.slot)
            groups[group.group] = group
        for name, group in sorted(groups.items()):
            if len(slots[name]) == len(group.ranges):
                self.withdraws.append(group)
            else:
                self.trims[name] = slots[name]
        for key in {each.content for _, each in ranges.values()}:
            left = (each[0].group.batch for each in self.ranges_of(key) if _key(each) not in ranges)
            self._draft.amend(key, counted_in=max(left, default=0))

    def _count_again(self, key: str, ranges: list[Counted]) -> None:
        """Have the job count some of a content's ranges again. They are those that its file still holds."""
        draft = self._draft
        sound = sorted((each for _, each in ranges), key=lambda each: each.start)
        if not sound:
            self._give_up(draft.content(key), self._holders.get(key))
            return
        spans = [[sound[0]]]
        for each in sound[1:]:
            if not self._follows(each, spans[-1][-1]):
                spans.append([])
            spans[-1].append(each)
        for span in spans:
            if not (file := self._source(span[0])).verdict.blank:
                draft.count(key, file, span[0].start, span[-1].end, sum(each.lines for each in span))
            self._tell_of_redo(key, file, max(each.group.batch for each, _ in ranges))

    def _follows(self, later: Range, earlier: Range) -> bool:
        """Whether the job gets the two as one range."""
        is_near = later.start - earlier.end.offset <= LINE_BREAK or not self._situation.policy.ranges
        return is_near and self._source(later) is self._source(earlier)

    def _tell_of_redo(self, key: str, file: Inspection, batch: int) -> None:
        draft = self._draft
        if not file.kept_as:
            if draft.actions.get(file.path) not in (Action.GROW, Action.REDO, Action.HOLD):
                draft.tell(file.path, Action.REDO, f"batch {batch} was redone")
        # The path's record is left alone, since it may be another content's by now.
        elif draft.actions.get(path := draft.content(key).path) in (None, Action.GONE, Action.KEEP):
            draft.actions[path] = Action.REDO

    def _give_up(self, content: Content, file: Inspection | None) -> None:
        """Record that a content's rows leave the results because they cannot be counted again.

        With no range left, a file that holds the content again is new.
        """
        draft, record = self._draft, self._draft.file(content.path)
        own = record if record and record.content == content.id else None
        if content.counted_in or not own:
            draft.actions.setdefault(content.path, Action.FORGET)
        elif file and file.verdict.fault:
            draft.put_without_content(own.seen, State.QUARANTINED, Action.QUARANTINE, file.verdict.fault)
        else:
            reason = "it was gone when its batch was redone"
            draft.put_without_content(own.seen, State.FORGOTTEN, Action.FORGET, reason, gone=True)
        if not content.counted_in:
            draft.retire(content.id)


def _key(counted: Counted) -> _Key:
    return counted[0].group, counted[1].slot


def _refusal(request: _Request, obstacles: dict[Group, dict[str, str]]) -> str:
    stuck = (group.group for group, _ in request.ranges if request.refuse and group.group in obstacles)
    return next((cannot_redo(group, obstacles[group]) for group in stuck), "")
