"""The words for what stops a file: the cause, and the commands that end it."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime

from floodmark.common.remedies import Remedy
from floodmark.log.records import Cause, Content, Group

UNFINISHED = "unfinished when its file was rotated"
CONTINUED = "continued after its start was counted"
"""The reasons in `rejected.tsv` for half a line."""
NO_ROWS = "it holds no rows"
GAP = "lines of this log may have come and gone, since no file surely holds what runs last saw of it"
_SHOWN = 3


def held(content: Content) -> str:
    """The message for a held content.

    It is worded afresh each time, because a hold follows its content to other names.
    """
    assert content.hold
    path, detail = content.path, content.hold.detail
    redo, forget, dismiss = (Remedy.for_file(command, path) for command in ("redo", "forget", "dismiss"))
    keep, drop = (Remedy.for_file("redo", path, flag) for flag in ("--keep-old", "--drop-missing"))
    original = content.duplicate.path if content.duplicate else "another file"
    if content.hold.cause is Cause.COMPACTED:
        return (
            f"the folder's older part files ({detail}, with this one) have gone, and its newer ones have as "
            f"many rows, so a compaction may count twice. {forget} withdraws all the older ones. If they "
            f'were only cleared away, run {dismiss}, and set `on_change = "add"` to say so for good'
        )
    if not content.paths:
        back = f"Put it back and run {redo}"
        if content.hold.cause is Cause.GAP:
            # A later archive has mostly taken its name.
            back = "Put it back under a rotated name that is free, and `redo` that with --keep-old"
        return (
            "it is lost: the file went while it was held, so its new lines were never counted. "
            f"{back}, or accept the loss with {dismiss}"
        )
    return {
        Cause.OVERWRITTEN: (
            "it changed after it was counted, and the results keep the old version. "
            f"If this is a correction, run {redo}; if it is new data under an old name, {keep}; "
            f"to leave it out, {dismiss}. "
            'To decide for all files, set `on_change` to "replace" or "add"'
        ),
        Cause.GAP: (
            f"{GAP}. Put the missing archives back if you have them. {keep} counts this file and keeps the "
            f'rest. If you delete counted logs yourself, set `on_change = "add"` to say so for good'
        ),
        Cause.REWRITTEN: (
            "the counted part files of its folder or table have all gone, and the results keep their rows. "
            f"After an overwrite or a compaction, {redo} withdraws them and counts all the new parts. "
            f"If they were cleared away, {keep} counts the new ones too. {dismiss} leaves this one out. "
            'To decide for good, set `on_change = "replace"` if your job rewrites the folder, '
            'or "add" if you delete counted files'
        ),
        Cause.COPY: (
            f"it is a copy of {original}, and no rotation has followed. The hold ends by itself if one does. "
            f"{dismiss} leaves the copy out. If these are lines of their own, {keep} counts them"
        ),
        Cause.ADOPTED: (
            f"it changed after it was {detail or 'adopted'}, and floodmark cannot count the new part alone. "
            f"{redo} counts all of it, and {forget} none"
        ),
        Cause.UNSOUND: (
            "the results keep the old version, because the new one would be quarantined: "
            f"{detail.removesuffix('.')}. "
            f"Deliver a sound version, or withdraw the old one with {forget}"
        ),
        Cause.BLOCKED: (
            f"{detail}. The results keep the old version. "
            f"Put back what was counted and run {redo}, or give up those rows with {drop}"
        ),
        Cause.MISMATCH: f"{detail} {dismiss} leaves these lines out",
        Cause.DUPLICATE: (
            f"{detail}. If it is new data, {keep} counts it too. If it corrects or extends {original}, "
            f"{redo} counts it in that file's place. {forget if content.counted_in else dismiss} leaves "
            f"it out. To decide for all such files, set {_settings_for(content)}"
        ),
    }[content.hold.cause]


def quarantined(path: str, fault: str) -> str:
    dismiss = Remedy.for_file("dismiss", path)
    return f"{fault.removesuffix('.')}. It is tried again when it changes. To leave it out, run {dismiss}"


def _settings_for(content: Content) -> str:
    duplicate = content.duplicate
    if duplicate and not duplicate.proved:
        return '`on_duplicate = "count"`'
    return '`on_duplicate` to "count", or to "skip" to count only what they add'


def likeness(content: Content, length: int = 0) -> str:
    """How a duplicate, or a short twin, resembles its original. `length` is that of its file."""
    duplicate = content.duplicate
    if duplicate and not duplicate.overlap:
        return f"is named like another version of {duplicate.path}"
    if duplicate and duplicate.overlap < (length or (content.end.offset if content.end else 0)):
        return f"starts with {duplicate.overlap:,} bytes of {duplicate.path}"
    if duplicate and duplicate.path == content.path:
        return "has the same content as an earlier file of this name"
    return f"has the same content as {duplicate.path if duplicate else content.twin}"


def counted_twice(content: Content) -> str:
    forget, dismiss = (Remedy.for_file(command, content.path) for command in ("forget", "dismiss"))
    return f"it {likeness(content)}, and both count. {forget} withdraws this copy, and {dismiss} accepts it"


def rows_of(contents: Collection[Content], lines: int) -> str:
    """How much would be given up, and from which days."""
    days = sorted({datetime.fromtimestamp(each.mtime_ms / 1000, UTC).date() for each in contents})
    when = f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"
    files = f"{len(contents):,} file{'s' * (len(contents) != 1)}"
    return f"{lines:,} line{'s' * (lines != 1)} of {files}, last written {when}"


def cannot_redo(group: Group, obstacles: Mapping[str, str]) -> str:
    causes = [f"{path} {cause}" for path, cause in sorted(obstacles.items())[:_SHOWN]]
    more = f", and {len(obstacles) - _SHOWN:,} more" if len(obstacles) > _SHOWN else ""
    return f"batch {group.batch} cannot be redone, since {', '.join(causes)}{more}"
