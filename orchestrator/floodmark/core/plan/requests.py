"""What an operator asks for: `redo`, `forget`, `dismiss` and `adopt`."""

from collections.abc import Mapping, Sequence

from floodmark.core.plan.counting import Counting
from floodmark.core.plan.decisions import Action, Reader, Request, Selection
from floodmark.core.plan.draft import Draft
from floodmark.core.plan.withdrawal import Counted, Withdrawal
from floodmark.input.inspection import Inspection
from floodmark.records import Cause, Content, FileRecord, State
from floodmark.storage.base import FileInfo


class Requests:
    def __init__(self, request: Request, draft: Draft, counting: Counting, withdrawal: Withdrawal) -> None:
        self._request = request
        self._draft = draft
        self._counting = counting
        self._withdrawal = withdrawal

    def take(self, leads: Mapping[str, Inspection]) -> set[str]:
        """`leads` has the longest file of each content that was read. Returns the contents dealt with."""
        request, draft = self._request, self._draft
        if not request.selects:
            return set()
        by_batch = self._covered(request.forget)
        contents = {content.id: content for content in draft.past.all_contents()} | draft.contents
        taken = set()
        for key, content in contents.items():
            if content.state is State.REPLACED:
                continue
            if _names(request.forget, content) or (request.forget.everything and content.hold):
                self._forget(content, leads.get(key), self._withdrawal.ranges_of(key, *content.replaces))
            elif key in by_batch:
                self._forget(content, leads.get(key), by_batch[key])
            elif _names(request.redo, content):
                self._redo(content, leads.get(key))
            elif not (_names(request.dismiss, content) and self._dismiss(content, leads.get(key))):
                continue
            taken.add(key)
        self._withdrawal.redo(each for ranges in self._covered(request.redo).values() for each in ranges)
        return taken

    def _covered(self, selection: Selection) -> dict[str, list[Counted]]:
        found: dict[str, list[Counted]] = {}
        for group in self._draft.past.all_groups() if selection.batches or selection.everything else ():
            for each in group.ranges if selection.covers(group.group.batch) else ():
                found.setdefault(each.content, []).append((group, each))
        return found

    def _forget(self, content: Content, file: Inspection | None, ranges: Sequence[Counted]) -> None:
        def grant() -> None:
            draft = self._draft
            for key in (content.id, *content.replaces):
                if not draft.content(key).counted_in:
                    draft.amend(key, state=State.FORGOTTEN, hold=None, duplicate=None, replaces=())
            partly = draft.content(content.id).counted_in
            if file and not partly:
                draft.identify(content.id, file, file.end)
            self._tell(content, Action.FORGET, "some of its batches were forgotten" if partly else "")

        if content.state is not State.FORGOTTEN or file:
            self._withdrawal.wish(ranges, grant)

    def _redo(self, content: Content, file: Inspection | None) -> None:
        draft, key = self._draft, content.id
        old = () if self._request.keep_old else content.replaces
        draft.amend(key, duplicate=None)
        if file is None or file.length < (content.end.offset if content.end else 0):
            record = draft.file(content.path)
            if content.hold and not content.paths:
                self._dismiss(content, None)
            if record and record.content == key:
                self._withdrawal.redo(self._withdrawal.ranges_of(key))
        elif not file.verdict.fault:
            reason = "it was corrected" if old else f"batch {content.counted_in} was redone"
            self._counting.replace(key, file, reason, old, asked=True)
        elif content.counted_in or content.replaces or file.verdict.mismatch:
            draft.identify(key, file, None if content.counted_in else file.end)
            self._counting.hold(key, file, Cause.UNSOUND, file.verdict.fault, asked=True)
        else:
            draft.retire(key)
            draft.put_without_content(file.info, State.QUARANTINED, Action.QUARANTINE, file.verdict.fault)

    def _dismiss(self, content: Content, file: Inspection | None) -> bool:
        """What was held stays uncounted, and what the file gains from now on counts."""
        if not (content.hold or content.duplicate):
            return False
        draft, held = self._draft, content.state is State.HELD
        draft.amend(content.id, state=State.DISMISSED if held else content.state, hold=None, duplicate=None)
        if file and (held or content.hold):
            draft.identify(content.id, file, file.end)
        self._tell(content, Action.DISMISS, "")
        return True

    def _tell(self, content: Content, action: Action, reason: str) -> None:
        record = self._draft.file(content.path)
        if record and record.content == content.id:
            self._draft.tell(content.path, action, reason)
        else:
            self._draft.actions.setdefault(content.path, action)


def _names(selection: Selection, content: Content) -> bool:
    """A name such as `app.log.7` does not stand for all the logs that have expired under it."""
    if not (selection.paths or selection.matches):
        return False
    if content.paths:
        return any(map(selection.names, content.paths))
    return selection.names(content.path) and (
        bool(content.hold) or not (content.expired and content.path in selection.paths)
    )


def adopt(infos: Sequence[FileInfo], draft: Draft, reader: Reader) -> None:
    by_id: dict[tuple[int, int, int], str] = {}
    for info, file in zip(infos, reader.ends(infos), strict=True):
        if file and file.verdict.blank and not file.skipped:
            # Other files start in the same way, so a file without rows is no content to recognise.
            draft.put_without_content(info, State.ADOPTED, Action.ADOPT, "")
            continue
        same_file = info.file_id, info.size, info.mtime_ms
        if info.file_id and (key := by_id.get(same_file)):
            # Hard links grow together, so they must be one content.
            draft.set_paths(key, (*draft.content(key).paths, info.path))
        else:
            key = by_id[same_file] = draft.new_id()
            draft.contents[key] = Content(
                key,
                draft.batch,
                State.ADOPTED,
                paths=(info.path,),
                file_id=info.file_id,
                mtime_ms=info.mtime_ms,
            )
        if file:
            draft.identify(key, file, file.end)
        draft.put(FileRecord(draft.batch, info, key, draft.content(key).end), Action.ADOPT)
