"""What floodmark needs from a job."""

import filecmp
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import msgspec

from floodmark.common.errors import FloodmarkError
from floodmark.common.findings import Finding
from floodmark.common.remedies import Remedy
from floodmark.engines.base import CallsJob, Counters, Engine, Outcome, Part, Reject, Source, Work
from floodmark.jobs.results import Results
from floodmark.log.records import Summary
from floodmark.sources.verdict import Verdict
from floodmark.storage.base import InputStorage
from floodmark_tasks.packs import BY_RANGE as BY_RANGE


class Measuring(Enum):
    """Where the gaps of a job's large files are measured, so that planning need not read them."""

    NEVER = auto()
    IN_THE_JOB = auto()
    IN_AN_EXTRA_JOB = auto()


@dataclass(frozen=True)
class OnNodes:
    """What a task needs to take a job's steps, with `floodmark_tasks/totals.py`."""

    steps: Mapping[str, object]
    job: CallsJob
    """With the files, modules and environment, and no calls yet."""
    rejects_in: Callable[[bytes], Iterable[Reject]]
    """Reads whole records of the bad lines that `partial` found there."""


@dataclass(frozen=True, slots=True)
class Growth:
    """How a job takes a file that has grown."""

    ranges: bool = False
    """It can be given the new lines alone. Otherwise the file is redone."""
    quoted: bool = False
    """A field in double quotes may hold line breaks."""


@dataclass(frozen=True)
class Counted:
    """A whole file whose lines are in the results."""

    source: Source
    batch: int
    """The first of the batches that counted them."""


class LayoutChanged(FloodmarkError):
    """A job met a header that moves the columns, in files that came with one layout. A run plans again."""

    def __init__(self, paths: Collection[str]) -> None:
        redo = Remedy.for_file("redo", min(paths))
        super().__init__(f"A later header moves the columns of {min(paths)}. Run {redo}.")
        self.paths = paths


@dataclass(frozen=True)
class Total:
    """All partials of one partition, added up."""

    partition: str
    file: Path | Part
    """It is empty if nothing adds to the partition, and a part only if the nodes merged it."""
    earlier: Collection[str] = ()
    """The names of the partition's result files before this batch."""

    @property
    def local(self) -> Path:
        assert isinstance(self.file, Path)
        return self.file


@dataclass(frozen=True)
class Final:
    """The result files of one total."""

    files: Mapping[str, Path | Part]
    """By name in `results/`."""
    outcome: Outcome | None = None
    """With the counters and bad lines, if an engine made them."""

    @classmethod
    def of(cls, folder: Path) -> "Final":
        return cls({file.relative_to(folder).as_posix(): file for file in files_in(folder)})


class Totals(ABC):
    """How a job's batches add up, in three steps: `partial`, `merge` and `final`. The rest has defaults.

    Totals are kept in partitions, such as one for each month, so that a batch merges only those it touches.
    A partition's name is safe as a file name. Several partitions may be worked on at once, in threads.
    """

    is_text = True
    """Its partials are worth compressing, and equal partials give equal results, byte for byte."""
    keeps_ranges = False
    """It has `regroup`, so one range of a group can be withdrawn alone."""
    has_own_final = False
    """The user wrote its `final`, so a change of the job makes all result files again."""

    @abstractmethod
    def partial(
        self, parts: Sequence[Part], folder: Path, by_range: bool, deadline: float | None
    ) -> Iterable[Reject]:
        """Write one partial for each partition into `folder`, named for it, and give the bad lines.

        `by_range` is set for a group of several ranges. With `keeps_ranges`, also write the file BY_RANGE.
        """

    @abstractmethod
    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        """Add up one partition's partials or totals. A single partial must be fit to serve as a total."""

    @abstractmethod
    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        """Make the partition's result files, as a rule in `work.scratch`."""

    @property
    def on_nodes(self) -> OnNodes | None:
        """With it, large totals are split and merged on the cluster."""
        return None

    def regroup(
        self, stored: Callable[[str], Path], slots: Collection[int], folder: Path, deadline: float | None
    ) -> Counters:
        """Write what `partial` would write for only these ranges, byte for byte, and return their counters.

        `stored` fetches BY_RANGE or one of the group's partials by its name. The ranges keep their slots.
        """
        raise NotImplementedError

    def same(self, one: Path, other: Path) -> bool:
        """Whether two partials or totals hold the same."""
        return filecmp.cmp(one, other, shallow=False)

    def stop(self) -> None:  # noqa: B027 (a command ends by the signal that stops the run)
        """End the steps that other threads have begun."""

    # The rest serves results that are one table, in typed files that must all have the same columns.

    def outdated(self) -> bool:
        """Whether the results of earlier batches must all be written again, as when a type has widened."""
        return False

    def restates(self) -> bool:
        """Whether the partials of earlier batches must all be made again, as when a lookup has changed."""
        return False

    def restate(self, stored: Sequence[Path], folder: Path, deadline: float | None) -> None:
        """Write a group's partials again: from its BY_RANGE, or from its partials if it has no such file."""
        raise NotImplementedError

    def types(self) -> object:
        """A value that changes whenever `final` has had to widen a type."""
        return None

    def parts(self, by_range: Path, folder: Path) -> list[Part]:
        """A group's own result files, made from its BY_RANGE. None, if its rows go into the totals."""
        return []

    def placeholder(self, folder: Path) -> Final:
        """The file that stands for the table while no other does."""
        return Final({})


class Job(ABC):
    """A subclass sets `fingerprint` and has `run`. The defaults suit a Streaming job that takes any text."""

    fingerprint: str
    """Changes when the same input would give other results: with the options and the user's scripts."""
    earlier_fingerprints: Collection[str] = ()
    """What formats 1 and 2 have for this same job. They are recognised, and never written."""
    encoding = "utf-8"
    """Of the input. A run checks every encoding but UTF-8, so by default a job may read binary files."""
    timezone = ""
    """The zone in which it counts days, if it has one. A query over its results uses the same."""
    totals: Totals | None = None
    """None for a job whose parts are its results."""
    has_own_merge = False
    """The user wrote how its totals add up, so `try` and `verify` test that."""
    measuring = Measuring.NEVER
    growth = Growth()
    results = Results()
    scripts: Sequence[str] = ()
    """The names of its mapper and reducer, if they are in `streaming/`."""
    state = ""
    """What it has learnt from its input so far. A batch records it, and `resume` gets it back."""
    joins: Sequence[str] = ()
    """The URLs of the other pipelines' outputs that it reads beside its input."""

    @abstractmethod
    def run(self, engine: Engine, work: Work) -> Outcome: ...

    def is_known_by(self, fingerprint: str) -> bool:
        """Whether a stored fingerprint is this job's."""
        return fingerprint == self.fingerprint or fingerprint in self.earlier_fingerprints

    def parts(self) -> Mapping[str, object]:
        """All that goes into the fingerprint, by what a message calls it. A Path stands for its contents."""
        return {}

    def part_digests(self) -> dict[str, str]:
        """What a batch records of `parts`. It stores no value, since one may be a secret."""
        return {called: _digest_of_part(value) for called, value in self.parts().items()}

    def changed_parts(self, summary: Summary) -> list[str]:
        """Those that differ, are new or have gone. There are none if the summary has no record of them."""
        before = summary.job_parts
        now = self.part_digests() if before else {}
        return [called for called in now | before if now.get(called) != before.get(called)]

    def guess_change(self, fingerprint: str) -> str:
        """The part that has changed, if a stored fingerprint alone can show it."""
        return ""

    def effect_of_change(self) -> str:
        """What becomes of the earlier data, now that this resumed job has accepted a change."""
        return "Earlier data then stays as it was counted."

    def resume(self, summary: Summary, batch: int = 0, *, afresh: bool = False) -> "Job":
        """The job for the batch that follows a summary. With `afresh`, nothing stored is kept."""
        return self

    def for_output(self, summary: Summary) -> "Job":
        """The job as an output with this summary runs it. Unlike `resume`, this loads nothing."""
        return self

    def takes_more_than(self, summary: Summary) -> bool:
        """Whether it may now take files that it refused as of a summary, although it is the same job."""
        return False

    def is_behind(self, summary: Summary) -> bool:
        """Whether data that it reads beside its input has changed since a summary, so that a batch is due."""
        return False

    def doubt(self) -> str:
        """Why the batch of a resumed job should wait until an operator accepts it, with the remedy."""
        return ""

    def withdraw(self, contents: Collection[str]) -> str:
        """Hear of contents that leave the results. Returns what it learnt from them alone, with a remedy."""
        return ""

    def check_batch(self) -> None:  # noqa: B027 (most jobs judge each group by itself)
        """Raise if the job cannot stand, now that it has seen all of a batch's files."""

    def left_out(self, summary: Summary, storage: InputStorage, files: Sequence[Counted]) -> dict[str, str]:
        """By path, the files with data that the job asks for and the results lack, each with the reason."""
        return {}

    def for_trial(self) -> "Job":
        """The same job, but writing nothing except its parts, and with all the user's steps in `run`."""
        return self

    def close(self) -> None:  # noqa: B027 (few jobs hold anything)
        """Free what a resumed job holds."""

    def preview(self, outcome: Outcome, folder: Path) -> list[bytes] | None:
        """A trial's result as lines, for a job whose result files are not text."""
        return None

    def examine(self, head: bytes, whole: bool) -> Verdict:
        """Judge a file by its first whole lines, up to HEAD_BYTES of them, as UTF-8 with "\\n" line ends.

        By default every file is accepted, since only the scripts know their input. An empty line may count.
        """
        return Verdict(blank=whole and not head)

    def remedy(self, reason: str) -> str:
        """What to do about lines that were rejected for this reason."""
        return ""

    def describe(self) -> list[str]:
        """What `try` and `status` say of how the job works, in whole sentences."""
        return []

    def check(self, engine: Engine) -> Iterable[Finding]:
        return engine.check(pig=False)


def fingerprint_of(definition: object, files: Mapping[str, Path] | None = None) -> str:
    """A digest of a job's name or commands and its options, and of the user's files and folders."""
    digest = hashlib.sha256(msgspec.json.encode(definition, order="sorted"))
    for name, top in sorted((files or {}).items()):
        for file in files_in(top):
            digest.update(msgspec.json.encode([name, file.relative_to(top).as_posix()]))
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:32]


def named(what: str, values: Mapping[str, object]) -> dict[str, object]:
    """Some of a job's parts, with names such as "the option `timezone`". A value of None is left out."""
    return {f"{what} `{key}`": value for key, value in values.items() if value is not None}


def _digest_of_part(value: object) -> str:
    return (fingerprint_of("", {"": value}) if isinstance(value, Path) else fingerprint_of(value))[:8]


def files_in(top: Path) -> list[Path]:
    """The file itself, or the files at any depth of a folder, in order and without Python's caches."""
    found = sorted(top.rglob("*")) if top.is_dir() else [top]
    return [file for file in found if file.is_file() and "__pycache__" not in file.parts]
