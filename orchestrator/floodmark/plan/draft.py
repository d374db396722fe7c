"""The records of a plan that is being made, laid over those in force."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count

from msgspec.structs import replace

from floodmark.engines.base import Source
from floodmark.log.records import Content, FileRecord, Group, GroupRecord, Point, State
from floodmark.plan.decisions import Action, Count, Lane, Past, Plan, Situation
from floodmark.sources.digests import Mark
from floodmark.sources.headings import Headings
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import Wait
from floodmark.storage.base import FileInfo

_MOST_NAMES = 16


def source_of(file: Inspection, start: int, stop: int, origin: str = "") -> Source:
    size = stop if file.plain else file.info.size
    kept = None if file.kept is None else file.kept[start:stop]
    layout, splittable = file.verdict.layout, file.verdict.splittable
    return Source(
        file.path,
        size,
        stop,
        layout,
        splittable,
        kept,
        start,
        file.plain,
        file.gap,
        origin,
        file.kept_as,
        file.frames,
    )


def as_read(source: Source, content: Content) -> Source:
    """A task that has no layout and the whole of a file follows each header in it."""
    whole = content.changes_layout and not source.start
    return dataclasses.replace(source, layout="", splittable=False) if whole else source


class Draft:
    def __init__(self, situation: Situation, past: Past) -> None:
        self.batch = situation.batch
        self.past = past
        self._watermark_ms = situation.watermark_ms
        self._followed = situation.followed
        self.files: dict[str, FileRecord] = {}
        self.contents: dict[str, Content] = {}
        self.actions: dict[str, Action] = {}
        self.counts: list[Count] = []
        self.waiting: dict[str, Wait] = dict(situation.waiting)
        self.half_lines: list[tuple[str, str, bytes]] = []
        self.warnings: list[str] = []
        self.notes: dict[str, str] = {}
        """By path, what to add to a file's reason."""
        self._files: dict[str, FileRecord | None] = {}
        self._contents: dict[str, Content] = {}
        self._serial = count()

    def fetch_files(self, paths: Iterable[str]) -> None:
        """Look up many records and their contents at once, which spares a request for each."""
        wanted = {path for path in paths if path not in self._files}
        found = self.past.files_at(wanted)
        self._files.update((path, found.get(path)) for path in wanted)
        self.fetch_contents([record.content for record in found.values() if record.content])

    def fetch_contents(self, ids: Collection[str]) -> None:
        self._contents |= self.past.contents({each for each in ids if each not in self._contents})

    def recorded_file(self, path: str) -> FileRecord | None:
        if path not in self._files:
            self.fetch_files([path])
        return self._files[path]

    def recorded(self, key: str) -> Content:
        if key not in self._contents:
            self.fetch_contents([key])
        return self._contents[key]

    def file(self, path: str) -> FileRecord | None:
        return self.files.get(path) or self.recorded_file(path)

    def content(self, key: str) -> Content:
        return self.contents.get(key) or self.recorded(key)

    def new_id(self) -> str:
        return f"{self.batch}.{next(self._serial)}"

    def amend(self, key: str, **changes: object) -> Content:
        before = self.content(key)
        if (after := replace(before, **changes)) != before:
            self.contents[key] = after = replace(after, batch=self.batch)
        return after

    def set_paths(self, key: str, paths: Iterable[str]) -> Content:
        """The names that the content no longer has are remembered: the first two, and the latest."""
        content, now = self.content(key), tuple(dict.fromkeys(paths))
        names = [name for name in (*content.names, *reversed(content.paths)) if name not in now]
        del names[2 : 2 - _MOST_NAMES]
        return self.amend(key, paths=now, names=tuple(names))

    def put(self, record: FileRecord, action: Action | None) -> None:
        before = self.recorded_file(record.path)
        if record.path in self._followed or (before and before.followed and before.seen == record.seen):
            record = replace(record, followed=True)
        elif before:
            former = before.former if before.content in ("", record.content) else before.content
            record = replace(record, former=former, followed=False)
        self.files[record.path] = record
        if action:
            self.actions[record.path] = action

    def identify(self, key: str, file: Inspection, end: Mark | None) -> None:
        """Record that the content is the file's bytes up to a mark."""
        content = self.content(key)
        if end is None or end.point == content.end:
            return
        if file.path in self._followed:
            # With no keys, no other file is ever compared with it.
            self.amend(key, end=end.point)
            return
        points = {
            point.offset: point for point in (*content.points, *file.points) if point.offset <= end.offset
        }
        kept = content.keys if content.end and content.end.flat else ()
        self.amend(
            key,
            end=end.point,
            points=tuple(points[offset] for offset in sorted(points)),
            keys=tuple(dict.fromkeys([*kept, file.key_up_to(end.point)])) if end.offset else (),
        )

    def retire(self, key: str) -> None:
        """For a content that has no range left. A file that holds it again is new."""
        self.set_paths(key, ())
        self.amend(key, state=State.REPLACED, hold=None, duplicate=None, replaces=(), keys=(), points=())

    def supersede(self, key: str) -> None:
        """For a content that a correction has replaced. A file that still holds it stays left out."""
        if self.content(key).paths:
            self.amend(key, state=State.DISMISSED, hold=None, duplicate=None, replaces=())
        else:
            self.retire(key)

    def put_without_content(
        self, info: FileInfo, state: State, action: Action | None, reason: str, *, gone: bool = False
    ) -> None:
        self.put(FileRecord(self.batch, info, state=state, reason=reason, gone=gone), action)

    def note_headings(self, file: Inspection) -> None:
        """For a file that holds no rows, and so never reaches the job."""
        found, record = Headings(file.verdict.passed_over).listed(), self.files.get(file.path)
        if record and record.passed_over != found:
            self.files[file.path] = replace(record, passed_over=found)

    def tell(self, path: str, action: Action, reason: str | None = None) -> None:
        """Say what happens to a file that has a record."""
        record = self.file(path)
        assert record
        self.put(
            replace(record, batch=self.batch, reason=record.reason if reason is None else reason), action
        )

    def count(self, key: str, file: Inspection, start: int, end: Point, lines: int) -> None:
        if file.verdict.changes_layout:
            self.amend(key, changes_layout=True)
        content = self.content(key)
        source = as_read(source_of(file, start, end.offset, key), content)
        is_old = file.info.mtime_ms < self._watermark_ms and not file.kept_as
        late = is_old and self.recorded_file(file.path) is None and not start
        lane = self._lane(content, file)
        self.counts.append(Count(key, source, end, lines, content.apart, late, lane))

    def _lane(self, content: Content, file: Inspection) -> Lane:
        if file.path not in self._followed:
            return Lane.DUPLICATE if content.duplicate else Lane.PLAIN
        before = self.recorded_file(file.path)
        return Lane.REPLACED if before and before.content not in ("", content.id) else Lane.FOLLOWED

    def finish(
        self, withdraws: Sequence[GroupRecord], trims: Mapping[Group, Collection[int]], *, lets_go: bool
    ) -> Plan:
        for each in self.counts:
            if self.content(each.content).counted_in != self.batch:
                self.amend(each.content, counted_in=self.batch)
        for path, note in self.notes.items():
            record = self.file(path)
            assert record
            self.tell(
                path, self.actions.get(path, Action.KEEP), "; ".join(filter(None, [record.reason, note]))
            )
        contents = [self._contents[key] for key in self.contents.keys() & self._contents.keys()]
        files = filter(None, map(self.recorded_file, self.files))
        return Plan(
            counted=_counted(self.files.values(), self.contents.values()) - _counted(files, contents),
            held=_held(self.contents.values()) - _held(contents),
            files=self.files,
            contents=self.contents,
            actions=self.actions,
            counts=self.counts,
            withdraws=withdraws,
            trims=trims,
            waiting=self.waiting,
            half_lines=self.half_lines,
            warnings=self.warnings,
            lets_go=lets_go,
        )


def _counted(files: Iterable[FileRecord], contents: Iterable[Content]) -> int:
    """A file that holds no rows counts without a content."""
    return sum(each.state is State.COUNTED for each in files) + sum(
        bool(each.counted_in) for each in contents
    )


def _held(contents: Iterable[Content]) -> int:
    return sum(bool(each.hold) for each in contents)
