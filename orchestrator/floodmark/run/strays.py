"""Find what batches that no longer exist have left, as after `batches/` is restored from a backup."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from floodmark.ledger.history import History
from floodmark.log.layout import PART, RESULTS, TOTALS
from floodmark.storage.base import Storage

_TOTAL = re.compile(r"(?P<batch>\d{6,})-(?P<partition>.+)")


@dataclass(frozen=True)
class Strays:
    parts: dict[str, int] = field(default_factory=dict)
    """Names in `results/`, each with its index."""
    totals: dict[str, str] = field(default_factory=dict)
    """Paths in `totals/`, each with its partition."""
    missing: frozenset[str] = frozenset()
    """The result files that those batches may have changed or withdrawn."""

    def __bool__(self) -> bool:
        return bool(self.parts or self.totals or self.missing)


def find_strays(output: Storage, history: History) -> Strays:
    """A rival's new files look the same. That does no harm, since the batch that moves them cannot win."""
    if not history.batch:
        return Strays()
    names, newest = output.names(RESULTS), history.batch - history.summary.restored
    known = {name for partition in history.partitions().values() for name in partition.results}
    # A partition's folder is looked into only after a loss, since there may be one for each day.
    passed = known if history.lost_batches else {name.partition("/")[0] for name in known}
    for folder in [name for name in names if not PART.search(name) and name not in passed]:
        if not folder.startswith((".", "_")) and output.stat(f"{RESULTS}/{folder}") is None:
            names += [file.path.removeprefix(f"{RESULTS}/") for file in output.walk(f"{RESULTS}/{folder}")]
    parts = (PART.search(name) for name in names)
    totals = (_TOTAL.fullmatch(name) for name in (output.names(TOTALS) if known else ()))
    found = Strays(
        {part.string: int(part["index"]) for part in parts if part and int(part["batch"]) > newest},
        {f"{TOTALS}/{each[0]}": each["partition"] for each in totals if each and int(each["batch"]) > newest},
    )
    if not (found or history.lost_batches):
        return found
    return Strays(found.parts, found.totals, frozenset(known | (history.parts().keys() - set(names))))


def lost_results(output: Storage, history: History) -> set[str]:
    """The result files of totals that are missing. Of a partition's folder, only the folder is looked for."""
    if not history.summary.partitions:
        return set()
    found = output.names(RESULTS)
    if digest_of_names(found) == history.summary.results:
        return set()
    names, tops = (name for each in history.partitions().values() for name in each.results), set(found)
    return {name for name in names if name.partition("/")[0] not in tops}


def digest_of_names(names: Iterable[str]) -> str:
    return hashlib.sha256("/".join(sorted(names)).encode()).hexdigest()[:16]
