"""The ways in which a job of the user's own commands adds a batch to its results."""

from enum import Enum

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import REDO_ALL
from floodmark.engines.base import Outcome, Part
from floodmark.log.records import Summary


class ScriptWay(Enum):
    """Each value is what a batch records as the job's state, and how a message names the way."""

    ALONE = "files for each batch"
    REDUCED = "a reducer over all batches"
    MERGED = ""
    """A total records only how it is partitioned."""


def was_per_batch(summary: Summary) -> bool:
    """Whether the output has files for each batch, although its summary records no way."""
    return bool(summary.groups and not summary.job_state and not summary.partitions)


def require_shape(shape: str, summary: Summary) -> None:
    """Partials stay as they were made, so another way or other partitions would count a key in two places."""
    stored = ScriptWay.ALONE.value if was_per_batch(summary) else summary.job_state
    if summary.groups and stored != shape:
        before, now = (each or "`merge` and no partition_by" for each in (stored, shape))
        raise SettingsError(
            f"The results so far were made with {before}, and cannot be added to those with {now}. "
            f"Run {REDO_ALL} to process every file again, or set `job` back."
        )


def of_reduced(*, combines: bool, is_first: bool) -> list[str]:
    kept = "kept, combined," if combines else "kept,"
    how = f"The mapper's output is {kept} and each batch runs the reducer over all of it."
    if not combines:
        how += " A `combiner` would make it as small as its keys."
    if is_first:
        how += " For a reducer with side effects, set `per_batch = true` (--per-batch) on a new output."
    return [how, "If the reducer's own output can be added up, `merge` is quicker."]


def of_merged(*, partitioned: bool) -> list[str]:
    cheaper = [] if partitioned else ["With `partition_by`, a batch would merge only the keys that it has."]
    return ["The command `merge` adds each batch's output to the total.", *cheaper]


def of_alone(*, asked: bool) -> list[str]:
    how = "The reducer runs on each batch alone, so a key may be in several result files."
    remedy = f" For one result over all batches, set `per_batch = false` and run {REDO_ALL}."
    return [how if asked else how + remedy]


def is_empty(part: Part) -> bool:
    info = part.storage.stat(part.path)
    return not (info and info.size)


def wrote_nothing(what_ran: str, outcome: Outcome) -> str:
    last = " | ".join(filter(None, map(str.strip, outcome.stderr().splitlines()[-5:])))
    said = f"Its stderr ends with: {last}" if last else "Its stderr is empty too"
    return f"{what_ran}, and wrote nothing. If a script needs other files, name them in `files`. {said}"
