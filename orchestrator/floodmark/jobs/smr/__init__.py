"""A job that is an smr job file. It runs on this machine, whatever the engine.

The `smr` commands run their job files with this package too.
"""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from floodmark.common import waiting
from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.common.findings import Finding
from floodmark.common.validation import validated
from floodmark.engines.base import Engine, Outcome, Part, Work
from floodmark.jobs.all_lines import AllLines
from floodmark.jobs.base import Totals, fingerprint_of, named
from floodmark.jobs.results import DeclaredResults
from floodmark.jobs.scripts.commands import Shipment
from floodmark.jobs.scripts.steps import JoiningSteps
from floodmark.jobs.scripts.totals import Buckets, merged_by, partitioning_of
from floodmark.jobs.smr.neighbours import files_of
from floodmark.jobs.ways import OwnJob, ScriptWay, require_one_way
from floodmark.storage.local import LocalStorage

if TYPE_CHECKING:
    from floodmark.jobs.smr.children import JobFile

_FUNCTIONS = ("MAP_FUNC", "REDUCE_FUNC")


class _Spec(msgspec.Struct, frozen=True):
    smr: str
    merge: str | None = None
    per_batch: bool | None = None
    files: tuple[str, ...] = ()
    workers: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    retries: Annotated[int, msgspec.Meta(ge=0, le=100)] = 3
    columns: dict[str, str] = {}
    partition_by: str | None = None
    buckets: Buckets | None = None


class SmrJob(OwnJob):
    def __init__(self, spec: Mapping[str, object], options: Mapping[str, object], base: Path) -> None:
        self._spec = checked = validated(spec, _Spec, "job")
        self._base = base
        self._file = Path(os.path.abspath(base / Path(checked.smr).expanduser()))
        if options:
            raise SettingsError("options: an smr job takes none. Set the values in its job file.")
        if not self._file.is_file():
            raise SettingsError(f"job: there is no job file {self._file}. Correct `smr`.")
        require_one_way(checked.per_batch, checked.merge)
        shipment = Shipment(base, checked.files)
        merge = None if checked.merge is None else shipment.add_command("merge", checked.merge)
        self.results = DeclaredResults(checked.columns)
        partitioning = partitioning_of(
            checked.partition_by, checked.buckets, merge is not None, checked.columns
        )
        self.per_batch, self.shape = checked.per_batch, partitioning.shape if partitioning else ""
        try:
            modules = {f"smr/{name}": file for name, file in files_of(self._file).items()}
            definition = ["smr", merge, *filter(None, [self.shape])]
            self.fingerprint = fingerprint_of(definition, modules | shipment.files)
        except OSError as error:
            raise SettingsError(f"job: cannot read {error.filename}: {error.strerror}.") from error
        self._parts = named(
            "the key", {"merge": merge, "partition_by": checked.partition_by, "buckets": checked.buckets}
        )
        self._parts |= named(
            "the file", {key.removeprefix("smr/"): file for key, file in (modules | shipment.files).items()}
        )
        environment = {"PYTHONUTF8": "1"}
        self._merged = None if merge is None else merged_by(merge, shipment.files, environment, partitioning)
        unmerged = ScriptWay.ALONE if checked.per_batch else ScriptWay.REDUCED
        self.take(unmerged if merge is None else ScriptWay.MERGED)

    def totals_for(self, way: ScriptWay) -> Totals | None:
        if way is ScriptWay.REDUCED:
            return AllLines(JoiningSteps(), {}, on_cluster=False, last_step=self._reduce)
        return self._merged

    def parts(self) -> Mapping[str, object]:
        return self._parts

    def effect_of_change(self) -> str:
        if self.way is ScriptWay.REDUCED:
            return "The reducer then gets the earlier lines as the earlier MAP_FUNC wrote them."
        return super().effect_of_change()

    def describe(self) -> list[str]:
        if self.way is ScriptWay.REDUCED:
            return self.of_reduced(
                "MAP_FUNC's output is kept, and each batch runs the reducer over all of it."
            )
        return self.of_merged() if self.way is ScriptWay.MERGED else self.of_alone("reducer")

    def run(self, engine: Engine, work: Work) -> Outcome:
        from floodmark.jobs.smr.children import LocalMapper, Reducer
        from floodmark.jobs.smr.pool import Collector, map_reduce
        from floodmark.jobs.smr.tasks import task_for

        tasks = [
            task_for(work.input, source.path, source.size, exact=True, name=source.name)
            for source in work.files
        ]
        fractions = (done / len(tasks) for done in range(1, len(tasks) + 1))
        with self._started(work.scratch, work.deadline) as job, (work.scratch / "part").open("wb") as output:
            declared = job.declared(*_FUNCTIONS)
            count = min(self._spec.workers or declared.workers or waiting.workers(), len(tasks))
            map_reduce(
                job,
                tasks,
                [LocalMapper(job) for _ in range(count)],
                Collector(output) if self.stops_halfway else Reducer(job, output),
                retries=self._spec.retries,
                on_done=lambda _: work.progress(next(fractions), "mapping"),
            )
        return Outcome([Part(LocalStorage(work.scratch), "part")])

    def check(self, engine: Engine) -> Iterable[Finding]:
        try:
            with self._started(Path(tempfile.gettempdir()), None) as job:
                job.declared(*_FUNCTIONS)
        except FloodmarkError as error:
            return [Finding(self._file.name, False, " ".join(str(error).split()))]
        return [Finding(self._file.name, True, "it loads, and will run on this machine")]

    def _reduce(self, engine: Engine, work: Work, total: Part) -> Outcome:
        from floodmark.jobs.smr.children import Reducer

        with (
            self._started(work.scratch, work.deadline) as job,
            total.storage.open(total.path) as lines,
            (work.scratch / "part").open("wb") as output,
        ):
            Reducer(job, output).reduce(lines)
        return Outcome([Part(LocalStorage(work.scratch), "part")])

    @contextmanager
    def _started(self, scratch: Path, deadline: float | None) -> Iterator["JobFile"]:
        from floodmark.engines.local.shuffle import workspace
        from floodmark.jobs.smr.children import JobFile

        with workspace(scratch, deadline) as (group, folder):
            yield JobFile(self._file, group, folder, lambda line: None, cwd=self._base)
