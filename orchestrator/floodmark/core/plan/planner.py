"""From a listing and the ledger's rows to a decision, with its reason, for each file.

It reads files only through the Reader that it is given, and writes nothing.
"""

from floodmark.core.plan import reasons
from floodmark.core.plan.decisions import (
    RETIRED,
    Action,
    Decision,
    Plan,
    Reader,
    Situation,
    Wait,
    count,
    is_vacant,
)
from floodmark.core.plan.draft import Draft
from floodmark.core.plan.following import follow, locate
from floodmark.core.plan.inspection import Cuts, Inspection
from floodmark.core.plan.withdrawing import withdraw
from floodmark.errors import FloodmarkError
from floodmark.records import Group, Row, Share, State
from floodmark.storage.base import FileInfo


def plan(situation: Situation, reader: Reader) -> Plan:
    return _Planner(situation, reader).plan()


class _Planner:
    def __init__(self, situation: Situation, reader: Reader) -> None:
        self._situation = situation
        self._request = situation.request
        self._reader = reader
        self._draft = Draft(situation)
        self._wishes: dict[str, Decision] = {}
        """Decisions that stand only if the path's share can be withdrawn."""

    def plan(self) -> Plan:
        listing, rows, draft = self._situation.listing, self._situation.rows, self._draft
        changed = [info for path, info in listing.items() if self._is_due(info, rows.get(path))]
        absent = [row for path, row in rows.items() if not row.gone and path not in listing]
        waiting = self._reader.waiting([info for info in changed if not self._is_named(info.path)])
        if len(waiting) == len(changed) and not absent and self._request.plain:
            return Plan(waiting=waiting)

        found = locate(self._situation, changed, absent, waiting, self._reader)
        new = {info.path: info for info in changed if is_vacant(rows.get(info.path))}
        fresh = {
            path: info for path, info in new.items() if path not in found.origins and path not in waiting
        }
        if found.unclear:
            if self._request.redo or self._request.forget:
                raise FloodmarkError(
                    f"Nothing was changed: {Wait.UNCLEAR}. Try again when they have settled."
                )
            postponed = {info.path: Wait.UNCLEAR for info in changed if info.path not in fresh}
            return Plan(fresh=list(fresh.values()), waiting=postponed | waiting)
        fresh = {path: info for path, info in fresh.items() if not self._is_named(path)}
        follow(draft, self._situation, found.origins, absent)
        renamed = {row.path: path for path, row in found.origins.items() if row.path not in listing}
        self._request = self._request.after(renamed)

        # A held file whose old version has turned up elsewhere is due as well.
        due = {info.path for info in changed} | (draft.decisions.keys() & listing.keys())
        self._decide_all([listing[path] for path in sorted(due - fresh.keys() - waiting.keys())])
        asked = self._take_request()
        withdraws = withdraw(draft, self._situation, self._wishes, asked, self._reader)
        return Plan(
            changes=list(draft.decisions.values()),
            withdraws=withdraws,
            fresh=list(fresh.values()),
            waiting=waiting,
            lets_go=found.lost,
        )

    def _is_named(self, path: str) -> bool:
        return self._request.redo.names(path) or self._request.forget.names(path)

    def _is_due(self, info: FileInfo, row: Row | None) -> bool:
        if row is None or row.gone or row.seen != info or row.state in self._situation.retry:
            return True
        return not self._request.plain and (self._is_named(info.path) or self._is_retried(row))

    def _is_retried(self, row: Row) -> bool:
        """A file that has no group gets another try when its batch is redone."""
        uncounted = row.group is None and row.state in (State.QUARANTINED, State.COUNTED)
        return uncounted and self._request.redo.covers(row)

    def _decide_all(self, infos: list[FileInfo]) -> None:
        draft = self._draft
        unread = []
        for info in infos:
            row = draft.rows.get(info.path)
            if row and row.state is State.ADOPTED and _same_file(info, row) and not self._is_named(info.path):
                self._keep(row, info, State.ADOPTED)
            else:
                unread.append(info)
        shares = [row.share for info in unread if (row := draft.rows.get(info.path)) and row.share]
        for file in self._reader.read(unread, Cuts(share.content for share in shares)).values():
            self._decide(file, draft.rows.get(file.info.path))

    def _decide(self, file: Inspection, row: Row | None) -> None:
        path = file.info.path
        named, forget = self._request.redo.names(path), self._request.forget
        if forget.names(path) or (row and row.group and forget.covers(row)):
            self._forget(file, row)
        elif row is None:
            self._draft.add(count(file, self._draft.batch))
        elif row.share and row.group:
            self._decide_counted(file, row, row.share)
        elif row.state in (State.ADOPTED, State.HELD) and not named and self._situation.on_change == "hold":
            self._hold(row, file.info, reasons.changed_since_adoption(path))
        elif row.state is State.FORGOTTEN and not named and _unchanged(file, row):
            self._keep(row, file.info, State.FORGOTTEN)
        else:
            decision = count(file, self._draft.batch)
            repeated = decision.row.state is row.state and decision.source is None and _unchanged(file, row)
            if repeated and decision.row.reason == row.reason and not named:
                self._keep(row, file.info, row.state)
            else:
                self._draft.add(decision)

    def _decide_counted(self, file: Inspection, row: Row, share: Share) -> None:
        path, batch = row.path, self._draft.batch
        named = self._request.redo.names(path)
        on_change = self._situation.on_change
        if named:
            on_change = "add" if self._request.keep_old else "replace"

        grew = file.extends(share.content)
        if file.equals(share.content):
            self._keep(row, file.info, State.COUNTED)
        elif file.verdict.fault:
            self._hold(row, file.info, reasons.unsound(path, file.verdict.fault))
        elif grew or on_change == "replace":
            cause = "it grew" if grew else "it was corrected"
            self._wishes[path] = count(file, batch, cause, again=True, apart=grew or row.apart)
        elif on_change == "add":
            self._draft.retire(row, state=State.COUNTED, reason="new data took its name")
            self._draft.add(count(file, batch, "it is new data under an old name", apart=row.apart))
        else:
            self._hold(row, file.info, reasons.overwritten(path))

    def _keep(self, row: Row, info: FileInfo, state: State) -> None:
        if (row.seen, row.state, row.gone) != (info, state, False):
            earlier = self._draft.decisions.get(row.path)
            reason = row.reason if row.state is state else ""
            action = earlier.action if earlier else Action.KEEP
            self._draft.amend(action, row, state=state, seen=info, gone=False, reason=reason)

    def _hold(self, row: Row, info: FileInfo, reason: str) -> None:
        news = row.state is not State.HELD or row.reason != reason or not _same_file(info, row)
        if news or self._request.redo.names(row.path):
            self._draft.amend(Action.HOLD, row, state=State.HELD, seen=info, gone=False, reason=reason)
        else:
            self._keep(row, info, State.HELD)

    def _forget(self, file: Inspection, row: Row | None) -> None:
        path, share = file.info.path, Share(file.content, None) if file.content else None
        decision = Decision(Action.FORGET, Row(path, self._draft.batch, State.FORGOTTEN, file.info, share))
        if row and row.group:
            self._wishes[path] = decision
        else:
            self._draft.add(decision)

    def _take_request(self) -> set[Group]:
        """The groups that an operator wants withdrawn."""
        redo, forget = self._request.redo, self._request.forget
        asked = set()
        for path, row in self._draft.rows.items() if redo or forget else ():
            if not (row.share and row.group):
                continue
            if forget.names(path) or forget.covers(row):
                asked.add(row.group)
                share = Share(row.share.content, None)
                forgotten = Row(path, self._draft.batch, State.FORGOTTEN, row.seen, share, gone=row.gone)
                self._wishes.setdefault(path, Decision(Action.FORGET, forgotten))
            elif redo.covers(row) or (redo.names(path) and self._has_sound_version(row)):
                asked.add(row.group)
        return asked

    def _has_sound_version(self, row: Row) -> bool:
        return RETIRED not in row.path and (row.state is not State.HELD or row.path in self._wishes)


def _same_file(info: FileInfo, row: Row) -> bool:
    return (info.size, info.mtime_ms) == (row.seen.size, row.seen.mtime_ms)


def _unchanged(file: Inspection, row: Row) -> bool:
    return file.equals(row.share.content) if row.share else _same_file(file.info, row)
