"""The bad lines of the built-in Streaming jobs: those in a file's head, and the records of all the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from floodmark.engines.base import Reject
from floodmark.sources.verdict import Verdict
from floodmark_streaming.rejects import HEADER, NOT_A_ROW, PREFIX
from floodmark_streaming.table.schema import Layout

if TYPE_CHECKING:
    from floodmark_streaming.table.reader import Sample


def verdict_of(sample: "Sample", whole: bool, remedies: Mapping[str, str]) -> Verdict:
    """A file whose head is only partly bad goes through the job, which counts the bad lines of all of it."""
    bad = sum(sample.bad.values())
    if bad > sample.good and (whole or not sample.good):
        reason = max(sample.bad, key=sample.bad.__getitem__)
        lines = f"{bad:,} of its {'' if whole else 'first '}{bad + sample.good:,} lines"
        return Verdict(
            fault=f"{lines} are bad ({reason}), such as '{sample.example[:80]}'. {remedies[reason]}"
        )
    blank = whole and not sample.good
    if blank and (fault := only_titles(sample.passed_over)):
        return Verdict(fault=f"{fault}. {remedies[NOT_A_ROW]}")
    sound = _sound(sample.layout, sample.layout_changed, sample.splittable)
    return replace(sound, blank=True, passed_over=sample.passed_over) if blank else sound


@lru_cache(maxsize=64)
def _sound(layout: str, changes_layout: bool, splittable: bool) -> Verdict:
    return Verdict(
        changes_layout=changes_layout,
        layout=layout,
        splittable=splittable,
        knows_headers=True,
        takes_ranges=bool(layout) and not changes_layout,
        header_lines=Layout.loads(layout).skip if layout else 0,
    )


def only_titles(passed_over: Sequence[tuple[str, str]]) -> str:
    """The fault of a file with no rows, if it has one. A title is known only by what follows it."""
    texts = [text for _, text in passed_over if not text.lower().lstrip('"').startswith("sep=")]
    if not texts or any(kind == HEADER for kind, _ in passed_over):
        return ""
    return f"it holds no row and no header, only text such as '{texts[0][:80]}'"


def rejects_in(records: bytes) -> Iterator[Reject]:
    for record in records.split(b"\n")[:-1]:
        file, reason, line = record.removeprefix(PREFIX).split(b"\t", 2)
        yield Reject(int(file), reason.decode(), line)
