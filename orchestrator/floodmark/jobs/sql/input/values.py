"""SQL that gives a raw value its column's type, and that tells when it cannot without changing the value."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from floodmark.jobs.sql.columns import ACCEPTED
from floodmark.jobs.sql.connection import name, texts
from floodmark.jobs.sql.found import Found, Path
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.raw import Document, Json, Raw, Text, Typed
from floodmark.jobs.sql.input.spellings import DAY, Spelling, is_null_word
from floodmark.jobs.sql.plan.query import Query
from floodmark.jobs.sql.state import INSTANT, LIST, STRUCT, Column, Note

_EXACT_NUMBER = re.compile(r"U?\w*INT(EGER)?|DECIMAL\(\d+,(?P<scale>\d+)\)")
_NESTED = re.compile(r"^(STRUCT|MAP|UNION)|\]$")


class Value(NamedTuple):
    sql: str
    misfit: str = "false"
    """True if the raw value does not fit, and never NULL."""
    novel: str = "false"
    """True if it fits, but has JSON keys that a survey must see."""
    is_there: str = "false"
    """For JSON: true if its key is surely there."""


def any_of(conditions: Iterable[str]) -> str:
    return f"({' OR '.join(each for each in conditions if each != 'false') or 'false'})".replace(
        "(false)", "false"
    )


@dataclass(frozen=True)
class Values:
    layers: Layers
    spelling: Spelling
    query: Query
    doubted: Collection[str]
    """The steps of the columns in which unusual spellings are read too. In the others they are misfits."""
    seeks_zones: bool = False
    """A time with an offset would change its column's type, so it is a misfit until it has been surveyed."""

    def of(self, raw: Raw, column: Column, found: Found, path: Path) -> Value:
        if isinstance(raw, Typed):
            return self._of_typed(raw, column, found, path)
        if isinstance(raw, Json):
            return self._of_json(raw, column, found, path)
        if column.type == "JSON":
            valid = self.layers.let(f"json_valid({raw.sql})")
            return Value(f"CASE WHEN {valid} THEN {raw.sql}::JSON END", f"coalesce(NOT {valid}, false)")
        if column.type in (STRUCT, LIST):
            document = Document(self.layers, raw.sql)
            inner = self._of_json(Json(document), column, found, path)
            broken = f"({raw.sql} IS NOT NULL AND {document.valid} IS NULL)"
            return Value(inner.sql, any_of([broken, inner.misfit]))
        return self._of_text(raw, column, path)

    def fields_of(self, raw: Json, columns: Iterable[Column], found: Found, above: Path) -> list[Value]:
        values = []
        for column in columns:
            inner = found.fields.get(column.name.lower(), Found())
            field = raw.field(self.spellings_of(column, inner))
            values.append(self._of_json(field, column, inner, (*above, column.step)))
        return values

    def spellings_of(self, column: Column, found: Found) -> list[str]:
        if column.key:
            return [column.key]
        return list(dict.fromkeys([column.name, *found.spellings, *self.query.spellings(column.name)]))

    def new_keys(
        self, raw: Json, columns: list[Column], values: list[Value], found: Found, whole: bool
    ) -> str:
        """Whether an object has a key that is wanted, in a spelling that no survey has seen."""
        known = [each for inner in found.fields.values() for each in inner.spellings]
        known += [each.key or each.name for each in columns]
        new = f"NOT list_contains({texts(known)}::VARCHAR[], floodmark_key)"
        if not whole:
            new += (
                f" AND list_contains({texts(each.step for each in columns)}::VARCHAR[], lower(floodmark_key))"
            )
        keys = raw.ask("json_keys", "[]")
        some = f"coalesce(len(list_filter({keys}, lambda floodmark_key: {new})) > 0, false)"
        complete = " AND ".join(each.is_there for each in values) or "true"
        return some if whole else f"CASE WHEN {complete} THEN false ELSE {some} END"

    def _of_json(self, raw: Json, column: Column, found: Found, path: Path) -> Value:
        let = self.layers.let
        if column.type == STRUCT:
            return self._struct(raw, column, found, path)
        json = let(f"coalesce({', '.join(raw.candidates)})")
        twice = " + ".join(f"({each} IS NOT NULL)::INT" for each in raw.candidates)
        if column.type == LIST:
            value = self._list(json, column, found, path)
        elif column.type == "JSON":
            value = Value(f"{json}::JSON")
        elif not column.type:
            value = Value("NULL", f"({json} IS NOT NULL)")
        else:
            is_string = f"""starts_with({json}, '"')"""
            string = f"CASE WHEN contains({json}, '\\') THEN {json}::JSON ->> '$' ELSE {json}[2:-2] END"
            plain = let(f"CASE WHEN {is_string} THEN {string} ELSE {json} END")
            if not column.declared and column.type in ("BIGINT", "DOUBLE", "BOOLEAN"):
                # A string is never such a value, so it keeps its quotes.
                plain = f"CASE WHEN {is_string} THEN if({is_null_word(plain)}, NULL, {json}) ELSE {json} END"
                plain = let(plain)
            value = self._of_text(Text(plain), column, path)
        novel = any_of([value.novel, f"{twice} > 1" if len(raw.pointers) > 1 else "false"])
        return Value(value.sql, value.misfit, novel, raw.is_there)

    def _struct(self, raw: Json, column: Column, found: Found, path: Path) -> Value:
        columns = list(column.fields)
        fields = self.fields_of(raw, columns, found, path)
        has_field, own = any_of(each.is_there for each in fields), raw.ask("json_type", "'NULL'")
        kind = self.layers.let(f"CASE WHEN {has_field} THEN 'OBJECT' ELSE coalesce({own}, 'NULL') END")
        packed = ", ".join(f"{name(each.name)} := {at.sql}" for each, at in zip(columns, fields, strict=True))
        whole = self.query.wants_all_of(path) and not column.declared
        new_keys = self.new_keys(raw, columns, fields, found, whole)
        new_keys = f"CASE WHEN {kind} = 'OBJECT' THEN {new_keys} ELSE false END"
        return Value(
            f"CASE WHEN {kind} = 'OBJECT' THEN struct_pack({packed}) END",
            any_of([f"{kind} NOT IN ('OBJECT', 'NULL')", *(each.misfit for each in fields)]),
            any_of([new_keys, *(each.novel for each in fields)]),
            f"({kind} <> 'NULL')",
        )

    def _list(self, json: str, column: Column, found: Found, path: Path) -> Value:
        is_array = f"starts_with({json}, '[')"
        items = f"CASE WHEN {is_array} THEN json_extract({json}, '$[*]')::VARCHAR[] END"
        value = self._items(items, lambda layers: Json(Document(layers, layers.item)), column, found, path)
        return value._replace(misfit=any_of([f"coalesce(NOT {is_array}, false)", value.misfit]))

    def _items(
        self, items: str, raw_of: Callable[[Layers], Raw], column: Column, found: Found, path: Path
    ) -> Value:
        layers = Layers(self.layers.depth + 1)
        inner = found.fields.get("", Found())
        item = replace(self, layers=layers).of(raw_of(layers), column.fields[0], inner, path)
        packed = f"struct_pack(value := {item.sql}, misfit := {item.misfit}, novel := {item.novel})"
        read = self.layers.let(layers.over_items(items, packed))
        value, misfit, novel = (
            f"list_transform({read}, lambda floodmark_read: floodmark_read.{each})"
            for each in ("value", "misfit", "novel")
        )
        return Value(value, *(f"coalesce(list_contains({each}, true), false)" for each in (misfit, novel)))

    def _of_typed(self, raw: Typed, column: Column, found: Found, path: Path) -> Value:
        own, kind = raw.type.id, column.type
        if kind == STRUCT and own == "struct":
            inner = {key.lower(): each for key, each in raw.fields().items()}
            fields = {
                each.name: self.of(inner[each.step], each, Found(), (*path, each.step))
                if each.step in inner
                else Value("NULL")
                for each in column.fields
            }
            packed = ", ".join(f"{name(key)} := {each.sql}" for key, each in fields.items())
            value = f"CASE WHEN {raw.sql} IS NOT NULL THEN struct_pack({packed}) END"
            return Value(value, any_of(each.misfit for each in fields.values()))
        if kind == LIST and own == "list":
            return self._items(raw.sql, lambda layers: raw.item(layers.item), column, found, path)
        if kind == "JSON" and own != "varchar":
            return Value(f"to_json({raw.value})")
        if kind == "VARCHAR" or (kind == str(raw.type) and not raw.is_zoned):
            return Value(f"{raw.value}::{kind}")
        if not kind or (kind in (STRUCT, LIST) and own != "varchar"):
            return Value("NULL", f"({raw.sql} IS NOT NULL)")
        if raw.is_zoned and kind in ("TIMESTAMP", INSTANT):
            return Value(self.spelling.local(raw.value, kind))
        if column.declared or kind in (STRUCT, LIST, "JSON"):
            return self.of(Text(f"{raw.value}::VARCHAR"), column, found, path)
        value = self.layers.let(f"try_cast({raw.value} AS {kind})")
        return Value(value, f"(try_cast({value} AS {raw.type}) IS DISTINCT FROM {raw.sql})")

    def _of_text(self, raw: Text, column: Column, path: Path) -> Value:
        let, kind = self.layers.let, column.type
        if kind == "VARCHAR":
            return Value(raw.sql)
        if not kind or _NESTED.search(kind):
            blank = f"coalesce(trim({raw.sql}), '') = ''"
            nulls = f" OR {is_null_word(f'trim({raw.sql})')}" if column.null_words else ""
            return Value("NULL", f"NOT ({blank}{nulls})")
        is_doubted = path[0] in self.doubted
        # No usual spelling has padding, so a padded value is left to the careful pass like any unusual one.
        untrimmed = "" if is_doubted else raw.untrimmed
        if raw.instant and kind in ("TIMESTAMP", INSTANT):
            value = let(self.spelling.local(raw.instant, kind))
        else:
            zoned = kind == INSTANT or not self.seeks_zones
            value = let(self.spelling.usual(self.layers, untrimmed or raw.sql, kind, zoned=zoned))
        if not is_doubted:
            is_there = f"coalesce({untrimmed} <> '', false)" if untrimmed else f"{raw.sql} IS NOT NULL"
            return Value(value, f"CASE WHEN {value} IS NULL THEN {is_there} ELSE false END")
        rest = let(f"CASE WHEN {value} IS NULL THEN nullif(trim({raw.sql}), '') END")
        unusual = let(self._unusual(rest, column))
        misfit = f"({rest} IS NOT NULL AND {unusual} IS NULL AND NOT {is_null_word(rest)})"
        return Value(f"coalesce({value}, {unusual})", misfit)

    def _unusual(self, value: str, column: Column) -> str:
        """The value in the column's type, or NULL if that would be a guess or lose some of it."""
        kind = column.type
        if kind == "DATE" or kind.startswith("TIMESTAMP"):
            return self._unusual_time(value, column)
        exact = _EXACT_NUMBER.fullmatch(kind)
        if not (exact or kind in ("DOUBLE", "FLOAT")):
            fits = {
                "BOOLEAN": "true" if column.declared else f"lower({value}) IN ('true', 'false')",
                "TIME": rf"regexp_full_match({value}, '\d\d?:\d\d(:\d\d(\.\d{{1,6}}0*)?)?')",
            }.get(kind, "true")
            return f"CASE WHEN {fits} THEN try_cast({value} AS {kind}) END"
        plain, found, note = self.spelling.number(self.layers, value)
        cast, fits = f"try_cast({plain} AS {kind})", "true"
        if kind in ACCEPTED and not column.declared:
            # An integer too long for a float must be seen by a survey, which records it.
            fits = f"{found} IN {texts(sorted(ACCEPTED[kind] - (set() if column.long else {'long'})))}"
        elif exact:
            fits = (
                rf"(regexp_full_match({plain}, '[-+]?\d*(\.\d{{0,{exact['scale'] or 0}}}0*)?') "
                f"OR contains(lower({plain}), 'e') AND {cast}::DOUBLE = try_cast({plain} AS DOUBLE))"
            )
        return f"CASE WHEN {fits} AND {self._is_clear(note, column)} THEN {cast} END"

    def _unusual_time(self, value: str, column: Column) -> str:
        kind, orders = column.type, [column.order] if column.order else []
        plain, found, note = self.spelling.time(self.layers, value, orders, declared=column.declared)
        if kind in ("TIMESTAMP", INSTANT):
            cast, fits = self.spelling.moment(plain, kind), f"{found} IS NOT NULL"
        elif kind == "TIMESTAMP_NS":
            cast, fits = f"try_cast({plain} AS {kind})", f"regexp_full_match({plain}, '{DAY}( [0-9:.]+)?')"
        else:
            cast = f"try_cast({plain} AS {kind})"
            same = f"{found} IS NOT NULL AND {cast}::TIMESTAMP = {self.spelling.moment(plain)}"
            fits = same if column.declared else f"{found} = 'date'"
        return f"CASE WHEN {fits} AND {self._is_clear(note, column)} THEN {cast} END"

    def _is_clear(self, note: str, column: Column) -> str:
        """False for the spellings that a survey has to see, since it may then read the file otherwise."""
        doubts = [Note.UNDECIDED, Note.AMBIGUOUS]
        doubts += [Note.ZONED] * (self.seeks_zones and column.type == "TIMESTAMP")
        return f"coalesce({note}, '') NOT IN {texts(doubts)}"
