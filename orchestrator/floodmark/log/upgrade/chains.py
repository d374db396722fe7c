"""Mend the records of a chain that format 1 began, which took an upstream's results for plain files.

It let part files go on counting after their pipeline had withdrawn them, and old versions of totals too.
The records are changed so that the next run withdraws those, as it would any result that has left.
"""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from floodmark.log.layout import PART
from floodmark.log.records import Content, FileRecord, Range, State
from floodmark.log.upgrade.state import WholeState


def mend_chains(
    state: WholeState, is_in_results: Callable[[str], bool], is_result: Callable[[str], bool]
) -> None:
    """`is_in_results` tells whether a path lies in an upstream's `results/`, `is_result` if it is there."""
    state.chains_mended = True
    ranges, leftovers = defaultdict[str, list[Range]](list), defaultdict[str, list[Content]](list)
    for group in state.groups.values():
        for each in group.ranges:
            ranges[each.content].append(each)
    for content in state.contents.values():
        if not content.paths and (content.counted_in or content.hold):
            leftovers[content.path].append(content)
    for path, record in list(state.files.items()):
        if record.followed or not (is_in_results(path) and (PART.search(path) or is_result(path))):
            continue
        own = state.contents.get(record.content)
        if older := [each for each in leftovers[path] if each is not own]:
            own = own or older.pop()
            own = replace(own, replaces=(*own.replaces, *(each.id for each in older)))
        elif own and _is_whole(own, ranges[own.id]):
            state.contents[own.id] = replace(own, duplicate=None, twin="")
            state.files[path] = replace(record, followed=True, gone=False)
            continue
        if own:
            state.contents[own.id] = own
            state.files[path] = _to_replace(record, own, is_result(path))


def _is_whole(content: Content, ranges: list[Range]) -> bool:
    """Whether all of it counts, or none of it is meant to."""
    if content.hold or content.state in (State.HELD, State.DISMISSED):
        return False
    if content.state is not State.COUNTED:
        return not ranges
    spans = [(each.start, each.end.offset) for each in ranges]
    return content.end is not None and spans == [(0, content.end.offset)]


def _to_replace(record: FileRecord, content: Content, is_there: bool) -> FileRecord:
    """A result replaces the plain file that was at its path, and a missing followed file is withdrawn."""
    return replace(record, content=content.id, state=None, followed=not is_there, gone=False)
