"""The hooks `after_commit` and `on_attention`: shell commands that get one line of JSON on stdin.

What a hook is told comes from the manifests and the failure log, never from the memory of a run. After it
has succeeded, `hooks.json` notes how far it has heard. So a crash or a failure at any point can only make
it hear of something again, and never miss it.
"""

import tempfile
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from floodmark.common import logs
from floodmark.common.errors import EngineError, FloodmarkError, TimedOut
from floodmark.engines.processes import ProcessGroup, shell
from floodmark.ledger.history import History
from floodmark.log.layout import HOOKS_FILE, RESULTS
from floodmark.log.records import Head, Manifest
from floodmark.log.small_files import read_note, replace_small
from floodmark.operations.status import Trouble, held_among, quarantined_among
from floodmark.results.report.redaction import for_others
from floodmark.run import bad_lines
from floodmark.run.context import Context
from floodmark.run.failures import FailureLog
from floodmark.run.outcomes import BadLines
from floodmark.run.recovery import recovered
from floodmark.settings.address import Address
from floodmark.storage.base import Storage


@dataclass(frozen=True)
class Hook:
    setting: str
    command: str
    folder: Path
    context: Context
    address: Address

    def call(self, event: str, **facts: object) -> None:
        context = self.context
        message = {"event": event, "pipeline": context.name, "output": context.output.url, **facts}
        deadline = time.monotonic() + context.timeout if context.timeout else None
        # The messages leave out the command, since a webhook's URL is a secret.
        try:
            # From a file, the command may read as little as it likes, and floodmark never waits on a pipe.
            with logs.stage(self.setting), tempfile.TemporaryFile() as stdin, ProcessGroup(deadline) as group:
                stdin.write(msgspec.json.encode(for_others(self.address).fill(message)) + b"\n")
                stdin.seek(0)
                child = group.start(shell(self.command), cwd=self.folder, stdin=stdin)
                status = child.wait()
        except TimedOut:
            raise FloodmarkError(f"The hook `{self.setting}` was stopped at `timeout`.") from None
        except (EngineError, OSError) as error:
            raise FloodmarkError(f"The hook `{self.setting}` cannot run in {self.folder}: {error}") from None
        if status:
            how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            said = f":\n{child.stderr}" if child.stderr else "."
            raise FloodmarkError(f"The hook `{self.setting}` {how}{said}")

    def heard_until(self, history: History) -> int:
        """The last batch that it has heard of. It starts over if a restore has replaced that batch."""
        head = heads_heard(self.context.output).get(self.setting)
        return head.batch if head and history.has(head) else 0

    def note_heard(self, history: History) -> None:
        assert history.newest
        heads = heads_heard(self.context.output) | {self.setting: history.newest.head}
        replace_small(self.context.output, HOOKS_FILE, msgspec.json.encode(heads))


def heads_heard(output: Storage) -> dict[str, Head]:
    """By hook, the last batch that it has heard of."""
    return read_note(output, HOOKS_FILE, dict[str, Head]) or {}


@dataclass(frozen=True)
class _News:
    """The files that need attention, and of which `on_attention` has not heard."""

    held: list[Trouble] = field(default_factory=list)
    quarantined: list[Trouble] = field(default_factory=list)
    bad_lines: list[BadLines] = field(default_factory=list)


def tell_of_commits(hook: Hook) -> None:
    # A batch that a failed run left half applied is finished first, so that its result files are in place.
    history = recovered(hook.context)
    first = hook.heard_until(history) + 1
    if first > history.batch:
        return
    in_place: dict[str, bool] = {}
    for manifest in history.manifests(first):
        in_place |= dict.fromkeys([*manifest.retracts, *manifest.strays], False)
        in_place |= dict.fromkeys(manifest.publishes, True)
    hook.call(
        "commit",
        batches=list(range(first, history.batch + 1)),
        results=f"{hook.context.output.url}/{RESULTS}",
        published=sorted(name for name, there in in_place.items() if there),
        withdrawn=sorted(name for name, there in in_place.items() if not there),
    )
    hook.note_heard(history)


def tell_of_trouble(hook: Hook, log: FailureLog, *, run_failed: bool, knows_files: bool) -> None:
    """A failure is told even if the history cannot be read, since that may be the failure."""
    failures, history, news = log.pending(), None, _News()
    try:
        if log.ledger_works and not knows_files:
            found = History(hook.context.output, hook.context.ledger)
            if (heard := hook.heard_until(found)) < found.batch:
                news, history = _news_since(hook.context, found, heard), found
    except FloodmarkError:
        if not run_failed:
            raise
    if failures or news != _News():
        told = [
            {"ended_ms": run.ended_ms, "exit_code": run.exit_code, "error": run.error} for run in failures
        ]
        hook.call("attention", failures=told, **asdict(news))
    log.mark_heard(failures)
    if history:
        hook.note_heard(history)


def _news_since(context: Context, history: History, batch: int) -> _News:
    """The files that came to need attention in later batches, and that nobody has dealt with yet."""
    if batch and not any(map(_asks_for_attention, history.manifests(batch + 1))):
        return _News()
    rejected = bad_lines.among(history.flawed(), context.remedy)
    return _News(
        [each for each in held_among(history.held()) if each.batch > batch],
        [each for each in quarantined_among(history.quarantined()) if each.batch > batch],
        [each for each in rejected if each.needs_attention and each.batch > batch],
    )


def _asks_for_attention(manifest: Manifest) -> bool:
    counts = (content.rejections for content in manifest.contents)
    return bool(manifest.stopped) or any(each and each.excess_in == manifest.batch for each in counts)
