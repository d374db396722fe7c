"""Leave the copying, splitting and merging of a large output to the cluster, where it lies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from floodmark.core.context import Context
from floodmark.engines.base import Chore, ChoresJob, Part, Work
from floodmark.jobs.base import TotalsPipelines
from floodmark.storage.blocks import file_blocks

_PARTIALS, _RESULTS = "partials/", "results/"


@dataclass(frozen=True)
class Split:
    partials: dict[str, Part]
    rejects: Part | None


@dataclass(frozen=True)
class Merged:
    total: Part | None
    """None for a single input, which is its own total."""
    results: dict[str, Part]


@dataclass(frozen=True)
class Chores:
    """The files that it returns have checksums, and lie in the attempt's own folder of the output."""

    context: Context
    new_work: Callable[[], Work]

    def copies(self, parts: Sequence[Part]) -> list[Part]:
        made = self.context.engine.chores(ChoresJob([Chore([part]) for part in parts]), self.new_work())
        return [copy for files in made.files for copy in files.values()]

    def split(self, parts: Sequence[Part], *, by_range: bool) -> Split:
        pipelines = [[f'mkdir "$OUT/{_PARTIALS}"'], self._pipelines.split]
        (files,) = self._run([Chore(parts, pipelines, {"BY_RANGE": "1" * by_range})], self.new_work())
        return Split(dict(_within(_PARTIALS, files)), files.get("rejects"))

    def merge(self, partitions: Mapping[str, Sequence[Part | Path]]) -> dict[str, Merged]:
        """Local inputs are put into the cluster first."""
        work, pipelines, chores = self.new_work(), self._pipelines, []
        for number, (name, inputs) in enumerate(partitions.items()):
            parts = [_in_cluster(work, each, f"{number}-{index}") for index, each in enumerate(inputs)]
            steps = [[f'mkdir "$OUT/{_RESULTS}"']]
            if len(parts) > 1:
                steps.append([*pipelines.merge, 'cat >"$OUT/total"'])
            steps.append([f'({pipelines.render}) <"{"$OUT/total" if len(parts) > 1 else "$1"}"'])
            chores.append(Chore(parts, steps, {"PARTITION": name}))
        return {
            name: Merged(files.get("total"), dict(_within(_RESULTS, files)))
            for name, files in zip(partitions, self._run(chores, work), strict=True)
        }

    @property
    def _pipelines(self) -> TotalsPipelines:
        assert self.context.job.totals
        assert self.context.job.totals.pipelines
        return self.context.job.totals.pipelines

    def _run(self, chores: Sequence[Chore], work: Work) -> Sequence[Mapping[str, Part]]:
        job = ChoresJob(chores, self._pipelines.ship, self._pipelines.environment)
        return self.context.engine.chores(job, work).files


def _within(folder: str, files: Mapping[str, Part]) -> Iterator[tuple[str, Part]]:
    return ((name.removeprefix(folder), part) for name, part in files.items() if name.startswith(folder))


def _in_cluster(work: Work, file: Part | Path, name: str) -> Part:
    if isinstance(file, Part):
        return file
    work.check_deadline()
    work.output.write(path := f"{work.folder}/in/{name}", file_blocks(file))
    return Part(work.output, path, size=file.stat().st_size)
