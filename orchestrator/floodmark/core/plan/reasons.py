"""The words for what stops a file: the cause, and the commands that end it."""

import shlex
from collections.abc import Mapping

from floodmark.records import Cause, Content, Group

UNFINISHED = "unfinished when its file was rotated"
CONTINUED = "continued after its start was counted"
"""The reasons in `rejected.tsv` for half a line."""
GREW = "it grew"
"""The reason for a file of which only the new lines are counted."""
NO_ROWS = "it holds no rows"
_SHOWN = 3


def argument(path: str) -> str:
    """A path as it can be pasted into a command."""
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def held(content: Content) -> str:
    """It is worded afresh each time, because a hold follows its content to other names."""
    assert content.hold
    path, detail = argument(content.path), content.hold.detail
    redo, forget, dismiss = (f"floodmark {command} {path}" for command in ("redo", "forget", "dismiss"))
    if not content.paths:
        return (
            "it is lost: the file went while it was held, so its new lines were never counted. "
            f"Put it back and run `{redo}`, or accept the loss with `{dismiss}`"
        )
    return {
        Cause.OVERWRITTEN: (
            "it changed after it was counted, and the results keep the old version. "
            f"If this is a correction, run `{redo}`; "
            f"if it is new data under an old name, `{redo} --keep-old`. "
            'To decide for all files, set `on_change` to "replace" or "add"'
        ),
        Cause.ADOPTED: (
            f"it changed after it was {detail or 'adopted'}, and floodmark cannot count the new part alone. "
            f"`{redo}` counts all of it, and `{forget}` none"
        ),
        Cause.UNSOUND: (
            f"the results keep the old version, because the new one would be quarantined: {detail}. "
            f"Deliver a sound version, or withdraw the old one with `{forget}`"
        ),
        Cause.BLOCKED: (
            f"{detail}. The results keep the old version. "
            f"Put back what was counted and run `{redo}`, or give up those rows with `{redo} --drop-missing`"
        ),
        Cause.MISMATCH: f"{detail} `{dismiss}` leaves these lines out",
        Cause.DUPLICATE: f"{detail}. `{redo}` counts it too, and `{dismiss}` leaves it out",
    }[content.hold.cause]


def likeness(content: Content) -> str:
    """How a duplicate, or a short twin, resembles its original."""
    duplicate = content.duplicate
    if duplicate and content.end and duplicate.overlap < content.end.offset:
        return f"starts with {duplicate.overlap:,} bytes of {duplicate.path}"
    return f"has the same content as {duplicate.path if duplicate else content.twin}"


def counted_twice(content: Content) -> str:
    path = argument(content.path)
    return (
        f"it {likeness(content)}, and both count. `floodmark forget {path}` withdraws this copy, "
        f"and `floodmark dismiss {path}` accepts it"
    )


def cannot_redo(group: Group, obstacles: Mapping[str, str]) -> str:
    causes = [f"{path} {cause}" for path, cause in sorted(obstacles.items())[:_SHOWN]]
    more = f", and {len(obstacles) - _SHOWN:,} more" if len(obstacles) > _SHOWN else ""
    return f"batch {group.batch} cannot be redone, since {', '.join(causes)}{more}"
