"""SQL that reads numbers and times as people spell them, and tells what kind of value a text is.

DuckDB's own casts would round `1.5` to an integer and drop the zero of `01234`, so each is checked first.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from floodmark.jobs.sql.connection import text, texts
from floodmark.jobs.sql.found import NULL_WORD
from floodmark.jobs.sql.input.decimals import AMBIGUOUS, Convention
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.state import INSTANT, Note, Order

NULL_WORDS = ("n/a", "na", "#n/a", "null", "none", "\\n", "-")
"""In any letter case, these are NULL among numbers, times and booleans."""

DAY = r"\d{4}-\d\d?-\d\d?"
_ZONE = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
_CLOCK = rf"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?({_ZONE})?"
_FLOAT = r"-?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{4}"
_SHORT_YEAR = rf"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?-{_MONTH}-\d\d"
_DAYS = (
    rf"\d{{4}}[-/]\d\d?[-/]\d\d?|\d{{4}}\.\d\d\.\d\d|{_YEAR_LAST}|{_SHORT_YEAR}"
    rf"|\d\d?\.?[-/ ]{_MONTH}\.?[-/ ]\d{{4}}|{_MONTH}\.? \d\d?,? \d{{4}}"
)
_PLAIN_FORMATS = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
_ORDERED_FORMATS = {Order.DAY_FIRST: "%d %m %Y", Order.MONTH_FIRST: "%m %d %Y"}
_TO_THE_SECOND = ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S"]
_USUAL_TIME = r"2\d{3}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?"


class Read(NamedTuple):
    """SQL for what a text turns out to be."""

    plain: str
    """The value as DuckDB's casts take it."""
    kind: str
    """NULL if it is blank. "digits" is a number that a cast would change."""
    note: str
    """A `Note`, or NULL."""


@dataclass(frozen=True)
class Spelling:
    timezone: str = "UTC"
    date_format: str = ""
    convention: Convention = Convention.POINT

    def usual(self, layers: Layers, value: str, kind: str, *, zoned: bool = True) -> str:
        """The value in a type if it is spelt as usual, which is far quicker to know than its kind."""
        cast = f"try_cast({value} AS {kind})"
        if kind == "BOOLEAN":
            return f"CASE {value} WHEN 'true' THEN true WHEN 'false' THEN false END"
        if kind == "BIGINT":
            cast = layers.let(cast)
            return f"CASE WHEN strlen({value}) < 16 AND {cast}::VARCHAR = {value} THEN {cast} END"
        if kind == "DOUBLE":
            return self._usual_float(value)
        if kind == "DATE":
            return f"CASE WHEN {value} LIKE '2___-__-__' THEN {cast} END"
        if kind not in ("TIMESTAMP", INSTANT):
            return f"NULL::{kind}"
        instant = self.local(f"try_cast({value} AS TIMESTAMPTZ)", kind)
        with_zone = rf"WHEN regexp_full_match({value}, '{_USUAL_TIME}(Z|[+-]\d\d:?\d\d)') THEN {instant} "
        if self.timezone == "UTC" and kind == "TIMESTAMP":
            in_utc = f"try_strptime({value}, '%Y-%m-%dT%H:%M:%SZ')"
            with_zone = f"WHEN strlen({value}) = 20 THEN {in_utc} {with_zone}"
        return (
            f"CASE WHEN strlen({value}) = 19 THEN try_strptime({value}, {texts(_TO_THE_SECOND)})::{kind} "
            f"{with_zone * zoned}WHEN regexp_full_match({value}, '{_USUAL_TIME}') THEN {cast} END"
        )

    def _usual_float(self, value: str) -> str:
        mark = "," if self.convention is Convention.COMMA else r"\."
        plain = f"replace({value}, ',', '.')" if self.convention is Convention.COMMA else value
        usual = rf"regexp_full_match({value}, '-?(0|[1-9]\d{{0,14}})({mark}\d+)?') AND strlen({value}) < 19"
        if self.convention in (Convention.OPEN, Convention.UNCLEAR):
            usual += f" AND NOT regexp_full_match({value}, '{AMBIGUOUS}')"
        return f"CASE WHEN {usual} THEN try_cast({plain} AS DOUBLE) END"

    def local(self, instant: str, kind: str) -> str:
        """An instant as a timestamp, which is the local time in the option `timezone`."""
        if kind == INSTANT:
            return instant
        return f"make_timestamp(epoch_us({instant}))" if self.timezone == "UTC" else f"{instant}::TIMESTAMP"

    def moment(self, plain: str, kind: str = "TIMESTAMP") -> str:
        """A plain cast to a timestamp would drop the offset."""
        zoned = rf"try_cast(regexp_replace({plain}, ' ([-+Z][\d:]*)$', '\1') AS TIMESTAMPTZ)"
        local = self.local(zoned, kind)
        return f"CASE WHEN {_is_zoned(plain)} THEN {local} ELSE try_cast({plain} AS {kind}) END"

    def number(self, layers: Layers, value: str) -> Read:
        """For a value without padding. Its kind is NULL unless it is a number."""
        plain = layers.let(self.plain_number(value))
        figures = rf"strlen(trim(regexp_replace({plain}, '[eE].*|\D', '', 'g'), '0'))"
        kind = (
            rf"CASE WHEN regexp_full_match({plain}, '-?(0|[1-9]\d{{0,14}})') THEN 'integer' "
            rf"WHEN regexp_full_match({plain}, '-?[1-9]\d*') "
            f"THEN if(try_cast({plain} AS BIGINT) IS NULL, 'digits', 'long') "
            rf"WHEN regexp_full_match({plain}, '{_FLOAT}') "
            f"THEN if({figures} <= 17 AND isfinite(try_cast({plain} AS DOUBLE)), 'float', 'digits') "
            rf"WHEN regexp_full_match({plain}, '[-+]?\d+(\.\d*)?') THEN 'digits' "
            f"WHEN regexp_full_match({plain}, '(?i)nan|-?inf(inity)?') THEN 'float' END"
        )
        with_comma = r"-?\d[\d. ]*,[\d,.]*\d"
        doubt, note = {
            Convention.LIKELY_POINT: (with_comma, Note.UNDECIDED),
            Convention.OPEN: (f"{with_comma}|{AMBIGUOUS}", Note.UNDECIDED),
            Convention.UNCLEAR: (AMBIGUOUS, Note.AMBIGUOUS),
        }.get(self.convention, ("", None))
        doubtful = f"WHEN regexp_full_match({value}, '{doubt}') THEN '{note}' " if note else ""
        return Read(
            plain, layers.let(kind), f"CASE {doubtful}WHEN {plain} <> {value} THEN '{Note.RESPELT}' END"
        )

    def plain_number(self, value: str) -> str:
        """With a decimal point, and nothing between the thousands."""
        cases = {}
        for mark, other in (",.", ".,") if self.convention is Convention.COMMA else (".,", ",."):
            if mark == "." or self.convention in (Convention.COMMA, Convention.UNCLEAR):
                # Spaces count only with a fraction, since telephone numbers have them too.
                spaced = rf"([ '\xa0\x{{202f}}]\d{{3}})+[{mark}]\d+"
                grouped = rf"[1-9]\d{{0,2}}(([{other}]\d{{3}})+([{mark}]\d+)?|{spaced})"
                bare = rf"regexp_replace({value}, '[^-+\deE{mark}]', '', 'g')"
                cases[rf"-?(\d+[{mark}]\d+([eE][-+]?\d+)?|{grouped})"] = f"replace({bare}, ',', '.')"
        whens = (f"WHEN regexp_full_match({value}, {text(each)}) THEN {then}" for each, then in cases.items())
        return f"CASE {' '.join(whens)} ELSE {value} END"

    def time(self, layers: Layers, value: str, orders: list[Order], *, declared: bool = False) -> Read:
        """For a value without padding. Its kind is NULL unless it is a date or a timestamp."""
        days = rf"{_DAYS}|[^ T]+" if self.date_format else _DAYS
        found = layers.let(
            rf"regexp_extract({value}, '^({days})(?:(?:,? +|T|:)(\d\d?:.*))?$', ['day', 'clock'])"
        )
        day, clock = f"{found}.day", f"{found}.clock"
        formats = texts([*_PLAIN_FORMATS, *(_ORDERED_FORMATS[each] for each in orders)])
        parsed = (
            rf"CASE WHEN regexp_full_match({day}, '{_DAYS}') AND regexp_matches({day}, '\d{{4}}') "
            rf"THEN try_strptime(regexp_replace({day}, '[-/., ]+', ' ', 'g'), {formats}) END"
        )
        own = whole = "NULL::TIMESTAMP"
        if self.date_format:
            # Such a format as %Y%m%d would make dates of whole numbers, unless the column is known to be one.
            may = "true" if declared else rf"NOT regexp_full_match({value}, '[\d.]{{1,7}}|\d+')"
            own_formats = texts(_with_either_year(self.date_format))
            own, whole = (
                layers.let(f"CASE WHEN {may} THEN try_strptime({each}, {own_formats}) END")
                for each in (day, value)
            )
        of_12_hours = f"try_strptime(upper({clock}), ['%I:%M %p', '%I:%M:%S %p', '%I:%M:%S.%f %p'])"
        plain_clock = f"coalesce(strftime({of_12_hours}, '%H:%M:%S.%f'), replace({clock}, ',', '.'))"
        plain = layers.let(
            f"coalesce(strftime(coalesce({own}, {parsed}), '%Y-%m-%d') || "
            f"if({clock} = '', '', ' ' || {plain_clock}), {whole}::VARCHAR)"
        )
        kind = layers.let(
            f"CASE WHEN NOT regexp_full_match({plain}, '{DAY}({_CLOCK})?') OR {self.moment(plain)} IS NULL "
            f"THEN NULL WHEN strlen({plain}) <= 10 THEN 'date' ELSE 'timestamp' END"
        )
        first, second = (rf"try_cast(regexp_extract({day}, '^(\d+)\D(\d+)', {n}) AS INT)" for n in (1, 2))
        note = (
            f"CASE WHEN {own} IS NOT NULL OR {whole} IS NOT NULL THEN '{Note.RESPELT}' "
            f"WHEN regexp_full_match({day}, '{_SHORT_YEAR}') THEN '{Note.SHORT_YEAR}' "
            f"WHEN {kind} IS NULL THEN NULL "
            f"WHEN regexp_full_match({day}, '{_YEAR_LAST}') THEN CASE WHEN {second} > 12 "
            f"THEN '{Order.MONTH_FIRST}' WHEN {first} > 12 OR contains({day}, '.') "
            f"THEN '{Order.DAY_FIRST}' ELSE '{Note.DAY_OR_MONTH}' END "
            f"WHEN {_is_zoned(plain)} THEN '{Note.ZONED}' "
            f"WHEN replace({value}, 'T', ' ') <> {plain} THEN '{Note.RESPELT}' END"
        )
        return Read(plain, kind, note)

    def survey(self, layers: Layers, raw: str, *, numbers: bool = True) -> Read:
        """For a value of any column. A JSON string is never a number or a boolean."""
        value = layers.let(f"nullif(trim({raw}), '')")
        time = self.time(layers, value, list(Order))
        word = f"CASE WHEN {is_null_word(value)} THEN '{NULL_WORD}' ELSE 'text' END"
        note = layers.let(time.note)
        kinds = [time.kind, f"CASE WHEN {note} = '{Note.SHORT_YEAR}' THEN 'date' END"]
        notes = [note]
        if numbers:
            number = self.number(layers, value)
            kinds += [number.kind, f"CASE WHEN lower({value}) IN ('true', 'false') THEN 'boolean' END"]
            notes.append(number.note)
        blank = f"{value if numbers else raw} IS NULL"
        kind = f"CASE WHEN NOT {blank} THEN coalesce({', '.join(kinds)}, {word}) END"
        return Read(value, kind, f"coalesce({', '.join(notes)})")


def is_null_word(value: str) -> str:
    return f"lower({value}) IN ({', '.join(map(text, NULL_WORDS))})"


def _with_either_year(date_format: str) -> list[str]:
    """%Y would take 24 for the year 0024, so %y is tried first wherever separators show the year's length."""
    return [re.sub(r"(?<![A-Za-z])%[yY](?!%)", year, date_format) for year in ("%y", "%Y")]


def _is_zoned(plain: str) -> str:
    return rf"(strlen({plain}) > 16 AND regexp_matches({plain}, ':\d\d(\.\d+)?{_ZONE}$'))"
