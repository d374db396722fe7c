"""A run with all that surrounds it: the lock, the export, the hooks, and the note of how it ended.

The hooks and the failure log are imported on first use, so that a plain idle run does not load them.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.common import waiting
from floodmark.common.errors import Busy, FloodmarkError, LedgerError, SettingsError
from floodmark.ledger.base import Ledger, Unfinished
from floodmark.ledger.history import History
from floodmark.log.records import Head
from floodmark.plan.decisions import Request
from floodmark.results.export.outcomes import ExportFailed
from floodmark.run.changes import find_backlog
from floodmark.run.context import Context
from floodmark.run.last_run import death_of, last_run, note_run, now_ms, under_way
from floodmark.run.loop import run_to_head
from floodmark.run.outcomes import RunResult
from floodmark.run.wiring import connect
from floodmark.settings.address import Address
from floodmark.settings.model import Settings
from floodmark.sources.reader import Progress
from floodmark.storage import delegation

if TYPE_CHECKING:
    from floodmark.results.export.exporter import Exporter
    from floodmark.run.failures import FailureLog


class HookFailed(FloodmarkError):
    """A run did its own work, which `result` describes, but a hook has yet to hear of it."""

    def __init__(self, cause: FloodmarkError, result: RunResult) -> None:
        super().__init__(f"{cause}\nWhat was committed stays, and the next run calls the hook again.")
        self.result = result


class _HookStopped(KeyboardInterrupt):
    """The signal came while `on_attention` was being told."""


@contextmanager
def in_use(context: Context, settings: Settings) -> Iterator[Ledger]:
    """Surrounds a command. It bounds the threads, and at the end gives up the tokens and the ledger."""
    with (
        waiting.limited_to(settings.workers, settings.memory),
        delegation.kept(),
        closing(context.ledger) as ledger,
    ):
        yield ledger


@dataclass(frozen=True)
class Runner:
    context: Context
    settings: Settings
    folder: Path
    """Where the hooks run."""
    exporter: "Exporter | None"
    name: str | None
    """As the user gave it."""
    address: Address

    def renewed(self) -> "Runner":
        """With a job that is made from its scripts as they are now. If it cannot be, a run has failed."""
        try:
            context = connect(self.settings, self.name, self.folder)
            exporter = exporter_for(context, self.settings)
        except FloodmarkError as error:
            self.could_not_start(error)
            raise
        return replace(self, context=context, exporter=exporter)

    def could_not_start(self, error: FloodmarkError) -> None:
        """Record a failed run, if the pipeline has ever run. Mistyped settings must not make an output."""
        with closing(self.context.ledger):
            with suppress(LedgerError):
                if last_run(self.context) is None:
                    return
            self._failed(error, now_ms())

    def run(self, request: Request, progress: Progress) -> RunResult:
        """A run that processes what is new. Monitoring hears how it ended."""
        started_ms = now_ms()
        with in_use(self.context, self.settings) as ledger, ExitStack() as held:
            try:
                held.enter_context(ledger.lock())
                has_work = held.enter_context(under_way(self.context, started_ms, self._found_dead))
                held.enter_context(self._noting_a_stop(started_ms))
                result, head = run_to_head(self.context, request, progress=progress, has_work=has_work)
            except Busy:
                raise
            except FloodmarkError as error:
                # Its earlier batches stay committed, however often the later ones fail.
                self._failed(error, started_ms, catch_up=progress)
                raise
            self._follow_up(result, head, started_ms, progress)
            note_run(self.context, result.exit_code)
            return result

    def ask(self, request: Request, progress: Progress) -> RunResult:
        """An operator's command. The operator sees its refusal, so that is no failed run."""
        started_ms = now_ms()
        with in_use(self.context, self.settings) as ledger, ledger.lock():
            result, head = run_to_head(self.context, request, progress=progress)
            self._follow_up(result, head, started_ms, progress)
            if result.batches and self._has_mended(result.batches[0]):
                note_run(self.context, result.exit_code)
            return result

    def _has_mended(self, first_batch: int) -> bool:
        """Whether the last run failed, and a command has replaced its job or left it nothing to fail on."""
        context = self.context
        with suppress(FloodmarkError):
            if not ((last := last_run(context)) and last.error):
                return False
            history = History(context.output, context.ledger)
            if first_batch > 1 and not context.job.is_known_by(history.manifest(first_batch - 1).fingerprint):
                return True
            return not any(find_backlog(context, history))
        return False

    def _found_dead(self, run: Unfinished) -> None:
        """The hook hears at once, since this run may well be killed in the same way."""
        log = self._note_failure(
            FloodmarkError(death_of(run)),
            run.started_ms,
            pending=bool(self.settings.on_attention),
            ended_ms=run.started_ms,
        )
        with suppress(FloodmarkError):
            self._tell_of_trouble(log, knows_files=True)

    @contextmanager
    def _noting_a_stop(self, started_ms: int) -> Iterator[None]:
        """Record a run that a signal stops as a failed one. Its job has been ended by then."""
        try:
            yield
        except KeyboardInterrupt as stop:
            # The command names the signal. Python's own handler of Ctrl-C does not.
            cause = f"The run was stopped by {str(stop) or 'SIGINT'}. The next run carries on."
            error = FloodmarkError(cause)
            log = self._note_failure(error, started_ms, pending=bool(self.settings.on_attention))
            # A hook that has just been stopped is not started again. The next run makes up for it.
            if not isinstance(stop, _HookStopped):
                with suppress(FloodmarkError):
                    self._tell_of_trouble(log)
            raise

    def _follow_up(self, result: RunResult, head: Head | None, started_ms: int, progress: Progress) -> None:
        """`after_commit` waits for the export, since it may well read what is exported."""
        failure: type[ExportFailed | HookFailed] = ExportFailed
        try:
            self._export(progress, head)
            failure = HookFailed
            has_heard = self._hooks_at(head)
            if "after_commit" not in has_heard:
                self._tell_of_commits()
        except FloodmarkError as error:
            self._failed(error, started_ms)
            raise failure(error, result) from None
        try:
            self._tell_of_trouble(knows_files="on_attention" in has_heard)
        except FloodmarkError as error:
            self._note_failure(error, started_ms, pending=False)
            raise HookFailed(error, result) from None

    def _failed(self, error: FloodmarkError, started_ms: int, catch_up: Progress | None = None) -> None:
        log = self._note_failure(error, started_ms, pending=bool(self.settings.on_attention))
        if catch_up and not isinstance(error, LedgerError | SettingsError):
            with suppress(FloodmarkError):
                self._export(catch_up)
                self._tell_of_commits()
        try:
            self._tell_of_trouble(log)
        except FloodmarkError as also:
            error.args = (f"{error}\n{also}",)

    def _note_failure(
        self, error: FloodmarkError, started_ms: int, *, pending: bool, ended_ms: int | None = None
    ) -> "FailureLog":
        from floodmark.run.failures import FailedRun, FailureLog

        log = FailureLog(self.context, ledger_works=not isinstance(error, LedgerError))
        # A message may quote a name that is not UTF-8, which JSON cannot hold.
        cause = str(error).encode(errors="backslashreplace").decode()
        ended_ms = ended_ms or now_ms()
        log.add(FailedRun(ended_ms, started_ms, error.exit_code, cause, pending))
        if log.ledger_works:
            note_run(self.context, error.exit_code, cause, ended_ms)
        return log

    def _export(self, progress: Progress, head: Head | None = None) -> None:
        if self.exporter:
            self.exporter.catch_up(progress, head)

    def _hooks_at(self, head: Head | None) -> set[str]:
        """The hooks that have heard of this batch."""
        if not (self.settings.after_commit or self.settings.on_attention):
            return set()
        from floodmark.run.hooks import heads_heard

        return {hook for hook, heard in heads_heard(self.context.output).items() if heard == head}

    def _tell_of_commits(self) -> None:
        if command := self.settings.after_commit:
            from floodmark.run.hooks import Hook, tell_of_commits

            tell_of_commits(Hook("after_commit", command, self.folder, self.context, self.address))

    def _tell_of_trouble(self, log: "FailureLog | None" = None, *, knows_files: bool = False) -> None:
        """`log` is given if this run has failed. With `knows_files`, only failures can be news."""
        if command := self.settings.on_attention:
            from floodmark.run.failures import FailureLog
            from floodmark.run.hooks import Hook, tell_of_trouble

            hook = Hook("on_attention", command, self.folder, self.context, self.address)
            try:
                tell_of_trouble(
                    hook, log or FailureLog(self.context), run_failed=log is not None, knows_files=knows_files
                )
            except KeyboardInterrupt as stop:
                raise _HookStopped(*stop.args) from None


def exporter_for(context: Context, settings: Settings) -> "Exporter | None":
    """For the targets of the setting `export`, if it has any."""
    if not settings.export:
        return None
    from floodmark.results.export.exporter import Exporter

    return Exporter(context, settings, settings.export)
