"""Leave the copying, splitting and merging of a large output to the cluster's nodes, where it lies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from floodmark.engines.base import Call, CallsJob, Engine, Part, Reject, Work
from floodmark.jobs.base import Final, OnNodes
from floodmark.log.checksums import blocks_in
from floodmark.storage.blocks import file_blocks, in_whole_lines
from floodmark_tasks.steps import PARTIALS, REJECTS, RESULTS, TOTAL


@dataclass(frozen=True)
class Merged:
    total: Path | Part
    final: Final | None = None
    """The result files, if the node that merged the total made them too."""


@dataclass(frozen=True)
class Nodes:
    """The files that it returns have checksums, and lie in the attempt's own folder of the output."""

    engine: Engine
    new_work: Callable[[], Work]

    def copies(self, parts: Sequence[Part]) -> list[Part]:
        calls = [Call("floodmark_tasks.task:copy", "copy", [part]) for part in parts]
        return [each.files["copy"] for each in self.engine.call(CallsJob(calls), self.new_work()).answers]

    def partial(
        self, how: OnNodes, parts: Sequence[Part], by_range: bool
    ) -> tuple[dict[str, Part], Iterator[Reject]]:
        """The partials by partition, and the bad lines."""
        call = Call("floodmark_tasks.totals:partial", {"steps": how.steps, "by_range": by_range}, parts)
        (answer,) = self.engine.call(replace(how.job, calls=[call]), self.new_work()).answers
        records = in_whole_lines(blocks_in(answer.files[REJECTS]) if answer.files[REJECTS].size else ())
        return _within(PARTIALS, answer.files), (each for block in records for each in how.rejects_in(block))

    def merge(self, how: OnNodes, partitions: Mapping[str, Sequence[Part | Path]]) -> dict[str, Merged]:
        """Local inputs are put into the cluster first."""
        work, calls = self.new_work(), []
        for number, (name, inputs) in enumerate(partitions.items()):
            parts = [_in_cluster(work, each, f"{number}-{index}") for index, each in enumerate(inputs)]
            calls.append(
                Call("floodmark_tasks.totals:merge_and_final", {"steps": how.steps, "partition": name}, parts)
            )
        answers, merged = self.engine.call(replace(how.job, calls=calls), work).answers, {}
        for (name, inputs), answer in zip(partitions.items(), answers, strict=True):
            results = _within(RESULTS, answer.files)
            merged[name] = Merged(
                answer.files.get(TOTAL + name, inputs[0]), Final(results) if results else None
            )
        return merged


def _within(folder: str, files: Mapping[str, Part]) -> dict[str, Part]:
    return {name.removeprefix(folder): part for name, part in files.items() if name.startswith(folder)}


def _in_cluster(work: Work, file: Part | Path, name: str) -> Part:
    if isinstance(file, Part):
        return file
    work.check_deadline()
    work.output.write(path := f"{work.folder}/in/{name}", file_blocks(file))
    return Part(work.output, path, size=file.stat().st_size)
