"""Record what an engine said while it made a batch's result files: its counters and its new bad lines."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress

from msgspec.structs import replace

from floodmark.common.errors import Unreadable
from floodmark.engines.base import Outcome
from floodmark.ledger.history import History
from floodmark.log.records import GroupRecord
from floodmark.log.rejected_lines import UNTRACED, rejected_in, rejected_line
from floodmark.run.batch.groups import GroupRunner


def with_outcome(
    record: GroupRecord,
    outcome: Outcome,
    runner: GroupRunner,
    history: History,
    replaced: Collection[GroupRecord],
) -> GroupRecord:
    """`final` sees old lines again in every batch, so only those that it newly rejects are reported."""
    counters = {group: Counter(each) for group, each in record.counters.items()}
    for group, each in outcome.counters.items():
        counters.setdefault(group, Counter()).update(each)
    new, earlier = Counter[str](), None
    with runner.rejected.open("ab") as rejected:
        for reject in outcome.rejects:
            if earlier is None:
                earlier = Counter(_reported(history, replaced))
            if earlier[line := (reject.reason.encode(), reject.line)] > 0:
                earlier[line] -= 1
            else:
                new[reject.reason] += 1
                rejected.write(rejected_line("", reject.reason, reject.line))
    if new:
        group = runner.context.job.results.rejects_counter
        counters.setdefault(group, Counter()).update(dict(runner.by_reason(new)))
    return replace(
        record,
        counters={group: dict(each) for group, each in counters.items()},
        applications=[*record.applications, *outcome.applications],
        untraced=runner.by_reason(Counter(dict(record.untraced)) + new),
    )


def _reported(history: History, replaced: Collection[GroupRecord]) -> Iterator[tuple[bytes, ...]]:
    """The reason and text of each line of no file that the batches of the remaining groups have rejected."""
    gone = {record.group for record in replaced}
    for batch in {
        each.group.batch for each in history.all_outputs() if each.untraced and each.group not in gone
    }:
        with suppress(Unreadable):
            rows = rejected_in(history.files, history.bad_lines_file(batch))
            yield from (tuple(rest) for path, *rest in rows if path == UNTRACED)
