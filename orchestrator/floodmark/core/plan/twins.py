"""Notice a new file with the same content as another. It may be meant, so it counts, with a warning."""

from collections.abc import Iterable, Sequence

from floodmark.core.plan.decisions import Action, Decision
from floodmark.records import Row


def new_digests(decisions: Sequence[Decision]) -> dict[str, str]:
    """By path."""
    new = (each.row for each in decisions if each.action is Action.COUNT and each.source)
    return {row.path: row.share.content.digest for row in new if row.share}


def twins(decisions: Sequence[Decision], earlier: Iterable[Row]) -> dict[str, str]:
    """For each new file that has a twin, the twin's path."""
    decided = {each.row.path for each in decisions}
    counted = [row for row in earlier if row.path not in decided and row.group]
    counted += [each.row for each in decisions if each.row.group or each.action is Action.REDO]
    first = {row.share.content.digest: row.path for row in counted if row.share}
    found = {path: first.setdefault(digest, path) for path, digest in new_digests(decisions).items()}
    return {path: twin for path, twin in found.items() if twin != path}
