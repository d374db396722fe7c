"""A spreadsheet's last row often adds up those above it. Counting it too would double the sums."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from floodmark.jobs.base import LayoutChanged
from floodmark.jobs.sql.connection import text
from floodmark.jobs.sql.input.decimals import Convention
from floodmark.jobs.sql.input.lines import LINE, ShareFiles
from floodmark.jobs.sql.input.spellings import Spelling
from floodmark.jobs.sql.state import SLOT
from floodmark_streaming import lines
from floodmark_streaming.table import fields

TOTAL = "total"
"""The kind of line, beside a title and a header."""
_LABEL = re.compile(
    r"(?i)(grand |overall )?(totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|totalt|somme|suma|summa"
    r"|razem|итого|合计|总计|合計)( général| general| result)?:?"
)


def candidates(files: ShareFiles, last: Mapping[int, bytes], delimiter: str, width: int) -> dict[int, str]:
    """By slot, the last lines that are labelled as a total."""
    found = {}
    for slot, line in last.items():
        decoded = lines.decode(line)
        cells = [cell for cell in fields.split(decoded, delimiter) if cell] if _LABEL.search(decoded) else []
        if 1 < len(cells) <= width and _LABEL.fullmatch(cells[0]) and decoded.replace("\t", "").isprintable():
            if (source := files.work.files[slot]).start:
                raise LayoutChanged([source.path])  # Only the whole file can show what it adds up.
            found[slot] = decoded
    return found


def proved(
    files: ShareFiles, found: Mapping[int, str], rows: str, columns: Sequence[str], spelling: Spelling
) -> dict[int, str]:
    """Pass over and return those of the lines that have the sums of the rows above them."""
    if spelling.convention is not Convention.COMMA:
        spelling = replace(spelling, convention=Convention.UNCLEAR)
    numbers = ", ".join(f"try_cast({spelling.plain_number(each)} AS DOUBLE)" for each in columns)
    stacked = (
        f"SELECT {SLOT}, {LINE} = total AS is_total, unnest(range({len(columns)})) AS place, "
        f"unnest([{numbers}]) AS number FROM ({rows}) JOIN {_table(found)} USING ({SLOT})"
    )
    sums = files.cursor.rows(
        f"SELECT {SLOT}, list([own, above, count]) FROM (SELECT {SLOT}, "
        "max(number) FILTER (is_total) AS own, coalesce(fsum(number) FILTER (NOT is_total), 0) AS above, "
        "count(number) FILTER (NOT is_total) AS count "
        f"FROM ({stacked}) GROUP BY {SLOT}, place) WHERE own IS NOT NULL GROUP BY 1 ORDER BY 1"
    )
    totals = {}
    for slot, each in sums:
        agree = [(own, count) for own, above, count in each if math.isclose(own, above, abs_tol=1e-6)]
        # Beside its sums, such a row may have an average or a count.
        if (len(agree) == len(each) and any(count for _, count in agree)) or any(
            own and count > 1 for own, count in agree
        ):
            totals[slot] = found[slot]
            files.bad.pass_over(slot, TOTAL, found[slot].encode())
        else:
            files.bad.warn(slot, "its last row is labelled as a total, but has other numbers, so it counts")
    return totals


def without(rows: str, totals: Mapping[int, str]) -> str:
    if not totals:
        return rows
    joined = f"({rows}) LEFT JOIN {_table(totals)} USING ({SLOT})"
    return f"SELECT {SLOT}, {LINE} FROM {joined} WHERE {LINE} IS DISTINCT FROM total"


def _table(totals: Mapping[int, str]) -> str:
    values = ", ".join(f"({slot}, {text(line)})" for slot, line in totals.items())
    return f"(VALUES {values}) AS totals({SLOT}, total)"
