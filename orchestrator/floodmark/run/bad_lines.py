"""Count each content's bad lines, hold them against `max_bad_lines`, and put them into words.

The ranges say how many lines were bad. A content that has any also keeps their sum, as `rejections`, so that
a growing log is judged by all its lines so far without a look at its earlier batches.

A script may reject lines that cannot be traced to one file, as a reducer does. Those are held against all the
lines of their group, and are told under the name of the group's first file.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from floodmark.common.remedies import Remedy
from floodmark.ledger.entries import first_batch_of
from floodmark.ledger.history import History
from floodmark.log.records import Content, GroupRecord, Manifest, Rejections
from floodmark.plan.decisions import Plan, Selection
from floodmark.run.outcomes import BadLines

ALWAYS_ALLOWED = 2

Advice = Callable[[str], str]
"""Says what to do about the lines that were rejected for a reason."""


@dataclass(slots=True)
class _Sum:
    """The lines of one content in some groups."""

    lines: int = 0
    bad: int = 0
    untraced: int = 0
    group_lines: int = 0
    """How many lines the groups of the untraced ones have."""
    reasons: Counter[str] = field(default_factory=Counter)

    @property
    def reason(self) -> str:
        return self.reasons.most_common(1)[0][0]


def dismissible(history: History, plan: Plan, named: Selection) -> dict[str, Content]:
    """By id, the named contents that have too many bad lines, as the plan leaves them."""
    if not named:
        return {}
    found = {}
    for recorded in history.flawed():
        if recorded.rejections and recorded.rejections.excess_in:
            planned = plan.contents.get(recorded.id, recorded)
            if any(map(named.names, (recorded.path, *recorded.paths, *planned.paths))):
                found[recorded.id] = planned
    return found


def with_rejections(
    history: History, plan: Plan, groups: Sequence[GroupRecord], dismissed: Iterable[str], percent: float
) -> list[Content]:
    """The contents for the next batch's manifest. `groups` has its new groups and those that it trims."""
    batch, dismissed = history.batch + 1, set(dismissed)
    new = [record for record in groups if record.group.batch == batch]
    losing = [*plan.withdraws, *history.groups(plan.trims).values()]
    withdrawn = {each.content for record in losing for each in record.ranges}
    older = (withdrawn | dismissed) - plan.contents.keys()
    contents = {**plan.contents, **history.contents(older)}
    added = _sums(new, lambda key: bool(contents[key].rejections))
    recounted = {key for key in withdrawn if contents[key].rejections or key in added}
    # A log that gets its first bad lines has no sum of its earlier lines yet.
    grown = {each.content for each in plan.counts if each.source.start}
    recounted |= {key for key in grown & added.keys() if not contents[key].rejections}
    kept = _sums(_earlier_groups(history, plan, groups, recounted), recounted.__contains__)

    written = dict(plan.contents)
    for key in sorted(added.keys() | recounted | dismissed):
        count = contents[key].rejections
        if count and key in dismissed:
            count = replace(count, dismissed=count.bad, excess_in=0)
        earlier = kept.get(key, _Sum()) if key in recounted else count or _Sum()
        count = _judged(count, earlier, added.get(key, _Sum()), batch, percent)
        if count != contents[key].rejections:
            written[key] = replace(contents[key], batch=batch, rejections=count)
    return list(written.values())


def in_batch(manifest: Manifest, remedy: Advice) -> list[BadLines]:
    """The lines that one batch rejected, by file."""
    sums = _sums(manifest.own_groups)
    found = []
    for content in manifest.contents if sums else ():
        if own := sums.get(content.id):
            total = content.rejections
            excess = bool(total and total.excess_in == manifest.batch)
            lines = "new lines" if total and total.lines > own.lines else "lines"
            words = _words(own, lines, remedy) + (_way_out(content, own.bad) if excess else "")
            found.append(BadLines(content.path, manifest.batch, own.bad + own.untraced, words, excess))
    return sorted(found)


def among(contents: Iterable[Content], remedy: Advice) -> list[BadLines]:
    """All the bad lines of these contents, by file."""
    found = []
    for content in contents:
        if total := content.rejections:
            excess = bool(total.excess_in)
            words = _words(total, "lines", remedy) + (_way_out(content, total.bad) if excess else "")
            batch = total.excess_in or total.batch
            found.append(BadLines(content.path, batch, total.bad + total.untraced, words, excess))
    return sorted(found)


def _sums(
    groups: Sequence[GroupRecord], wanted: Callable[[str], bool] = lambda key: False
) -> Mapping[str, _Sum]:
    """By id, for the contents that have bad lines in these groups or are wanted."""
    sums = defaultdict[str, _Sum](_Sum)
    for record in groups:
        for each in record.ranges:
            if each.bad:
                sums[each.content].bad += sum(count for _, count in each.bad)
                sums[each.content].reasons.update(dict(each.bad))
        if record.untraced:
            first = sums[record.ranges[0].content]
            first.untraced += sum(count for _, count in record.untraced)
            first.group_lines += sum(each.lines for each in record.ranges)
            first.reasons.update(dict(record.untraced))
    for record in groups:
        for each in record.ranges:
            if each.content in sums or wanted(each.content):
                sums[each.content].lines += each.lines
    return dict(sums)


def _earlier_groups(
    history: History, plan: Plan, groups: Sequence[GroupRecord], keys: Collection[str]
) -> list[GroupRecord]:
    """These contents' groups of earlier batches, as they will be once the plan is committed."""
    withdrawn, rewritten = {each.group for each in plan.withdraws}, {each.group: each for each in groups}
    recorded = history.contents([key for key in keys if first_batch_of(key) <= history.batch]).values()
    found = {each.group: each for content in recorded for each in history.groups_of(content)}
    return [rewritten.get(group, each) for group, each in found.items() if group not in withdrawn]


def _judged(
    before: Rejections | None, earlier: _Sum | Rejections, added: _Sum, batch: int, percent: float
) -> Rejections | None:
    """`earlier` has the lines that stay of those which `before` counted."""
    lines, bad = earlier.lines + added.lines, earlier.bad + added.bad
    untraced = earlier.untraced + added.untraced
    if not (bad or untraced):
        return None
    if before is None:
        before = Rejections(batch, added.reason, 0, 0)
    dismissed = min(before.dismissed, bad)
    too_many = _exceeds(bad - dismissed, lines, percent)
    if (added.bad and too_many) or _exceeds(added.untraced, added.group_lines, percent):
        excess_in = batch
    elif too_many or bad + untraced >= before.bad + before.untraced:
        # Good lines that come later do not make up for those that were lost.
        excess_in = before.excess_in
    else:
        excess_in = 0
    latest, reason = (batch, added.reason) if added.reasons else (before.batch, before.reason)
    return Rejections(latest, reason, lines, bad, untraced, dismissed, excess_in)


def _exceeds(bad: int, lines: int, percent: float) -> bool:
    # A script may report more lines than it was given.
    return bad > ALWAYS_ALLOWED and 100 * bad / max(lines, bad) > percent


def _words(count: _Sum | Rejections, lines: str, remedy: Advice) -> str:
    parts = [f"{count.bad:,} of its {count.lines:,} {lines}"] if count.bad else []
    if count.untraced:
        parts.append(f"{count.untraced:,} lines of it or of the files that were counted with it")
    return f"{' and '.join(parts)} are bad ({count.reason}). {remedy(count.reason)}".rstrip()


def _way_out(content: Content, told: int) -> str:
    """`told` is how many of the content's bad lines the sentence before this one has named."""
    total = content.rejections
    assert total
    so_far = f"With {total.bad:,} of {total.lines:,} so far, that" if total.bad > told else "That"
    return (
        f" {so_far} is more than `max_bad_lines` allows. "
        f"If you can do without these lines, run {Remedy.for_file('dismiss', content.path)}"
    )
