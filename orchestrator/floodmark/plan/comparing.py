"""Does a file hold a content, lie inside it, or only begin like it?

A file holds a content if a digest over all of the content's bytes says so. A shorter file is inside a content
if it ends at a recorded digest, or is compared with a copy that is still there. Agreement at some earlier
point proves nothing.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from floodmark.log.records import Content, FileRecord, Point
from floodmark.plan.decisions import Reader
from floodmark.plan.draft import Draft
from floodmark.plan.tracks import Fit, Likeness, Track
from floodmark.sources.digests import agree
from floodmark.sources.inspection import LONG, Inspection
from floodmark.storage.base import FileInfo
from floodmark_tasks.digests import BLOCK_BYTES


@dataclass(frozen=True)
class Comparer:
    draft: Draft
    reader: Reader
    listing: Mapping[str, FileInfo]

    def compare(self, file: Inspection, track: Track, had: Point | None = None) -> Likeness | None:
        """`had` is where one of the content's files ended, which need not be where the content does."""
        lead = track.lead
        points = [*(track.content.points if track.content else ()), *(lead.points if lead else ())]
        if file.end and _starts_alike(file, points) and (found := self._prefix(file, track, had)):
            return found
        rows = next((point for point in points if point.offset == file.long_from), None)
        if rows and (own := file.known(rows)) and agree(own, rows):
            return Likeness(track, Fit.BEGINS_ALIKE, rows.offset)
        return None

    def holds(self, file: Inspection, end: Point | None, points: Iterable[Point] = ()) -> bool:
        """Whether the file starts with all the bytes up to `end`. The `points` only spare a reading."""
        if not (end and file.end and _starts_alike(file, (p for p in points if p.offset <= end.offset))):
            return False
        return self.reader.agrees(file.info, end)

    def may_hold(self, file: Inspection, content: Content) -> bool:
        """Whether only a file's gap can tell if it matches the content."""
        end = content.end
        if end is None or file.known(end) or not _starts_alike(file, content.points):
            return False
        return end.offset > BLOCK_BYTES or self.reader.agrees(file.info, end)

    def _prefix(self, file: Inspection, track: Track, had: Point | None) -> Likeness | None:
        assert file.end
        end, holder = self._longest(track, file.path)
        if holder is None and had and end and had.offset > end.offset and self.holds(file, had):
            end = had
        if end is None:
            return None
        if file.length >= end.offset:
            fit = Fit.EQUAL if file.length == end.offset else Fit.LONGER
            return Likeness(track, fit, end.offset) if self.holds(file, end) else None
        if holder:
            inside = self.reader.agrees(holder, file.end.point)
        else:
            ends = (point for point in self._digests(track, had) if point.offset == file.length)
            inside = any(self.holds(file, point) for point in ends)
        return Likeness(track, Fit.INSIDE, file.length) if inside else None

    def _longest(self, track: Track, other_than: str) -> tuple[Point | None, FileInfo | None]:
        """The content's end, and a file that reaches it. That file may have growth that is not counted."""
        end = track.content.end if track.content else None
        found = [(file.end.point, file.info) for file in track.files if file.end and file.path != other_than]
        found += [
            (record.end, record.seen)
            for record in self._records(track)
            if record.end and record.path != other_than and self.listing.get(record.path) == record.seen
        ]
        longest = max(found, key=lambda each: each[0].offset, default=None)
        return longest if longest and not (end and longest[0].offset < end.offset) else (end, None)

    def _digests(self, track: Track, had: Point | None) -> Collection[Point]:
        content = track.content
        if content is None:
            return ()
        ends = [had, *(record.end for record in self._records(track))]
        ends += [each.end for _, each in self.draft.past.ranges_of(content)]
        return [*content.points, *filter(None, ends)]

    def _records(self, track: Track) -> list[FileRecord]:
        records = map(self.draft.recorded_file, track.content.paths if track.content else ())
        return [record for record in records if record and record.content == track.id]


def repeats(file: Inspection, likeness: Likeness) -> bool:
    """Whether the two share more than two lines or more than 1 KiB, and more than a header."""
    enough = likeness.agreed > LONG or 0 < file.opening <= likeness.agreed
    return enough and likeness.agreed > file.header


def is_long(file: Inspection, likeness: Likeness) -> bool:
    """Whether the two share 1 KiB of rows, which is more than a usual banner."""
    return likeness.agreed >= file.long_from


def _starts_alike(file: Inspection, points: Iterable[Point]) -> bool:
    """Whether the file agrees with those of the points that are at hand, which takes no reading."""
    return all(agree(own, point) for point in points if (own := file.known(point)))
