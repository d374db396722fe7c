"""Take groups out of the results. Their other files go through the job again, so that they stay counted."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from floodmark.core.plan.decisions import RETIRED, Action, Decision, Reader, Situation, count
from floodmark.core.plan.draft import Draft
from floodmark.core.plan.inspection import Cuts, Inspection
from floodmark.core.plan.reasons import blocked, refusal
from floodmark.errors import FloodmarkError
from floodmark.records import Group, Row, State
from floodmark.storage.base import FileInfo


def withdraw(
    draft: Draft,
    situation: Situation,
    wishes: Mapping[str, Decision],
    asked: Collection[Group],
    reader: Reader,
) -> set[Group]:
    """Grant the wishes, each of which replaces a path's share, and redo the groups that were asked for.

    Where a group has a file that cannot be processed again, the wishes become holds; an operator is refused.
    """
    groups = {group for path in wishes if (group := draft.rows[path].group)} | set(asked)
    members: defaultdict[Group, list[Row]] = defaultdict(list)
    for row in draft.rows.values() if groups else ():
        if row.group and row.group in groups:
            members[row.group].append(row)

    for group, rows in sorted(members.items()):
        mates = [row for row in rows if row.path not in wishes]
        found = {row.path: info for row in mates if (info := _find(row.path, situation, reader))}
        files: dict[str, Inspection] = {}
        if len(found) == len(mates) or situation.request.drop_missing:
            files = reader.read(list(found.values()), Cuts(row.share.content for row in mates if row.share))
        else:
            mates = [row for row in mates if row.path not in found]
        obstacles = {row.path: cause for row in mates if (cause := _obstacle(row, files.get(row.path)))}
        if obstacles and group not in asked:
            groups.remove(group)
            for row in rows:
                if wish := wishes.get(row.path):
                    reason = blocked(row.path, wish.row.reason, group, obstacles)
                    draft.amend(
                        Action.HOLD, row, state=State.HELD, seen=wish.row.seen, gone=False, reason=reason
                    )
        elif obstacles and not situation.request.drop_missing:
            raise FloodmarkError(refusal(group, obstacles))
        else:
            for row in rows:
                draft.add(wishes.get(row.path) or _again(row, files.get(row.path), draft))
    return groups


def _find(path: str, situation: Situation, reader: Reader) -> FileInfo | None:
    return None if RETIRED in path else situation.listing.get(path) or reader.unlisted(path)


def _obstacle(row: Row, file: Inspection | None) -> str:
    assert row.share
    if file is None:
        return "is gone"
    if file.content and not file.holds(row.share.content):
        return "was overwritten"
    return f"would be quarantined ({file.verdict.fault})" if file.verdict.fault else ""


def _again(row: Row, file: Inspection | None, draft: Draft) -> Decision:
    assert row.share
    if file is None:
        reason = "it was gone when its batch was redone"
        dropped = Row(row.path, draft.batch, State.FORGOTTEN, row.seen, reason=reason, gone=True)
        return Decision(Action.FORGET, dropped)
    apart = row.apart or file.extends(row.share.content)
    decision = count(
        file, draft.batch, f"batch {row.group and row.group.batch} was redone", again=True, apart=apart
    )
    return replace(decision, row=replace(decision.row, gone=row.gone))
