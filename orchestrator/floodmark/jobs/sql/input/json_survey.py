"""Walk through some JSON objects, and note the keys and the kinds of value at each path that is wanted."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from floodmark.jobs.sql.connection import paths
from floodmark.jobs.sql.found import MOST_COLUMNS, MOST_FIELDS, NULL_WORD, Found, Path
from floodmark.jobs.sql.input.lines import ShareFiles
from floodmark.jobs.sql.input.spellings import NULL_WORDS, Spelling
from floodmark.jobs.sql.input.survey import EXAMPLE, ValueSurvey
from floodmark.jobs.sql.state import SLOT

DEEPEST = 8
_LONGEST_TIME = 48


class JsonSurvey:
    def __init__(self, survey: ValueSurvey, files: ShareFiles, found: Found) -> None:
        self._survey, self._files, self._found = survey, files, found
        self._strings: dict[tuple[int, int], set[str]] = defaultdict(set)
        """Those that may be times, by slot and by the `id` of their place. DuckDB tells their kind."""
        self._places: dict[int, Found] = {}
        self._wanted: dict[Path, bool] = {}

    def add(self, objects: Iterable[tuple[int, str]], spelling: Spelling) -> None:
        files, found = self._files, self._found
        for slot, text in objects:
            with suppress(RecursionError):
                row = json.loads(text)
                names = {key: files.spec.renamed(key, row) for key in row}
                found.note_names(slot, names.values(), of_json=True)
                self._object(row, found, slot, (), 0, names)
            if len(found.fields) > MOST_COLUMNS:
                files.faults[slot] = f"its objects have over {MOST_COLUMNS:,} keys. Put them under one key"
                return
        if self._strings:
            numbers = {key: number for number, key in enumerate(self._places)}
            file = files.copy(
                f"{json.dumps({'slot': slot, 'place': numbers[place], 'raw': list(strings)})}\n".encode()
                for (slot, place), strings in self._strings.items()
            )
            rows = (
                f"SELECT slot AS {SLOT}, place, unnest(raw) AS raw FROM read_ndjson({paths([file])}, "
                "columns = {slot: 'INTEGER', place: 'INTEGER', raw: 'VARCHAR[]'}, hive_partitioning = false, "
                f"maximum_object_size = {max(1 << 20, file.stat().st_size)})"
            )
            self._survey.stacked(rows, list(self._places.values()), spelling, numbers=False)

    def _object(
        self, node: dict[str, Any], found: Found, slot: int, above: Path, depth: int, names: dict[str, str]
    ) -> None:
        if len({key.lower() for key in node}) < len(node):
            found.note_twins(key for key, value in node.items() if value is not None)
        for key, value in node.items():
            if not key or "\0" in key or (above and len(found.fields) > 100 * MOST_FIELDS):
                found.is_map = True
                continue
            called = names.get(key, key)
            inner, path = found.field(called), (*above, called.lower())
            inner.spellings[key] = None
            if path not in self._wanted:
                self._wanted[path] = self._survey.wants(path) and (
                    bool(above) or self._survey.is_open(path[0])
                )
            if self._wanted[path]:
                self._value(value, inner, slot, path, depth)
        found.is_map |= bool(above) and len(found.fields) > MOST_FIELDS

    def _value(self, value: object, found: Found, slot: int, path: Path, depth: int) -> None:
        if isinstance(value, str) and len(value) <= _LONGEST_TIME and any(map(str.isdigit, value)):
            self._places[id(found)] = found
            self._strings[slot, id(found)].add(value)
        elif value is not None:
            examples = found.kinds.setdefault(_kind(value), {})
            if slot not in examples:
                examples[slot] = (value if isinstance(value, str) else json.dumps(value))[:EXAMPLE]
        if isinstance(value, dict | list) and depth >= DEEPEST:
            found.is_map = True
        elif isinstance(value, dict):
            self._object(value, found, slot, path, depth + 1, {})
        elif isinstance(value, list):
            items = found.field("")
            for item in value:
                self._value(item, items, slot, path, depth + 1)


def _kind(value: object) -> str:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int):
        return "integer" if abs(value) < 10**15 else "long" if -(1 << 63) <= value < 1 << 63 else "digits"
    if isinstance(value, float):
        return "digits" if math.isinf(value) else "float"
    if isinstance(value, str):
        return NULL_WORD if value.strip().lower() in ("", *NULL_WORDS) else "text"
    return "object" if isinstance(value, dict) else "array"
