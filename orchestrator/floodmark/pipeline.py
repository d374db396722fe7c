"""The Python API. Each command is one of these methods."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, cast

from floodmark.core.history import History
from floodmark.core.layout import RESULTS
from floodmark.core.operations.doctor import doctor
from floodmark.core.operations.prune import Pruned, prune
from floodmark.core.operations.status import Status, status
from floodmark.core.operations.verify import Verification, verify
from floodmark.core.operations.why import Explanation, why
from floodmark.core.outcomes import RunResult
from floodmark.core.plan.decisions import Request, Selection
from floodmark.core.run import note_run, run
from floodmark.errors import FloodmarkError, LedgerError, SettingsError, missing_extra
from floodmark.findings import Finding
from floodmark.input.reader import Progress, silent
from floodmark.jobs.registry import jobs_where
from floodmark.ledger.base import SCRIPT_ROW
from floodmark.paths import input_path
from floodmark.results.export.outcomes import Exported, ExportFailed
from floodmark.settings.destinations import Destination, anchored_target
from floodmark.settings.file import DEFAULT_FILE, read_file
from floodmark.settings.model import read_settings
from floodmark.settings.values import epoch_ms
from floodmark.storage.blocks import stored_blocks
from floodmark.wiring import connect, inside

if TYPE_CHECKING:
    from floodmark import BestBuys
    from floodmark.results.export.exporter import Exporter

Place = str | os.PathLike[str]


class Pipeline:
    """A job, an input folder and an output folder. Further keywords are the keys of `floodmark.toml`.

    Relative paths start at `base`. Every failure is a FloodmarkError.
    """

    def __init__(
        self,
        job: str | Mapping[str, object],
        input: Place | Sequence[Place],
        output: Place,
        *,
        name: str | None = None,
        base: Place = ".",
        **settings: object,
    ) -> None:
        self._set_up({"job": job, "input": input, "output": output, **settings}, name, base)

    @classmethod
    def from_table(
        cls, table: Mapping[str, object], name: str | None = None, base: Place = "."
    ) -> "Pipeline":
        """From the keys of a section of `floodmark.toml`."""
        pipeline = cls.__new__(cls)
        pipeline._set_up(table, name, base)
        return pipeline

    def _set_up(self, table: Mapping[str, object], name: str | None, base: Place) -> None:
        if name is not None and not (name.isprintable() and 0 < len(name) <= 200):
            raise SettingsError(f"A pipeline's name is 1 to 200 printable characters; found {name!r}.")
        folder = self._base = Path(base).absolute()
        self._settings = read_settings(table, folder, f"pipeline {name}" if name else "settings")
        try:
            self._context = connect(self._settings, name, folder)
            self._exporter = self._export_to(self._settings.export) if self._settings.export else None
        except SettingsError as error:
            raise SettingsError(f"pipeline {name}: {error}" if name else str(error)) from None

    @property
    def name(self) -> str:
        return self._context.name

    @property
    def job(self) -> str:
        """A built-in job's name, or the kind of a user's own."""
        return self._context.job_kind

    @property
    def input(self) -> str:
        return self._context.input.url

    @property
    def output(self) -> str:
        return self._context.output.url

    @property
    def exports(self) -> bool:
        """Whether the setting `export` names a target."""
        return self._exporter is not None

    def run(
        self, *, dry_run: bool = False, accept_change: bool = False, progress: Progress = silent
    ) -> RunResult:
        """Process what is new. `progress` gets a fraction from 0 to 1 and a note."""
        request = Request(accept_change=accept_change)
        if dry_run:
            return self._ask(request, True, progress)
        with self._held():
            try:
                result = run(self._context, request, progress=progress)
            except LedgerError:
                raise
            except FloodmarkError as error:
                note_run(self._context, error.exit_code, str(error))
                # Its earlier batches stay committed, however often the later ones fail.
                if self._exporter and not isinstance(error, SettingsError):
                    with suppress(FloodmarkError):
                        self._exporter.catch_up(progress)
                raise
            self._export_after(result, progress)
            note_run(self._context, result.exit_code)
            return result

    def redo(
        self,
        *paths: Place,
        batches: Iterable[int] = (),
        everything: bool = False,
        keep_old: bool = False,
        drop_missing: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> RunResult:
        """Withdraw what some files added, and process them again as they are now."""
        chosen = self._select(paths, batches, everything)
        return self._ask(
            Request(redo=chosen, keep_old=keep_old, drop_missing=drop_missing), dry_run, progress
        )

    def forget(
        self,
        *paths: Place,
        batches: Iterable[int] = (),
        everything: bool = False,
        drop_missing: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> RunResult:
        """Withdraw what some files added, and leave them out until they change."""
        chosen = self._select(paths, batches, everything)
        return self._ask(Request(forget=chosen, drop_missing=drop_missing), dry_run, progress)

    def dismiss(self, *paths: Place, dry_run: bool = False) -> RunResult:
        """Take held, lost, quarantined or duplicate files off the list in `status`. No result changes."""
        if not paths:
            raise SettingsError("Name some files or folders. `floodmark status` lists those to dismiss.")
        return self._ask(Request(dismiss=self._select(paths, (), False)), dry_run, silent)

    def adopt(self, before: datetime | str | int | None = None, *, dry_run: bool = False) -> RunResult:
        """Record older files as processed elsewhere: by default, those that a watermark script has passed."""
        try:
            until = self._script_watermark() if before is None else epoch_ms(before) - 1
        except ValueError as error:
            raise SettingsError(f"--before: {error}") from None
        return self._ask(Request(adopt_until_ms=until), dry_run, silent)

    def status(self) -> Status:
        with self._held(lock=False):
            return status(self._context)

    def why(self, *paths: Place) -> list[Explanation]:
        with self._held(lock=False):
            return why(self._context, [input_path(self._context.input, os.fspath(path)) for path in paths])

    def knows(self, path: Place) -> bool:
        """Whether a file or folder is in the input, or on record as having been there."""
        context = self._context
        try:
            inner = input_path(context.input, os.fspath(path))
        except SettingsError:
            return False
        if not inner or context.input.stat(inner):
            return True
        with self._held(lock=False):
            files = History(context.output, context.ledger, repair=False).inputs().files
        return inner in files or any(other.startswith(f"{inner}/") for other in files)

    def verify(self, *, deep: bool = False, repair: bool = False) -> Verification:
        # A run in mid-commit would look like damage.
        with self._held():
            return verify(self._context, deep=deep, repair=repair)

    def prune(self, *, dry_run: bool = False, fold: bool = False) -> Pruned:
        """Free withdrawn output. With `fold`, also pack all batches but the newest into a few files."""
        with self._held(lock=not dry_run):
            return prune(self._context, dry_run=dry_run, fold=fold)

    def doctor(self) -> list[Finding]:
        with self._held(lock=False):
            return [*doctor(self._context), *(self._exporter.check() if self._exporter else ())]

    def export(
        self,
        *to: Place,
        wide: bool = False,
        table: str = "",
        prefix: str = "",
        replace: bool = False,
        progress: Progress = silent,
    ) -> list[Exported]:
        """Make databases or files equal to the results: by default, those of the setting `export`."""
        if not to and (wide or table or prefix or not self.exports):
            raise SettingsError("Give --to, with a database URL or a file such as results.csv.")
        given = [Destination(anchored_target(each, self._base), wide, table, prefix) for each in to]
        exporter = self._export_to(given or self._settings.export)
        with self._held():
            return exporter.export(progress, replace=replace)

    def report(self, *, top: int = 10, max_price: str | float | None = None) -> "BestBuys":
        """The best rows of the results, for a job that ranks them."""
        ranking = self._context.job.results.ranking()
        if ranking is None:
            raise SettingsError(
                f"Only {jobs_where(lambda results: results.ranking())} has a ranking to print, and this "
                f"pipeline's is {self.job}. For a page of charts, run `floodmark report --to report.html`."
            )
        if self._context.output.stat(f"{RESULTS}/{ranking.file}") is None:
            raise FloodmarkError(f"{self.output} has no {RESULTS}/{ranking.file}. `floodmark run` writes it.")
        return cast("BestBuys", ranking.rank(self.name, self.read_result(ranking.file), top, max_price))

    def write_report(
        self, to: Place, *, top: int | None = None, max_price: str | float | None = None
    ) -> None:
        """Write one self-contained page about the pipeline and its results."""
        try:
            from floodmark.results.report.page import write_page

            with self._held(lock=False):
                write_page(self._context, os.fspath(to), top, max_price)
        except ModuleNotFoundError:
            raise missing_extra("report", "A report page") from None

    def read_result(self, name: str) -> Iterator[bytes]:
        """The bytes of a file in `results/`, in blocks."""
        return stored_blocks(self._context.output, f"{RESULTS}/{name}")

    def _ask(self, request: Request, dry_run: bool, progress: Progress) -> RunResult:
        with self._held(lock=not dry_run):
            result = run(self._context, request, dry_run=dry_run, progress=progress)
            if not dry_run:
                self._export_after(result, progress)
            return result

    def _export_to(self, destinations: list[Destination]) -> "Exporter":
        from floodmark.results.export.exporter import Exporter

        return Exporter(self._context, self._settings, destinations)

    def _export_after(self, result: RunResult, progress: Progress) -> None:
        try:
            if self._exporter:
                self._exporter.catch_up(progress)
        except FloodmarkError as error:
            note_run(self._context, error.exit_code, str(error))
            raise ExportFailed(error, result) from None

    @contextmanager
    def _held(self, *, lock: bool = True) -> Iterator[None]:
        with closing(self._context.ledger) as ledger, ledger.lock() if lock else nullcontext():
            yield

    def _select(self, paths: Iterable[Place], batches: Iterable[int], everything: bool) -> Selection:
        inner = frozenset(input_path(self._context.input, os.fspath(path)) for path in paths)
        if "" in inner:
            raise SettingsError("That is the whole input folder. If you mean every file, give --all.")
        if chosen := Selection(inner, frozenset(batches), everything):
            return chosen
        raise SettingsError("Name some files or folders, or give --batch N or --all.")

    def _script_watermark(self) -> int:
        with self._held(lock=False):
            found = self._context.ledger.script_watermark()
        if found is None:
            raise SettingsError(
                f"{self._context.ledger.url} has no watermark in row {SCRIPT_ROW}. "
                "Set `ledger` to the script's HBase table, or give --before TIME."
            )
        return found


def load(file: Place = DEFAULT_FILE) -> dict[str, Pipeline]:
    """The pipelines of a settings file, by name."""
    found = read_file(Path(file))
    pipelines = {name: Pipeline.from_table(found.table(name), name, found.base) for name in found.pipelines}
    check_outputs(pipelines.values())
    return pipelines


def check_outputs(pipelines: Iterable[Pipeline]) -> None:
    seen: list[Pipeline] = []
    for pipeline in pipelines:
        for other in seen:
            if inside(pipeline.output, other.output) and inside(other.output, pipeline.output):
                raise SettingsError(
                    f"Pipelines {other.name} and {pipeline.name} have the same output, {other.output}. "
                    "Give each a folder of its own."
                )
            if pipeline._exporter and other._exporter:
                for file in set(pipeline._exporter.files).intersection(other._exporter.files):
                    raise SettingsError(
                        f"Pipelines {other.name} and {pipeline.name} both export to {file}. "
                        "Give each a file of its own."
                    )
        seen.append(pipeline)
