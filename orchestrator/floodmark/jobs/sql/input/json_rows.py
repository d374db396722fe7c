"""JSON lines, of which DuckDB parses each once into the wanted keys."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from floodmark.jobs.sql.connection import texts
from floodmark.jobs.sql.input.bad_lines import NOT_JSON
from floodmark.jobs.sql.input.relations import KEPT_OF_A_LINE, LINE, Files, Relation, read_csv
from floodmark.jobs.sql.input.values import Flavour, first_of, pointer
from floodmark.jobs.sql.state import SLOT
from floodmark_streaming import lines, rejects

MOST_COLUMNS = 2000
_APART = b"\x01"
"""It stands between a line's slot and the line, since valid JSON cannot hold it."""
_IS_OBJECT = "(starts_with(ltrim(line, ' ' || chr(9)), '{') AND json_valid(line))"


def json_rows(files: Files, slots: Sequence[int]) -> list[Relation]:
    if not slots:
        return []
    cursor, file = files.cursor, files.copy(block for slot in slots for block in _with_slots(files, slot))
    read = read_csv([file], {"slot": "INTEGER", "line": "VARCHAR"}, _APART.decode(), quote="")
    keys, some_bad = dict[str, None](), False
    for found, slot in cursor.rows(
        f"SELECT CASE WHEN {_IS_OBJECT} THEN json_keys(line) END, min(slot) FROM {read} "
        "GROUP BY 1 ORDER BY 2, 1"
    ):
        some_bad = some_bad or found is None
        keys |= dict.fromkeys(each for each in found or () if each and "\0" not in each)
        if len(keys) > MOST_COLUMNS:
            files.faults[slot] = f"its objects have over {MOST_COLUMNS:,} keys. Put them under one key"
            return []
    for slot, line in cursor.stream(f"FROM {read} WHERE NOT {_IS_OBJECT}") if some_bad else ():
        files.bad.add(slot, NOT_JSON, line.encode())
    wanted = [key for key in keys if files.wants(key)]
    cursor.rows(
        f"CREATE TEMP TABLE {file.name} AS SELECT slot AS {SLOT}, left(line, {KEPT_OF_A_LINE}) AS {LINE}, "
        f"json_extract(line, {texts(map(pointer, wanted or ['-']))}) AS found "
        f"FROM {read} WHERE {_IS_OBJECT if some_bad else 'true'}"
    )
    spelt = defaultdict(list)
    for index, key in enumerate(wanted, 1):
        spelt[key.lower()].append(f"found[{index}]")
    values = {key: first_of(each) for key, each in spelt.items()}
    return [Relation(f"FROM {file.name}", Flavour.JSON, list(keys), values, slots)]


def _with_slots(files: Files, slot: int) -> Iterator[bytes]:
    start = b"%d%b" % (slot, _APART)
    for block in lines.whole_lines(files.blocks(slot)):
        found = [line for line in block.split(b"\n") if line.strip()]
        if _fault(block):
            for line in filter(_fault, found):
                files.bad.add(slot, _fault(line), line)
            found = [line for line in found if not _fault(line)]
        if found:
            yield start + (b"\n" + start).join(found) + b"\n"


def _fault(text: bytes) -> str:
    """What would stop DuckDB's reader."""
    if len(text) > lines.MAX_LINE:
        return rejects.TOO_LONG
    if lines.is_garbled(lines.decode(text)):
        return rejects.NOT_UTF8
    return NOT_JSON if _APART in text else ""
