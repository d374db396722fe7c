"""What a run tells its caller."""

from collections import Counter

from msgspec import Struct

from floodmark.plan.decisions import Action


class FileOutcome(Struct, frozen=True, gc=False):
    path: str
    action: Action
    reason: str
    batch: int | None
    """None if nothing was committed for it: it waits, or this is a dry run."""


class BadLines(Struct, frozen=True, order=True):
    """The lines of one file that the job rejected."""

    path: str
    batch: int
    lines: int
    reason: str
    """How many they are and why they are bad, with the remedy."""
    needs_attention: bool
    """They exceed `max_bad_lines`, and have not been dismissed."""


class RunResult(Struct, kw_only=True):
    pipeline: str
    dry_run: bool = False
    batches: list[int] = []
    files: list[FileOutcome] = []
    """Every file that the run did something about, or that waits."""
    published: list[str] = []
    """Names in `results/`."""
    counters: dict[str, dict[str, int]] = {}
    applications: list[str] = []
    warnings: list[str] = []
    held: int = 0
    """How many files are held, by this run or earlier ones."""
    watermark_ms: int = 0
    notes: list[str] = []
    """How the job did its work."""
    bad_lines: list[BadLines] = []

    def paths(self, *actions: Action) -> list[str]:
        return sorted(file.path for file in self.files if file.action in actions)

    @property
    def processed(self) -> list[str]:
        """The files that were counted: for the first time, as far as they grew, or again."""
        return self.paths(Action.COUNT, Action.GROW, Action.REDO)

    @property
    def tally(self) -> Counter[Action]:
        return Counter(file.action for file in self.files)

    @property
    def exit_code(self) -> int:
        stopped = not self.dry_run and self.paths(Action.HOLD, Action.QUARANTINE)
        return 3 if stopped or any(each.needs_attention for each in self.bad_lines) else 0
