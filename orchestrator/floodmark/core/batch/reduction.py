"""Make a total's result files by a job's last step, which an engine runs, and report its new bad lines."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from floodmark.core.batch.groups import GroupRunner, rejected_line
from floodmark.core.checksums import checksum_of
from floodmark.core.history import History
from floodmark.core.layout import REJECTED, RESULTS, batch_folder
from floodmark.engines.base import Outcome, Part
from floodmark.errors import Unreadable
from floodmark.records import Checksum, GroupRecord, Partition
from floodmark.storage.blocks import in_whole_lines, stored_blocks


def result_name(reducer: int) -> str:
    return f"part-{reducer:05d}"


@dataclass
class Reduction:
    history: History
    runner: GroupRunner
    _outcomes: list[Outcome] = field(default_factory=list)

    def with_results(
        self, changed: Mapping[str, Partition], totals: Mapping[str, Path | Part]
    ) -> dict[str, Partition]:
        """The partitions that change, with their result files, which are then in the attempt."""
        return {
            name: replace(partition, results=self._results(name, totals.get(name)))
            for name, partition in changed.items()
        }

    def reported(self, groups: Sequence[GroupRecord], replaced: Collection[GroupRecord]) -> list[GroupRecord]:
        """The batch's groups, of which the last takes the step's counters and the lines it newly rejects."""
        if not (groups and self._outcomes):
            return list(groups)
        runner, last = self.runner, groups[-1]
        counters = {group: Counter(each) for group, each in last.counters.items()}
        applications, new = list(last.applications), Counter[str]()
        earlier: Counter[bytes] | None = None
        with runner.rejected.open("ab") as rejected:
            for outcome in self._outcomes:
                applications += outcome.applications
                for group, each in outcome.counters.items():
                    counters.setdefault(group, Counter()).update(each)
                for reject in outcome.rejects:
                    earlier = Counter(self._earlier(replaced)) if earlier is None else earlier
                    if earlier[line := rejected_line("", reject.reason, reject.line)] > 0:
                        earlier[line] -= 1
                    else:
                        new[reject.reason] += 1
                        rejected.write(line)
        if new:
            group = runner.context.job.results.rejects_counter
            counters.setdefault(group, Counter()).update(dict(runner.by_reason(new)))
        last = replace(
            last,
            counters={group: dict(each) for group, each in counters.items()},
            applications=applications,
            untraced=runner.by_reason(Counter(dict(last.untraced)) + new),
        )
        return [*groups[:-1], last]

    def _results(self, name: str, total: Path | Part | None) -> dict[str, Checksum]:
        runner, attempt = self.runner, self.runner.attempt
        folder, results = f"{attempt.staged}/{RESULTS}", {}
        if total:
            outcome, is_large = runner.final(total)
            self._outcomes.append(outcome)
            runner.warnings += outcome.warnings
            filled = [part for part in outcome.parts if part.size != 0]
            copies = dict(zip(filled, runner.chores.copies(filled), strict=True)) if is_large else {}
            for number, part in enumerate(outcome.parts):
                result = result_name(number)
                if part in copies:
                    results[result] = attempt.adopt(copies[part], f"{folder}/{result}")
                else:
                    results[result] = checksum_of(stored_blocks(part.storage, part.path))
                    attempt.place(part, f"{folder}/{result}")
        # A result that has become empty is published as an empty file, since its name can recur.
        before = self.history.summary.partitions.get(name)
        for result in before.results.keys() - results.keys() if before else ():
            attempt.write(f"{folder}/{result}", [])
            results[result] = checksum_of([])
        return dict(sorted(results.items()))

    def _earlier(self, replaced: Collection[GroupRecord]) -> Iterator[bytes]:
        """The bad lines of no file that the batches of the remaining groups have reported."""
        gone = {record.group for record in replaced}
        kept = (each for each in self.history.all_groups() if each.untraced and each.group not in gone)
        for batch in {record.group.batch for record in kept}:
            with suppress(Unreadable):
                stored = stored_blocks(self.history.files, f"{batch_folder(batch)}/{REJECTED}")
                for block in in_whole_lines(stored):
                    yield from (line + b"\n" for line in block.split(b"\n") if line.startswith(b"\t"))
