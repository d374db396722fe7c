"""From a listing and what is on record to one batch: a decision, with its reason, for each file.

Planning reads files only through the Reader that it is given, and writes nothing. It finds out which file is
which (`rules.py`), records who holds what (`paths.py`), and then decides what each content adds
(`counting.py`, `requests.py`) and what must leave the results for that (`withdrawal.py`). The results
of upstream pipelines need no rules, since their names tell what they hold (`followed.py`).
"""

import dataclasses

from msgspec.structs import replace

from floodmark.common.errors import FloodmarkError
from floodmark.log.records import FileRecord, State
from floodmark.plan.arrivals import count_arrivals
from floodmark.plan.counting import Counting
from floodmark.plan.decisions import Action, Past, Plan, Reader, Request, Situation
from floodmark.plan.draft import Draft
from floodmark.plan.followed import Followed
from floodmark.plan.parts import Parts
from floodmark.plan.paths import Paths
from floodmark.plan.reasons import NO_ROWS
from floodmark.plan.requests import Requests, adopt
from floodmark.plan.rules import Rules
from floodmark.plan.survey import Survey
from floodmark.plan.withdrawal import Withdrawal
from floodmark.sources import names
from floodmark.sources.inspection import Inspection
from floodmark.sources.reader import Wait


def plan(situation: Situation, past: Past, reader: Reader) -> Plan:
    if situation.is_idle:
        return Plan(waiting=situation.waiting)
    planner = _Planner(situation, past, reader)
    return planner.postpone() if planner.is_unclear() else planner.plan()


class _Planner:
    def __init__(self, situation: Situation, past: Past, reader: Reader) -> None:
        self._situation = situation
        self._past = past
        self._reader = reader
        self._draft = Draft(situation, past)
        self._survey = Survey(situation, self._draft, reader)
        self._parts = Parts(self._survey)
        Rules(self._survey, self._parts).apply()
        self._lost = [each.path for each in self._survey.lost()]

    def is_unclear(self) -> bool:
        """Whether content that was found nowhere may be in a file that cannot be read yet."""
        survey = self._survey
        for path, cause in self._situation.waiting.items() if self._lost else ():
            if cause is Wait.OPEN and path not in survey.placed:
                if any(
                    names.rotation_of(path, old) or names.are_packed_and_unpacked(path, old)
                    for old in self._lost
                ):
                    return True
            # A failed job can leave a broken file that waits for its marker for ever.
            elif cause is not Wait.UNMARKED and path in survey.files and survey.files[path].end is None:
                return True
        return False

    def postpone(self) -> Plan:
        """Only the files that have nothing to do with any other can be decided about."""
        situation, survey = self._situation, self._survey
        if situation.request.selects:
            raise FloodmarkError(f"Nothing was changed: {Wait.UNCLEAR}. Try again when they have settled.")
        known = {path for path, track in survey.placed.items() if track.content or track.doubt}
        known |= {path for path in survey.due if survey.bound(path)}
        waiting = dict.fromkeys(known, Wait.UNCLEAR) | dict(situation.waiting)
        due = [info for info in situation.due if info.path not in waiting]
        alone = dataclasses.replace(situation, due=due, later=(), absent=(), left=(), waiting=waiting)
        return dataclasses.replace(plan(alone, self._past, self._reader), postponed=True)

    def plan(self) -> Plan:
        situation, draft, survey = self._situation, self._draft, self._survey
        paths = Paths(survey)
        tracks = paths.record(count_arrivals(survey))
        request = situation.request.after(paths.renamed)
        withdrawal = Withdrawal(situation, draft, self._reader)
        counting = Counting(situation, draft, self._reader, withdrawal)
        followed = Followed(situation, draft, self._reader, counting, withdrawal)
        followed.record()

        ready = {
            track.id: [file for file in track.files if file.path not in situation.waiting] for track in tracks
        }
        leads = {key: max(files, key=lambda file: file.length) for key, files in ready.items() if files}
        requests = Requests(request, situation.policy, survey.tracks, draft, counting, withdrawal)
        taken = requests.take(leads | followed.leads)
        followed.count(taken)
        for track in tracks:
            if track.id in leads and track.id not in taken:
                counting.decide(track, leads[track.id])
        for file in (*paths.without_content, *followed.without_content):
            self._decide_without_content(file, request)
            draft.note_headings(file)
        withdrawal.settle()
        paths.note_copies()
        self._parts.end_overwritten_holds()
        self._parts.hold_compactions()
        if (until := request.adopt_until_ms) is not None:
            new = (
                info
                for info in situation.later
                if info.path not in draft.files and info.path not in draft.waiting
            )
            adopt([info for info in new if info.mtime_ms <= until], draft, self._reader)
        return draft.finish(withdrawal.withdraws, withdrawal.trims, lets_go=bool(self._lost))

    def _decide_without_content(self, file: Inspection, request: Request) -> None:
        draft, info, before = self._draft, file.info, self._draft.recorded_file(file.path)
        if request.forget.names(file.path):
            state, action, reason = State.FORGOTTEN, Action.FORGET, ""
        elif request.dismiss.names(file.path) and file.verdict.fault:
            state, action, reason = State.DISMISSED, Action.DISMISS, file.verdict.fault
        elif file.verdict.fault:
            state, action, reason = State.QUARANTINED, Action.QUARANTINE, file.verdict.fault
        else:
            state, action, reason = State.COUNTED, Action.COUNT, NO_ROWS
        if before and not request.names(file.path) and _stands(before, file, state, reason):
            if (before.seen, before.gone) != (info, False):
                draft.put(replace(before, batch=draft.batch, seen=info, gone=False), Action.KEEP)
        else:
            retry = state is State.QUARANTINED and file.verdict.passing
            draft.put(FileRecord(draft.batch, info, state=state, reason=reason, retry=retry), action)


def _stands(before: FileRecord, file: Inspection, state: State, reason: str) -> bool:
    """Whether an earlier decision about a file with no content still holds."""
    unchanged = (before.seen.size, before.seen.mtime_ms) == (file.info.size, file.info.mtime_ms)
    if before.state in (State.FORGOTTEN, State.DISMISSED):
        return unchanged and not before.gone
    return (before.state, before.reason) == (state, reason) and (unchanged or state is State.COUNTED)
