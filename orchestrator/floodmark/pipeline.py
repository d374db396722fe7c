"""The Python API. Each command is one of these methods."""

import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from datetime import date, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, cast

from floodmark.common import waiting
from floodmark.common.errors import FloodmarkError, SettingsError, missing_extra
from floodmark.common.findings import Finding
from floodmark.common.remedies import Remedy
from floodmark.jobs.registry import jobs_where
from floodmark.ledger.base import SCRIPT_ROW
from floodmark.ledger.history import History
from floodmark.log.layout import RESULTS
from floodmark.operations.paths import input_path
from floodmark.plan.decisions import Request, Selection
from floodmark.results.export.outcomes import Exported
from floodmark.run.context import Context
from floodmark.run.loop import run
from floodmark.run.outcomes import RunResult
from floodmark.run.runner import Runner, exporter_for, in_use
from floodmark.run.wiring import connect, inside
from floodmark.settings.address import Address
from floodmark.settings.destinations import Destination, anchored_target
from floodmark.settings.file import DEFAULT_FILE, address_in, read_file
from floodmark.settings.model import read_settings
from floodmark.settings.values import day, epoch_ms, one_of, seconds
from floodmark.sources.reader import Progress, silent
from floodmark.storage.blocks import stored_blocks

if TYPE_CHECKING:
    import threading

    from floodmark import BestBuys, Explanation, HistoryEntry, InputFile, Pruned, Status, Trial, Verification
    from floodmark.jobs.tables import Table
    from floodmark.results.query.outcomes import Answer, OpenAnswer

Place = str | os.PathLike[str]
Day = date | str | None
T = TypeVar("T")
P = ParamSpec("P")


def _addressed(method: Callable[Concatenate["Pipeline", P], T]) -> Callable[Concatenate["Pipeline", P], T]:
    """The remedies in what the method returns or raises become whole commands for this pipeline."""

    @functools.wraps(method)
    def addressed(self: "Pipeline", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._address.filling_errors():
            return self._address.fill(method(self, *args, **kwargs))

    return addressed


class Pipeline:
    """A job, an input folder and an output folder. Further keywords are the keys of `floodmark.toml`.

    Relative paths start at `base`. Every failure is a FloodmarkError.
    """

    def __init__(
        self,
        job: str | Mapping[str, object],
        input: Place | Sequence[Place] | Mapping[str, object],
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
        return cls.__new__(cls)._set_up(table, name, base)

    def _set_up(
        self, table: Mapping[str, object], name: str | None, base: Place, address: Address | None = None
    ) -> "Pipeline":
        """Without an address, a command has to give every setting as a flag."""
        if name is not None and not (name.isprintable() and 0 < len(name) <= 200):
            raise SettingsError(f"A pipeline's name is 1 to 200 printable characters; found {name!r}.")
        self._given_name = name
        folder = self._base = Path(base).absolute()
        self._address = address or Address(folder=folder, name=name, settings=dict(table))
        self._settings = read_settings(table, folder, f"pipeline {name}" if name else "settings")
        try:
            self._context = connect(self._settings, name, folder)
            self._exporter = exporter_for(self._context, self._settings)
        except SettingsError as error:
            cause = self._address.fill(str(error))
            raise SettingsError(f"pipeline {name}: {cause}" if name else cause) from None
        return self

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
        return bool(self._settings.export)

    @_addressed
    def run(
        self, *, dry_run: bool = False, accept_change: bool = False, progress: Progress = silent
    ) -> RunResult:
        """Process what is new. `progress` gets a fraction from 0 to 1 and a note."""
        request = Request(accept_change=accept_change)
        if dry_run:
            return self._ask(request, True, progress)
        return self._runner(self._context).run(request, progress)

    def watch(
        self, *, interval: float | str = 60, stop: "threading.Event | None" = None
    ) -> Generator[RunResult | FloodmarkError, None, None]:
        """Run whenever a local file arrives, and at each `interval`. Yields each run's result or failure.

        It ends when `stop` is set, or when the generator is closed.
        """
        from floodmark.run.watcher import watch

        with closing(watch([runner_of(self)], _read("--interval", seconds, interval), stop)) as runs:
            yield from (outcome for _, outcome in runs)

    @_addressed
    def try_out(self, *paths: Place, lines: int = 1000) -> "Trial":
        """Run the job on the first lines of these files, or of the newest few, and write nothing."""
        from floodmark.operations.trial_files import try_out

        try:
            return try_out(self._context, self._settings, [os.fspath(path) for path in paths], lines)
        finally:
            self._context.upstreams.release()

    @_addressed
    def redo(
        self,
        *paths: Place,
        batches: Iterable[int] = (),
        everything: bool = False,
        from_date: Day = None,
        to_date: Day = None,
        keep_old: bool = False,
        drop_missing: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> RunResult:
        """Withdraw what some files added, and process them again as they are now."""
        chosen, context = self._select_or_date(paths, list(batches), everything, from_date, to_date)
        request = Request(redo=chosen, keep_old=keep_old, drop_missing=drop_missing)
        return self._ask(request, dry_run, progress, context)

    @_addressed
    def forget(
        self,
        *paths: Place,
        batches: Iterable[int] = (),
        everything: bool = False,
        from_date: Day = None,
        to_date: Day = None,
        drop_missing: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> RunResult:
        """Withdraw what some files added, and leave them out until they change."""
        chosen, context = self._select_or_date(paths, list(batches), everything, from_date, to_date)
        return self._ask(Request(forget=chosen, drop_missing=drop_missing), dry_run, progress, context)

    @_addressed
    def dismiss(self, *paths: Place, dry_run: bool = False) -> RunResult:
        """Accept held, lost, quarantined or duplicate files, or their bad lines. No result changes."""
        if not paths:
            raise SettingsError(f"Name some files or folders. {Remedy('status')} lists those to dismiss.")
        return self._ask(Request(dismiss=self._select(paths, (), False)), dry_run, silent)

    @_addressed
    def adopt(self, before: datetime | str | int | None = None, *, dry_run: bool = False) -> RunResult:
        """Record older files as processed elsewhere: by default, those that a watermark script has passed."""
        until = self._script_watermark() if before is None else _read("--before", epoch_ms, before) - 1
        return self._ask(Request(adopt_until_ms=until), dry_run, silent)

    @_addressed
    def status(self) -> "Status":
        from floodmark.operations.status import status

        with self._held(lock=False):
            return status(self._context)

    @_addressed
    def history(self, limit: int = 20, *, failed: bool = False) -> list["HistoryEntry"]:
        """The most recent batches and failed runs, or with `failed` only the latter. The newest is last."""
        from floodmark.operations.recent import recent

        with self._held(lock=False):
            return recent(self._context, limit, failed=failed)

    @_addressed
    def files(self, *states: str, older_than: float | str | None = None) -> list["InputFile"]:
        """The input files that are in one of these states, or else all. `older_than` is a duration."""
        from floodmark.operations.files import FileState, files

        wanted = [_read("state", one_of(*FileState), state) for state in states]
        age = None if older_than is None else _read("--older-than", seconds, older_than)
        with self._held(lock=False):
            return [file for file in files(self._context, age) if not wanted or file.state in wanted]

    @_addressed
    def why(self, *paths: Place) -> "list[Explanation]":
        from floodmark.operations.why import why

        with self._held(lock=False):
            return why(self._context, [input_path(self._context.input, os.fspath(path)) for path in paths])

    @_addressed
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
            history = History(context.output, context.ledger)
            return bool(history.files_at([inner])) or any(history.files_under(f"{inner}/"))

    @_addressed
    def verify(self, *, deep: bool = False, repair: bool = False) -> "Verification":
        from floodmark.operations.verify import verify

        # A run in mid-commit would look like damage.
        with self._held():
            return verify(self._context, deep=deep, repair=repair)

    @_addressed
    def prune(self, *, dry_run: bool = False, fold: bool = False) -> "Pruned":
        """Free withdrawn output and vacuum Delta tables. `fold` also packs old batches into a few files."""
        from floodmark.operations.prune import prune

        with self._held(lock=not dry_run):
            pruned = prune(self._context, dry_run=dry_run, fold=fold)
            return pruned.including(self._exporter.vacuum(dry_run=dry_run)) if self._exporter else pruned

    @_addressed
    def doctor(self) -> list[Finding]:
        from floodmark.operations.doctor import doctor

        with self._held(lock=False):
            found = [login.check()] if (login := self._settings.login) else []
            # Without a ticket, every other check would fail in the same words.
            if all(finding.ok for finding in found):
                found += [*doctor(self._context), *(self._exporter.check() if self._exporter else ())]
            return found

    @_addressed
    def export(
        self,
        *to: Place,
        wide: bool = False,
        table: str = "",
        prefix: str = "",
        name: str = "",
        escape_formulas: bool = True,
        replace: bool = False,
        progress: Progress = silent,
    ) -> list[Exported]:
        """Make databases or files equal to the results: by default, those of the setting `export`."""
        if not to and (wide or table or prefix or name or not escape_formulas or not self.exports):
            raise SettingsError("Give --to, with a database URL or a file such as results.csv.")
        how = wide, table, prefix, name, escape_formulas
        given = [Destination(anchored_target(each, self._base), *how) for each in to]
        from floodmark.results.export.exporter import Exporter

        exporter = Exporter(self._context, self._settings, given or self._settings.export)
        # Without its targets, a pasted `export --replace` would empty the tables of the setting instead.
        flags = {"wide": wide, "table": table, "prefix": prefix, "name": name}
        targets = {"to": [each.to for each in given], **flags, "no_escape_formulas": not escape_formulas}
        with dataclasses.replace(self._address, targets=targets).filling_errors(), self._held():
            return exporter.export(progress, replace=replace)

    @_addressed
    def report(self, *, top: int = 10, max_price: str | float | None = None) -> "BestBuys":
        """The best rows of the results, for a job that ranks them."""
        ranking = self._context.job.results.ranking()
        if ranking is None:
            page = Remedy("report", "--to", "report.html")
            raise SettingsError(
                f"Only {jobs_where(lambda results: results.ranking())} has a ranking to print, and this "
                f"pipeline's is {self.job}. For a page of charts, run {page}."
            )
        if self._context.output.stat(f"{RESULTS}/{ranking.file}") is None:
            raise FloodmarkError(f"{self.output} has no {RESULTS}/{ranking.file}. {Remedy('run')} writes it.")
        return cast("BestBuys", ranking.rank(self.name, self.read_result(ranking.file), top, max_price))

    @_addressed
    def write_report(
        self, to: Place, *, top: int | None = None, max_price: str | float | None = None
    ) -> None:
        """Write one self-contained page about the pipeline and its results."""
        write_report([self], to, top=top, max_price=max_price)

    def query(self, sql: str, *, timezone: str | None = None) -> "Answer":
        """Answer a SELECT over the newest batch's results, which are the table `result`."""
        return query([self], sql, timezone=timezone)

    def read_result(self, name: str) -> Iterator[bytes]:
        """The bytes of a file in `results/`, in blocks."""
        return stored_blocks(self._context.output, f"{RESULTS}/{name}")

    def _ask(
        self, request: Request, dry_run: bool, progress: Progress, context: Context | None = None
    ) -> RunResult:
        if not dry_run:
            return self._runner(context or self._context).ask(request, progress)
        with self._held(lock=False):
            return run(context or self._context, request, dry_run=True, progress=progress)

    def _runner(self, context: Context) -> Runner:
        return Runner(context, self._settings, self._base, self._exporter, self._given_name, self._address)

    @contextmanager
    def _held(self, *, lock: bool = True) -> Iterator[None]:
        with in_use(self._context, self._settings) as ledger, ledger.lock() if lock else nullcontext():
            try:
                yield
            finally:
                self._context.upstreams.release()

    @contextmanager
    def _reading(self) -> Iterator[Context]:
        with self._address.filling_errors(), self._held(lock=False):
            yield self._context

    def _select(self, paths: Iterable[Place], batches: Iterable[int], everything: bool) -> Selection:
        inner = frozenset(input_path(self._context.input, os.fspath(path)) for path in paths)
        if "" in inner:
            raise SettingsError("That is the whole input folder. If you mean every file, give --all.")
        if chosen := Selection(inner, frozenset(batches), everything):
            return chosen
        raise SettingsError("Name some files or folders, or give --batch N or --all.")

    def _select_or_date(
        self, paths: Sequence[Place], batches: Sequence[int], everything: bool, first: Day, last: Day
    ) -> tuple[Selection, Context]:
        if first is None and last is None:
            return self._select(paths, batches, everything), self._context
        if paths or batches or everything:
            raise SettingsError("--from and --to choose the files. Give no path, --batch or --all with them.")
        from floodmark.operations.backfill import backfill

        with self._held(lock=False):
            return backfill(self._context, _read("--from", day, first), _read("--to", day, last))

    def _script_watermark(self) -> int:
        with self._held(lock=False):
            found = self._context.ledger.script_watermark()
        if found is None:
            raise SettingsError(
                f"{self._context.ledger.url} has no watermark in row {SCRIPT_ROW}. "
                "Set `ledger` to the script's HBase table, or give --before TIME."
            )
        return found


class Unusable(Pipeline):
    """A pipeline of a settings file that cannot be set up, such as one whose script is missing.

    Its error is raised when it is used, so that it does not stop the file's other pipelines. If only its job
    or an export is at fault, it still has its places and its history, and `run` records the failure there.
    """

    def __init__(
        self, table: Mapping[str, object], name: str, base: Path, address: Address, error: FloodmarkError
    ) -> None:
        self.error, self._name, self._address = error, name, address
        self._exporter, self._base, self._given_name = None, base, name
        self.jobless: Pipeline | None = None
        with suppress(FloodmarkError):
            jobless = Pipeline.__new__(Pipeline)
            jobless._exporter, jobless._base, jobless._given_name = None, base, name
            jobless._address = address
            jobless._settings = read_settings(table, base, name)
            jobless._context = connect(jobless._settings, name, base, with_job=False)
            self.jobless = jobless

    def __getattr__(self, name: str) -> object:
        """Each method of a Pipeline starts from one of these two, and so raises the error."""
        raise self.error if name in ("_context", "_settings") else AttributeError(name)

    @property
    def name(self) -> str:
        return self._name

    @property
    def input(self) -> str:
        return self.jobless.input if self.jobless else super().input

    @property
    def output(self) -> str:
        return self.jobless.output if self.jobless else super().output

    def run(
        self, *, dry_run: bool = False, accept_change: bool = False, progress: Progress = silent
    ) -> RunResult:
        # A hook that fails adds its words to the error that it is given.
        error = copy.copy(self.error)
        if self.jobless and not dry_run:
            runner_of(self).could_not_start(error)
        raise error

    def history(self, limit: int = 20, *, failed: bool = False) -> list["HistoryEntry"]:
        if self.jobless is None:
            raise self.error
        return self.jobless.history(limit, failed=failed)

    def knows(self, path: Place) -> bool:
        return bool(self.jobless and self.jobless.knows(path))


def pipeline_at(table: Mapping[str, object], name: str | None, base: Path, address: Address) -> Pipeline:
    return Pipeline.__new__(Pipeline)._set_up(table, name, base, address)


def address_of(pipeline: Pipeline) -> Address:
    return pipeline._address


def pipeline_or_unusable(table: Mapping[str, object], name: str, base: Path, address: Address) -> Pipeline:
    try:
        return pipeline_at(table, name, base, address)
    except SettingsError as error:
        return Unusable(table, name, base, address, error)


def placed(pipelines: Iterable[Pipeline]) -> list[Pipeline]:
    """Those whose input and output are known."""
    return [each for each in pipelines if not isinstance(each, Unusable) or each.jobless]


def load(file: Place = DEFAULT_FILE) -> dict[str, Pipeline]:
    """The pipelines of a settings file, by name.

    One that cannot be set up raises its error when it is used, or here if no other can be set up either.
    """
    found = read_file(Path(file))
    at = functools.partial(dataclasses.replace, address_in(Path(file)), alone=len(found.pipelines) == 1)
    pipelines = {
        name: pipeline_or_unusable(found.table(name), name, found.base, at(name=name))
        for name in found.pipelines
    }
    errors = [each.error for each in pipelines.values() if isinstance(each, Unusable)]
    if errors and len(errors) == len(pipelines):
        raise errors[0]
    check_outputs(pipelines.values())
    return pipelines


def write_report(
    pipelines: Iterable[Pipeline], to: Place, *, top: int | None = None, max_price: str | float | None = None
) -> dict[str, FloodmarkError]:
    """Write one page about several pipelines. Returns, by name, the errors of those that it could not read.

    The page shows those errors too. A lone pipeline's error is raised, and the old page stays.
    """
    try:
        from floodmark.results.report.page import Subject, write_page

        with ExitStack() as held:
            subjects = []
            for pipeline in pipelines:
                if isinstance(pipeline, Unusable):
                    context = pipeline.jobless._context if pipeline.jobless else None
                    subjects.append(Subject(pipeline.name, pipeline._address, context, pipeline.error))
                else:
                    held.enter_context(pipeline._held(lock=False))
                    subjects.append(Subject(pipeline.name, pipeline._address, pipeline._context))
            return write_page(subjects, os.fspath(to), top, max_price)
    except ModuleNotFoundError:
        raise missing_extra("report", "A report page") from None


def query(pipelines: Iterable[Pipeline], sql: str, *, timezone: str | None = None) -> "Answer":
    """Answer a SELECT in which each pipeline is a table of its name. Only those that it names are read."""
    with open_answer(pipelines, sql, timezone) as answer:
        return answer.whole()


@contextmanager
def open_answer(pipelines: Iterable[Pipeline], sql: str, timezone: str | None) -> Iterator["OpenAnswer"]:
    """For the command `query`, which prints more rows than fit in memory."""
    if find_spec("duckdb") is None:
        raise missing_extra("duckdb", "A query")
    from floodmark.results.query.answering import answering
    from floodmark.results.query.names import Source

    sources, workers, memory = [], list[int](), list[int]()
    for each in pipelines:
        tables: Sequence[Table] = ()
        if not isinstance(each, Unusable):
            tables = each._context.job.results.tables()
            workers.append(each._settings.workers)
            memory.append(each._settings.memory)
        sources.append(Source(each.name, tables, each._reading))
    limits = waiting.limited_to(max(workers, default=0), max(memory, default=waiting.MEMORY))
    with limits, answering(sources, sql, timezone) as answer:
        yield answer


def runner_of(pipeline: Pipeline) -> Runner:
    """For the command `watch`, which takes turns among several pipelines, and makes each run's job anew."""
    if isinstance(pipeline, Unusable) and pipeline.jobless:
        pipeline = pipeline.jobless
    return pipeline._runner(pipeline._context)


def _read(name: str, reader: Callable[[object], T], value: object) -> T:
    try:
        return reader(value)
    except ValueError as error:
        raise SettingsError(f"{name}: {error}") from None


def check_outputs(pipelines: Iterable[Pipeline]) -> None:
    seen: list[Pipeline] = []
    for pipeline in placed(pipelines):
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
