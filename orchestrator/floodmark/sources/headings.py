"""Count the titles and headers that a job passed over, in bounded room."""

from collections import Counter
from collections.abc import Iterable

from floodmark.log.records import Heading
from floodmark_streaming.rejects import TITLE

_MOST_LISTED = 40
_LONGEST = 200


class Headings:
    def __init__(self, found: Iterable[tuple[str, str]] = ()) -> None:
        """Takes the kind and the escaped text of each line."""
        self._lines = Counter[tuple[str, str]]()
        for kind, text in found:
            self.add(kind, text)

    @classmethod
    def of(cls, listed: Iterable[Heading]) -> "Headings":
        headings = cls()
        headings._lines.update({(each.kind, each.text): each.lines for each in listed})
        return headings

    def add(self, kind: str, text: str, lines: int = 1) -> None:
        text = f"{text[:_LONGEST]}..." if len(text) > _LONGEST else text
        listed = (kind, text) in self._lines or len(self._lines) < _MOST_LISTED
        self._lines[kind, text if listed else ""] += lines

    def listed(self) -> tuple[Heading, ...]:
        """The headings with titles first, as they come in a file."""
        found = (Heading(kind, text, lines) for (kind, text), lines in self._lines.items())
        return tuple(sorted(found, key=lambda each: (each.kind != TITLE, not each.text)))
