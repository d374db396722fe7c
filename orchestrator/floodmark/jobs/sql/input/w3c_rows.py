"""The W3C extended log format of IIS and CloudFront, in which a line `#Fields:` names the columns."""

import re
from collections.abc import Iterable, Sequence

from floodmark.jobs.base import LayoutChanged
from floodmark.jobs.sql.connection import text
from floodmark.jobs.sql.input.formats import FIELDS, NO_FIELDS_LINE, w3c_keys
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.lines import LINE, ShareFiles
from floodmark.jobs.sql.input.raw import Text
from floodmark.jobs.sql.input.relations import Fields, Relation
from floodmark_streaming import lines, rejects
from floodmark_streaming.table.schema import Layout

_DIRECTIVE = re.compile(rb"(?m)^(#.*)\n")


class W3cLines(Fields):
    reason = FIELDS

    def __init__(self, files: ShareFiles, keys: Sequence[str]) -> None:
        super().__init__(files)
        self.names = [files.spec.renamed(key, keys) for key in keys]

    def split(self, layers: Layers, wanted: Sequence[str]) -> tuple[str, dict[str, Text]]:
        tab = text("\t")
        found = layers.let(f"string_split(rtrim({LINE}, ' '), if(contains({LINE}, {tab}), {tab}, ' '))")
        values = {key: f"nullif(nullif({found}[{self.names.index(key) + 1}], '-'), '')" for key in wanted}
        return f"len({found}) = {len(self.names)}", {
            key: Text(layers.let(sql)) for key, sql in values.items()
        }


def w3c_rows(files: ShareFiles, slots: Iterable[int]) -> list[Relation]:
    relations: dict[tuple[str, ...], W3cLines] = {}
    for slot in slots:
        source = files.work.files[slot]
        keys = Layout.loads(source.layout).keys if source.layout else ()
        for block in files.blocks(slot):
            for place, piece in enumerate(_DIRECTIVE.split(block) if b"#" in block else [block]):
                if place % 2:
                    keys = _after_directive(files, slot, piece, keys)
                elif keys and piece:
                    if keys not in relations:
                        relations[keys] = W3cLines(files, keys)
                    relations[keys].slots += [slot] * (slot not in relations[keys].slots[-1:])
                    relations[keys].lines.add(slot, [piece])
                else:
                    for line in filter(bytes.strip, piece.split(b"\n")):
                        files.bad.add(slot, NO_FIELDS_LINE, line)
    return list(relations.values())


def _after_directive(files: ShareFiles, slot: int, line: bytes, keys: tuple[str, ...]) -> tuple[str, ...]:
    source, new = files.work.files[slot], w3c_keys(lines.decode(line))
    if new and new != keys and source.layout:
        raise LayoutChanged([source.path])
    files.bad.pass_over(slot, rejects.HEADER if new else rejects.TITLE, line)
    return new or keys
