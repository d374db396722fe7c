"""What an operator asks for: `redo`, `forget`, `dismiss` and `adopt`."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from floodmark.log.records import Cause, Content, FileRecord, State, age_of
from floodmark.plan.counting import Counting
from floodmark.plan.decisions import Action, Policy, Reader, Request, Selection
from floodmark.plan.draft import Draft
from floodmark.plan.tracks import Track
from floodmark.plan.withdrawal import Counted, Withdrawal
from floodmark.sources.inspection import Inspection
from floodmark.storage.base import FileInfo


class Requests:
    def __init__(
        self,
        request: Request,
        policy: Policy,
        tracks: Mapping[str, Track],
        draft: Draft,
        counting: Counting,
        withdrawal: Withdrawal,
    ) -> None:
        self._request = request
        self._policy = policy
        self._tracks = tracks
        self._draft = draft
        self._counting = counting
        self._withdrawal = withdrawal

    def take(self, leads: Mapping[str, Inspection]) -> set[str]:
        """`leads` has the longest file of each content that was read. Returns the contents dealt with."""
        request = self._request
        if not request.selects:
            return set()
        by_batch = self._covered(request.forget)
        contents = self._concerned(by_batch.keys() | leads.keys())
        named = [each for each in contents.values() if each.id in leads and self._redoes(each)]
        corrects, taken = self._corrections(named, leads), set()
        superseded = {key for old in set(corrects.values()) for key in old}
        for key, content in contents.items():
            if content.state is State.REPLACED:
                continue
            if _names(request.forget, content) or (request.forget.everything and content.hold):
                self._forget(content, leads.get(key), self._withdrawal.ranges_of(key, *content.replaces))
            elif key in by_batch:
                self._forget(content, leads.get(key), by_batch[key])
            elif key in superseded:
                if request.keep_old:
                    continue
            elif self._redoes(content):
                self._redo(content, leads.get(key), () if request.keep_old else corrects.get(key, ()))
            elif not (_names(request.dismiss, content) and self._dismiss(content, leads.get(key))):
                continue
            taken.add(key)
        self._withdrawal.redo(each for ranges in self._covered(request.redo).values() for each in ranges)
        return taken

    def _concerned(self, keys: Collection[str]) -> dict[str, Content]:
        """The contents with these ids, and any other that the request may name."""
        request, draft = self._request, self._draft
        naming = [
            each for each in (request.forget, request.redo, request.dismiss) if each.paths or each.matches
        ]
        found = {each.id: each for some in naming for each in draft.past.all_contents() if _names(some, each)}
        found |= {each.id: each for each in (draft.past.held() if request.forget.everything else ())}
        draft.fetch_contents([key for key in (*keys, *found) if key not in draft.contents])
        return {key: draft.content(key) for key in sorted({*found, *keys, *draft.contents}, key=age_of)}

    def _redoes(self, content: Content) -> bool:
        """Whether the request redoes the content.

        A copy of a live log corrects nothing, so only `--keep-old` counts it.
        """
        is_copy = (track := self._tracks.get(content.id)) and track.doubt is Cause.COPY
        return _names(self._request.redo, content) and (self._request.keep_old or not is_copy)

    def _corrections(
        self, named: list[Content], leads: Mapping[str, Inspection]
    ) -> dict[str, tuple[str, ...]]:
        """For each content that is redone, those that it is a correction of.

        Of several that repeat one original, as cumulative exports do, the newest corrects the others too.
        """
        found, repeating = {}, defaultdict(list)
        for content in named:
            track, duplicate = self._tracks.get(content.id), content.duplicate
            found[content.id] = (track.overwrote if track else ()) or content.replaces
            in_doubt = content.hold or (content.state is State.HELD and self._policy.on_duplicate != "count")
            if duplicate and in_doubt and not found[content.id] and not self._request.keep_old:
                repeating[self._first_of(content)].append(content.id)
        for original, keys in repeating.items():
            newest = max(keys, key=lambda key: (leads[key].info.mtime_ms, leads[key].length))
            found[newest] = (original, *(key for key in keys if key != newest))
        return found

    def _first_of(self, content: Content) -> str:
        """The counted content that a held one repeats, perhaps by way of others that are held."""
        seen: set[str] = set()
        while content.duplicate and content.id not in seen and (content.state is State.HELD or not seen):
            seen.add(content.id)
            content = self._draft.content(content.duplicate.original)
        return content.id

    def _covered(self, selection: Selection) -> dict[str, list[Counted]]:
        found: dict[str, list[Counted]] = {}
        past = self._draft.past
        of_batches = (group for batch in sorted(selection.batches) for group in past.groups_in(batch))
        for group in past.all_groups() if selection.everything else of_batches:
            for each in group.ranges:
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
            self._withdrawal.ask(ranges, grant)

    def _redo(self, content: Content, file: Inspection | None, old: tuple[str, ...]) -> None:
        draft, key = self._draft, content.id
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
        """End the content's hold or warning, if it has one.

        What was held stays uncounted, and what the file gains from now on counts.
        """
        if not (content.hold or content.duplicate):
            return False
        draft, held = self._draft, content.state is State.HELD
        draft.amend(content.id, state=State.DISMISSED if held else content.state, hold=None, duplicate=None)
        if content.hold and content.hold.cause is Cause.COMPACTED:
            draft.amend(content.id, replaces=())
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
    """Whether the selection names the content.

    A name such as `app.log.7` does not stand for all the logs that have expired under it.
    """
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
        record = FileRecord(draft.batch, info, key, draft.content(key).end, born=reader.born(info))
        draft.put(record, Action.ADOPT)
