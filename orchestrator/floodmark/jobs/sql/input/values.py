"""SQL that tells what kind of value a piece of text or JSON is, whether it fits a type, and what it is there.

DuckDB's own casts would round `1.5` to an integer and drop the zero of `01234`, so each is checked first.
"""

import re
from enum import Enum

from floodmark.jobs.sql.columns import ACCEPTED, HOLD_ANYTHING, Found, type_of
from floodmark.jobs.sql.connection import name, text, texts
from floodmark.jobs.sql.state import LIST, STRUCT, Column


class Flavour(Enum):
    """How a file holds its values."""

    TEXT = "text"
    JSON = "JSON"
    TYPED = "typed"


_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_ZONE = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
_CLOCK = rf"[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?({_ZONE})?"
_FLOAT = r"-?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?"
USUAL = {
    # The usual spellings, far quicker to know than by `kind`. A plain cast of one is exact, or fails.
    "VARCHAR": "NOT contains({0}, chr(13))",
    "BOOLEAN": "{0} IN ('true', 'false')",
    "BIGINT": "strlen({0}) < 16 AND try_cast({0} AS BIGINT)::VARCHAR = {0}",
    "DOUBLE": r"regexp_full_match({0}, '-?(0|[1-9]\d{{0,8}})(\.\d{{1,8}})?')",
    "DATE": "{0} LIKE '2___-__-__'",
    "TIMESTAMP": "{0} LIKE '2___-__-_____:__:__'",
}
_EXACT_NUMBER = re.compile(r"U?\w*INT(EGER)?|DECIMAL\(\d+,(?P<scale>\d+)\)")
_NESTED = re.compile(r"^(STRUCT|MAP|UNION)|\]$")
_KINDS_OF_TYPES = {"VARCHAR": "text", "BOOLEAN": "boolean", "DATE": "date", "TIMESTAMP": "timestamp"}
_KINDS_OF_TYPES |= {"FLOAT": "float", "DOUBLE": "float"}


def kind(raw: str, flavour: Flavour) -> str:
    """NULL for a value that is missing or blank. "digits" is a number that a cast would change."""
    if flavour is Flavour.TEXT:
        value = f"trim({raw})"
        return (
            f"CASE WHEN {raw} IS NULL OR {value} = '' THEN NULL "
            f"WHEN regexp_matches({raw}, '^ *[-+.]?[.0-9]') THEN coalesce({_number(value)}, {_time(value)}) "
            f"WHEN lower({value}) IN ('true', 'false') THEN 'boolean' "
            f"WHEN lower({value}) IN ('nan', 'inf', '-inf', 'infinity', '-infinity') "
            "THEN 'float' ELSE 'text' END"
        )
    value = text_of(raw, flavour)
    return (
        f"CASE coalesce(json_type({raw}), 'NULL') WHEN 'NULL' THEN NULL WHEN 'OBJECT' THEN 'object' "
        f"WHEN 'ARRAY' THEN 'array' WHEN 'BOOLEAN' THEN 'boolean' WHEN 'VARCHAR' THEN {_time(value)} "
        f"ELSE coalesce({_number(value)}, 'float') END"
    )


def typed_kind(raw: str, own_type: str) -> str:
    """For a column of a Parquet file."""
    if re.fullmatch(r"U?(TINYINT|SMALLINT|INTEGER)|BIGINT", own_type):
        found = f"CASE WHEN {raw} BETWEEN -999999999999999 AND 999999999999999 THEN 'integer' ELSE 'long' END"
    else:
        found = text(_KINDS_OF_TYPES.get(own_type, own_type))
    return f"CASE WHEN {raw} IS NOT NULL THEN {found} END"


def _number(value: str) -> str:
    figures = rf"strlen(trim(regexp_replace({value}, '[eE].*|\D', '', 'g'), '0'))"
    return (
        rf"CASE WHEN regexp_full_match({value}, '-?(0|[1-9]\d{{0,14}})') THEN 'integer' "
        rf"WHEN regexp_full_match({value}, '-?[1-9]\d*') "
        f"THEN if(try_cast({value} AS BIGINT) IS NULL, 'digits', 'long') "
        rf"WHEN regexp_full_match({value}, '{_FLOAT}') "
        f"THEN if({figures} <= 17 AND isfinite(try_cast({value} AS DOUBLE)), 'float', 'digits') "
        rf"WHEN regexp_full_match({value}, '[-+]?\d+(\.\d*)?') THEN 'digits' END"
    )


def _time(value: str) -> str:
    return (
        f"CASE WHEN NOT regexp_full_match({value}, '{_DAY}({_CLOCK})?') "
        f"OR {_timestamp(value)} IS NULL THEN 'text' "
        f"WHEN strlen({value}) <= 10 THEN 'date' WHEN {_has_nanoseconds(value)} "
        "THEN 'nanoseconds' ELSE 'timestamp' END"
    )


def _has_nanoseconds(value: str) -> str:
    return rf"regexp_matches({value}, '\.\d{{6}}0*[1-9]')"


def _timestamp(value: str) -> str:
    """A time with an offset becomes local to the option `timezone`. A plain cast would drop the offset."""
    zoned = rf"regexp_replace({value}, ' ([-+Z][\d:]*)$', '\1')"
    return (
        rf"CASE WHEN strlen({value}) > 16 AND regexp_matches({value}, ':\d\d(\.\d+)?{_ZONE}$') "
        f"THEN try_cast({zoned} AS TIMESTAMPTZ)::TIMESTAMP "
        f"ELSE try_cast({value} AS TIMESTAMP) END"
    )


def text_of(raw: str, flavour: Flavour) -> str:
    return {Flavour.TEXT: raw, Flavour.JSON: f"({raw} ->> '$')", Flavour.TYPED: f"{raw}::VARCHAR"}[flavour]


def field_of(raw: str, spellings: list[str]) -> str:
    """One key of a JSON object, in whichever letter case it has."""
    return first_of([f"json_extract({raw}, {text(pointer(each))})" for each in spellings])


def first_of(values: list[str]) -> str:
    """The first JSON value that is not null."""
    known = (f"CASE WHEN json_type({each}) <> 'NULL' THEN {each} END" for each in values[:-1])
    return f"coalesce({', '.join([*known, values[-1]])})"


def pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def items_of(raw: str) -> str:
    return f"CASE WHEN json_type({raw}) = 'ARRAY' THEN json_extract({raw}, '$[*]') END"


def _nested(raw: str, flavour: Flavour) -> str:
    if flavour is Flavour.TEXT:
        return f"CASE WHEN json_valid({raw}) THEN {raw}::JSON ELSE to_json({raw}) END"
    return f"to_json({raw})" if flavour is Flavour.TYPED else raw


def _inner(raw: str, column: Column, found: Found) -> list[tuple[str, Column, Found]]:
    pairs = [(each, found.fields.get(each.name.lower(), Found())) for each in column.fields]
    return [(field_of(raw, list(inner.spellings) or [each.name]), each, inner) for each, inner in pairs]


def fits(raw: str, flavour: Flavour, column: Column, found: Found, depth: int = 0) -> str:
    """True or false, never NULL."""
    if column.type == "VARCHAR" or (flavour is Flavour.TYPED and not column.declared):
        return "true"
    if column.type == "JSON":
        return f"coalesce(json_valid({raw}), true)" if flavour is Flavour.TEXT else "true"
    if column.type in (STRUCT, LIST):
        raw, item = _nested(raw, flavour), f"floodmark_item_{depth}"
        if column.type == LIST:
            each = fits(item, Flavour.JSON, column.fields[0], found.fields.get("", Found()), depth + 1)
            inside = f"coalesce(list_bool_and(list_transform({items_of(raw)}, lambda {item}: {each})), true)"
        else:
            fields = _inner(raw, column, found)
            inside = " AND ".join(fits(at, Flavour.JSON, field, inner, depth) for at, field, inner in fields)
        own = "ARRAY" if column.type == LIST else "OBJECT"
        return (
            f"(CASE coalesce(json_type({raw}), 'NULL') WHEN 'NULL' THEN true WHEN '{own}' "
            f"THEN {inside} ELSE false END)"
        )
    value = text_of(raw, flavour)
    # A scalar type that no kind of text gives has come from a Parquet file.
    if column.declared or (column.type not in ("", *ACCEPTED) and not _NESTED.search(column.type)):
        rest = f"trim({value}) = '' OR {_is_exact(f'trim({value})', column.type)}"
    else:
        # An integer too long for a float must be seen by a survey, which records it.
        kinds = ACCEPTED.get(column.type, set()) - (set() if column.long else {"long"})
        rest = f"coalesce({kind(raw, flavour)}, '') IN {texts(['', *sorted(kinds)])}"
    usual = USUAL.get(column.type, "false") if column.declared or flavour is Flavour.TEXT else "false"
    usual = f"{usual.format(value)} AND try_cast({value} AS {type_of(column)}) IS NOT NULL"
    return f"(CASE WHEN {value} IS NULL OR ({usual}) THEN true ELSE coalesce({rest}, false) END)"


def _is_exact(value: str, declared: str) -> str:
    """A declared type takes what DuckDB can read as one, unless that would be a guess or lose some of it."""
    cast = f"try_cast({value} AS {declared})"
    if number := _EXACT_NUMBER.fullmatch(declared):
        plain = rf"regexp_full_match({value}, '[-+]?\d*(\.\d{{0,{number['scale'] or 0}}}0*)?')"
        scientific = f"contains(lower({value}), 'e') AND {cast}::DOUBLE = try_cast({value} AS DOUBLE)"
        return f"{cast} IS NOT NULL AND ({plain} OR {scientific})"
    if declared == "TIME":
        return rf"{cast} IS NOT NULL AND regexp_full_match({value}, '\d\d?:\d\d(:\d\d(\.\d{{1,6}}0*)?)?')"
    if declared == "TIMESTAMP_NS":
        return f"{cast} IS NOT NULL AND regexp_full_match({value}, '{_DAY}([ T][0-9:.]+)?')"
    if declared == "DATE" or declared.startswith("TIMESTAMP"):
        same = "true" if declared == "TIMESTAMP" else f"{cast}::TIMESTAMP = {_timestamp(value)}"
        return f"{_time(value)} IN ('date', 'timestamp') AND {same}"
    return f"{cast} IS NOT NULL"


def value_of(raw: str, flavour: Flavour, column: Column, found: Found, depth: int = 0) -> str:
    """For a value that fits."""
    if not column.type:
        return "NULL"
    if flavour is Flavour.TYPED and not (column.declared or column.type in HOLD_ANYTHING):
        return f"try_cast({raw} AS {type_of(column)})"
    if column.type == "JSON" and flavour is not Flavour.TEXT:
        return f"CASE WHEN json_type({_nested(raw, flavour)}) <> 'NULL' THEN {_nested(raw, flavour)} END"
    if column.type == LIST:
        item = f"floodmark_item_{depth}"
        each = value_of(item, Flavour.JSON, column.fields[0], found.fields.get("", Found()), depth + 1)
        return f"list_transform({items_of(_nested(raw, flavour))}, lambda {item}: {each})"
    if column.type == STRUCT:
        raw = _nested(raw, flavour)
        fields = (
            f"{name(each.name)} := {value_of(at, Flavour.JSON, each, inner, depth)}"
            for at, each, inner in _inner(raw, column, found)
        )
        return f"CASE WHEN json_type({raw}) = 'OBJECT' THEN struct_pack({', '.join(fields)}) END"
    value = text_of(raw, flavour)
    if column.type == "VARCHAR":
        return value
    if column.type == "TIMESTAMP":
        usual = USUAL["TIMESTAMP"].format(value)
        return (
            f"CASE WHEN {usual} THEN try_cast({value} AS TIMESTAMP) ELSE {_timestamp(f'trim({value})')} END"
        )
    padded = column.type in ("BIGINT", "DOUBLE", "DATE")  # These casts pass over spaces by themselves.
    return f"try_cast({value if padded else f'trim({value})'} AS {column.type})"
