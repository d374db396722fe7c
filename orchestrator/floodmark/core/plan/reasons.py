"""The words for a hold: its cause, and the commands that end it."""

import shlex
from collections.abc import Mapping

from floodmark.records import Group

_SHOWN = 3


def argument(path: str) -> str:
    """A path as it can be pasted into a command."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def overwritten(path: str) -> str:
    redo = f"floodmark redo {argument(path)}"
    return (
        "it changed after it was counted, and the results keep the old version. "
        f"If this is a correction, run `{redo}`; if it is new data under an old name, `{redo} --keep-old`. "
        'To decide for all files, set `on_change` to "replace" or "add"'
    )


def changed_since_adoption(path: str) -> str:
    return (
        "it changed after it was adopted, and floodmark cannot tell how much of it was processed elsewhere. "
        f"`floodmark redo {argument(path)}` counts all of it, and `floodmark forget {argument(path)}` none"
    )


def unsound(path: str, fault: str) -> str:
    return (
        f"the results keep the old version, because the new one would be quarantined: {fault}. "
        f"Deliver a sound version, or withdraw the old one with `floodmark forget {argument(path)}`"
    )


def blocked(path: str, cause: str, group: Group, obstacles: Mapping[str, str]) -> str:
    redo = f"floodmark redo {argument(path)}"
    return (
        f"{cause}, but {_cannot_redo(group, obstacles)}. The results keep the old version. "
        f"Put back what was counted and run `{redo}`, or give up those rows with `{redo} --drop-missing`"
    )


def refusal(group: Group, obstacles: Mapping[str, str]) -> str:
    return (
        f"Nothing was changed: {_cannot_redo(group, obstacles)}. "
        "Put back what was counted, or add --drop-missing to give up those rows."
    )


def _cannot_redo(group: Group, obstacles: Mapping[str, str]) -> str:
    causes = [f"{path} {cause}" for path, cause in sorted(obstacles.items())[:_SHOWN]]
    more = f", and {len(obstacles) - _SHOWN:,} more" if len(obstacles) > _SHOWN else ""
    return f"batch {group.batch} cannot be redone, since {', '.join(causes)}{more}"
