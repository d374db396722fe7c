"""Explain a path: what is on record, and what the next run's plan says of it."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from floodmark.common.errors import SettingsError
from floodmark.common.remedies import Remedy
from floodmark.ledger.history import History
from floodmark.ledger.sqlite import ScratchLedger
from floodmark.log.records import Content, FileRecord, Heading, State, age_of
from floodmark.operations.lineage import Lineage
from floodmark.plan import reasons
from floodmark.plan.decisions import Action, Plan, Request
from floodmark.run.changes import find_changes
from floodmark.run.context import Context
from floodmark.sources.headings import Headings
from floodmark.sources.reader import Wait
from floodmark.sources.upstreams import Link
from floodmark.storage.base import FileInfo

_MOST_EARLIER = 5


class PassedOver(Struct, frozen=True):
    """Equal lines that are neither rows nor bad lines."""

    kind: str
    """One of "title", "header" and "total"."""
    text: str
    """Empty for all those of its kind that are too many to list."""
    lines: int


class Origin(Struct, frozen=True):
    """Where a file comes from that is one of an upstream pipeline's results."""

    pipeline: str
    """Its name, or its output if the settings do not name it."""
    output: str
    sources: list[str]
    """The paths in that pipeline's input that went into the file."""


class Explanation(Struct, frozen=True, kw_only=True):
    pipeline: str
    path: str
    state: str
    """A state on record, or "new", "waiting", "ignored", "withdrawn" or "unknown"."""
    batch: int | None = None
    """The batch that counted it, or else the one that last decided about it."""
    reason: str = ""
    present: bool = True
    next_action: Action | None = None
    """What a run would do about it now."""
    next_reason: str = ""
    notes: list[str] = []
    passed_over: list[PassedOver] = []
    results: list[str] = []
    """The names in `results/` that it went into, with the other files of its group."""
    origin: Origin | None = None


def why(context: Context, paths: Sequence[str]) -> list[Explanation]:
    """A folder stands for the files in it."""
    history = History(context.output, context.ledger)
    records = history.files_at(paths)
    records |= {each.path: each for path in paths for each in history.files_under(f"{path}/".lstrip("/"))}
    contents = history.contents({record.content for record in records.values() if record.content})

    def asked_about(new: list[FileInfo], _: object) -> list[FileInfo]:
        return [file for file in new if any(_within(file.path, path) for path in paths)]

    try:
        plan, stop = find_changes(context, history, context.reader(), Request(), asked_about).plan, []
    except SettingsError as error:
        plan, stop = Plan(), [f"Runs are stopped. {error}"]
    files = sorted({*records, *plan.waiting, *plan.files})
    wanted = [file for path in paths for file in [each for each in files if _within(each, path)] or [path]]
    upcoming = {path: (Action.WAIT, str(cause)) for path, cause in plan.waiting.items()}
    upcoming |= {
        path: (plan.actions[path], each.reason) for path, each in plan.files.items() if path in plan.actions
    }
    earlier: dict[str, list[str]] = {}
    counted: dict[str, list[int]] = {}
    left = (each for each in history.all_contents() if not each.paths and each.path in records)
    for content in sorted(left, key=lambda each: age_of(each.id)):
        if records[content.path].content != content.id:
            if content.hold:
                note = f"An earlier file of this name is listed, because {reasons.held(content)}."
                earlier.setdefault(content.path, []).append(note)
            elif content.counted_in:
                counted.setdefault(content.path, []).append(content.counted_in)
    for path, batches in counted.items():
        earlier.setdefault(path, []).append(_still_counting(batches))

    lineage = Lineage(history)

    @cache
    def lineage_of(link: Link) -> Lineage:
        """That pipeline's ledger is not known here, so its log is indexed."""
        return Lineage(History(link.upstream.output, ScratchLedger()))

    def origin(path: str) -> Origin | None:
        link = context.upstreams.link_of(path)
        if not link or link.name_of(path) not in link.upstream.files:
            return None
        sources = lineage_of(link).sources_of(link.name_of(path))
        return Origin(link.upstream.name, link.upstream.output.url, sources)

    def explain(path: str) -> Explanation:
        record = records.get(path)
        content = contents[record.content] if record and record.content else None
        found = _explain(
            context,
            history,
            path,
            record,
            content,
            upcoming.get(path),
            [*earlier.get(path, ())[-_MOST_EARLIER:], *stop],
        )
        results = lineage.results_of(history.groups_of(content)) if content else []
        return replace(found, results=results, origin=origin(path))

    return list(map(explain, dict.fromkeys(wanted)))


def _still_counting(batches: list[int]) -> str:
    """One sentence for all, since a log's last archive has a predecessor for each rotation."""
    first, last = min(batches), max(batches)
    where = f"batch {first}" if first == last else f"batches {first} to {last}"
    if len(batches) == 1:
        return f"An earlier file of this name still counts, in {where}."
    return f"{len(batches):,} earlier files of this name still count, in {where}."


def _within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


def _explain(
    context: Context,
    history: History,
    path: str,
    record: FileRecord | None,
    content: Content | None,
    upcoming: tuple[Action, str] | None,
    notes: list[str],
) -> Explanation:
    action, next_reason = upcoming or (None, "")
    present = bool(path) and context.input.stat(path) is not None
    rule = context.scope.ignores(path) if path else ""
    batch, link = None, context.upstreams.link_of(path)
    if record and record.state is State.REPLACED and record.gone:
        state, reason, batch = "withdrawn", record.reason, record.batch
    elif record:
        state, reason, batch = _decided(record, content)
        advice = [] if action is Action.WITHDRAW else _advice(history, record, content, State(state), present)
        # A counted result stays followed, whatever the rules say now.
        rule = "" if record.followed and not record.gone else rule
        notes = [*advice, *([f"It is now ignored: {rule}."] if rule else []), *notes]
    elif rule:
        state, reason = "ignored", rule
        notes = ["To count it, rename it or change the rule."]
    elif action is Action.WAIT:
        state, reason, action, next_reason = "waiting", next_reason, None, ""
        notes = [_WAITS[Wait(reason)].format(marker=context.scope.marker), *notes]
    elif present:
        state, reason = "new", "no run has seen it yet"
    elif link:
        state, reason = "unknown", f"it is none of the results that {link.upstream.name} has committed"
    else:
        state, reason = "unknown", f"there is no such file in {context.input.url}, and none is on record"
    return Explanation(
        pipeline=context.name,
        path=path,
        state=state,
        batch=batch,
        reason=reason,
        present=present,
        next_action=action,
        next_reason=next_reason,
        notes=notes,
        passed_over=[
            PassedOver(each.kind, each.text, each.lines) for each in _headings(history, record, content)
        ],
    )


def _headings(history: History, record: FileRecord | None, content: Content | None) -> Sequence[Heading]:
    if content is None:
        return record.passed_over if record else ()
    found = Headings()
    for _, counted in history.ranges_of(content):
        for each in counted.passed_over:
            found.add(each.kind, each.text, each.lines)
    return found.listed()


_WAITS = {
    Wait.OPEN: "The first run after its writer closes it takes it.",
    Wait.YOUNG: f"To take it now: {Remedy('run', '--settle', '0')}.",
    Wait.UNMARKED: "The first run that finds {marker} in its folder, or in one above it, takes it.",
    Wait.UNFINISHED: "It counts when it is finished, or when the file has been quiet for a minute.",
    Wait.COPY: "If the log is not truncated within a minute of the copy's last change, the copy is held.",
    Wait.UNCLEAR: "The first run after they have settled takes it.",
}


def _decided(record: FileRecord, content: Content | None) -> tuple[str, str, int]:
    """The state, its reason, and the batch to name."""
    if content is None:
        return str(record.state), record.reason, record.batch
    if content.hold:
        return State.HELD.value, reasons.held(content), content.hold.batch
    return content.state.value, record.reason, content.counted_in or record.batch


def _advice(
    history: History, record: FileRecord, content: Content | None, state: State, present: bool
) -> list[str]:
    notes = []
    redo, forget, dismiss = (Remedy.for_file(name, record.path) for name in ("redo", "forget", "dismiss"))
    if content and content.counted_in and not present:
        notes.append(f"The file is gone, and its rows stay in the results. {forget} withdraws them.")
    elif present:
        advice = {
            State.QUARANTINED: f"It is tried again when it changes, or on {redo}. {dismiss} ends this.",
            State.FORGOTTEN: f"None of its rows count. {redo} counts it again.",
            State.ADOPTED: f"It was processed elsewhere. {redo} counts it here.",
            State.DISMISSED: f"What it held when it was dismissed does not count. {redo} counts it.",
        }
        notes += [advice[state]] if state in advice else []
    if content and content.counted_in:
        if content.duplicate or content.twin:
            notes.append(f"It {reasons.likeness(content)}, and both count. {forget} withdraws this copy.")
        if content.changes_layout:
            notes.append("A later header moves its columns, so it is read whole each time that it grows.")
        rejected = history.bad_lines_file(content.counted_in)
        if record.reason and history.files.stat(rejected):
            notes.append(f"Its batch's bad lines are in {history.files.url}/{history.files.where(rejected)}.")
    return notes
