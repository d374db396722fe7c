"""Decide about the result files of upstream pipelines.

That pipeline's batches say what each name holds, so nothing is matched by content: equal files under two
names both count, and a file that has changed in any way replaces its old version.
"""

from msgspec.structs import replace

from floodmark.common.errors import FloodmarkError
from floodmark.common.remedies import Remedy
from floodmark.log.records import Cause, Content, FileRecord, State
from floodmark.plan.counting import Counting
from floodmark.plan.decisions import Action, Reader, Situation
from floodmark.plan.draft import Draft
from floodmark.plan.reasons import NO_ROWS
from floodmark.plan.withdrawal import Counted, Withdrawal
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import InputChanged, Question
from floodmark.storage.base import FileInfo

WITHDRAWN = "it has left its pipeline's results"
REPLACED = "its pipeline replaced it"


class Followed:
    def __init__(
        self, situation: Situation, draft: Draft, reader: Reader, counting: Counting, withdrawal: Withdrawal
    ) -> None:
        self._situation = situation
        self._draft = draft
        self._reader = reader
        self._counting = counting
        self._withdrawal = withdrawal
        self._replaced: set[str] = set()
        """The paths at which a counted version gives way."""
        self.leads: dict[str, Inspection] = {}
        """By content, the file that holds it."""
        self.without_content: list[Inspection] = []

    def record(self) -> None:
        """Note what each path holds now, and withdraw what it held before. A new content is left HELD."""
        situation, draft = self._situation, self._draft
        due = [info for info in situation.due if info.path in situation.followed]
        draft.fetch_files(info.path for info in due)
        files = self._read(due)
        for file in files:
            self._place(file)
        for record in situation.withdrawn:
            if record.content:
                self._withdraw_all(draft.content(record.content))
            draft.put_without_content(record.seen, State.REPLACED, Action.WITHDRAW, WITHDRAWN, gone=True)

    def count(self, taken: set[str]) -> None:
        """`taken` are the contents that an operator's request has dealt with."""
        for key, file in self.leads.items():
            content = self._draft.content(key)
            if key in taken or not (content.hold or content.state is State.HELD):
                continue
            self._draft.identify(key, file, file.end)
            if self._situation.request.forget.everything:
                self._draft.amend(key, state=State.FORGOTTEN)
                self._draft.tell(file.path, Action.FORGET)
            elif file.verdict.fault:
                self._counting.hold(key, file, Cause.UNSOUND, file.verdict.fault)
            elif content.counted_in:
                self._counting.replace(key, file, "it was held", ())
            elif file.path in self._replaced:
                self._counting.count_whole(key, file, Action.REDO, REPLACED)
            else:
                self._counting.count_whole(key, file, Action.COUNT, "")

    def _read(self, due: list[FileInfo]) -> list[Inspection]:
        ends = {info.path: content.end for info in due if (content := self._held_at(info.path))}
        files = self._reader.read(due, {path: Question([end]) for path, end in ends.items() if end})
        if len(files) < len(due):
            raise InputChanged
        return list(files.values())

    def _held_at(self, path: str) -> Content | None:
        record = self._draft.recorded_file(path)
        return self._draft.content(record.content) if record and record.content else None

    def _place(self, file: Inspection) -> None:
        draft, before, old = self._draft, self._draft.recorded_file(file.path), self._held_at(file.path)
        if before and old and self._is_same(file, before, old):
            draft.set_paths(old.id, [file.path])
            if (before.seen, before.gone) != (file.info, False):
                draft.put(replace(before, batch=draft.batch, seen=file.info, gone=False), Action.KEEP)
            self.leads[old.id] = file
            return
        if old and self._withdraw_all(old):
            self._replaced.add(file.path)
        if (
            file.verdict.blank
            and file.path in self._replaced
            and not self._situation.request.names(file.path)
        ):
            draft.put_without_content(file.info, State.COUNTED, Action.WITHDRAW, NO_ROWS)
            return
        if file.verdict.blank or (file.verdict.fault and not file.verdict.mismatch):
            self.without_content.append(file)
            return
        key = draft.new_id()
        draft.contents[key] = Content(
            key, draft.batch, State.HELD, paths=(file.path,), mtime_ms=file.info.mtime_ms
        )
        draft.put(FileRecord(draft.batch, file.info, key, file.end_point), Action.COUNT)
        self.leads[key] = file

    def _is_same(self, file: Inspection, before: FileRecord, old: Content) -> bool:
        if old.state is State.REPLACED or (old.paths or (old.path,)) != (file.path,):
            return False
        if before.seen == file.info:
            return True
        if old.end is None:
            # Some adopted files were never read.
            return old.state is State.ADOPTED and before.seen.size == file.info.size
        # What was a plain file may have been counted in part, so it is counted again.
        return before.followed and old.end.offset == file.length and self._reader.agrees(file.info, old.end)

    def _withdraw_all(self, content: Content) -> bool:
        """With those that it had overwritten."""
        return bool(sum(map(self._withdraw, (content.id, *content.replaces))))

    def _withdraw(self, key: str) -> bool:
        """True if some of the content's rows were in the results."""
        if not key or (content := self._draft.content(key)).state is State.REPLACED:
            return False
        if content.state is State.ADOPTED:
            self._draft.warnings.append(
                f"{content.path} was adopted, and its pipeline has now withdrawn or replaced it. "
                "Take its rows out of the results of whatever processed it"
            )
        ranges = self._withdrawal.ranges_of(key)
        refuse = None if self._situation.request.drop_missing else lambda cause: _stop(content, ranges, cause)
        self._withdrawal.ask(ranges, lambda: None, refuse)
        self._draft.retire(key)
        return bool(ranges)


def _stop(content: Content, ranges: list[Counted], cause: str) -> None:
    batches = sorted({group.group.batch for group, _ in ranges})
    remedy = Remedy("redo", *(word for batch in batches for word in ("--batch", batch)), "--drop-missing")
    raise FloodmarkError(
        f"Nothing was changed: {content.path} has left the results of its pipeline, but {cause}. "
        f"Put back what was counted, or give up those rows with {remedy}."
    )
