"""Hadoop cuts each line of a job's output into key and value, and writes the two with its own separator."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from floodmark.engines import properties as names
from floodmark.engines.base import Part, StreamingJob, Work
from floodmark.engines.local.tasks import scratch_errors
from floodmark.engines.properties import Fields
from floodmark.storage.blocks import in_whole_lines, stored_blocks
from floodmark.storage.local import LocalStorage


class Rejoin(NamedTuple):
    fields: Fields
    separator: bytes

    def apply(self, block: bytes) -> bytes:
        """Unlike Hadoop, this ends no line with a separator for want of a value."""
        old = self.fields.separator
        if old == self.separator and old + b"\n" not in block:
            return block
        pairs = map(self.fields.split, block.split(b"\n")[:-1])
        lines = [key + self.separator + value if value else key.removesuffix(old) for key, value in pairs]
        return b"\n".join([*lines, b""])


def rejoins_of(job: StreamingJob, *, identity: bool) -> list[Rejoin]:
    """What remains to be done to the lines that an engine gives. For most jobs that is nothing."""
    properties: Mapping[str, str] = job.properties
    separator = names.separator(properties, names.OUTPUT_SEPARATOR)
    fields = mapped = names.map_fields(properties)
    if job.aggregates:
        return [Rejoin(Fields(), separator)]
    steps = []
    if job.reducer:
        fields = names.reduce_fields(properties)
        steps = [Rejoin(fields, fields.separator)] if job.combiner else []
    if identity:
        joiner = names.separator(properties, names.REDUCE_INPUT_SEPARATOR)
        fields = Fields(joiner, mapped.count if mapped.separator == joiner else 1)
    return [*steps, Rejoin(fields, separator)] if identity or fields.separator != separator else steps


def rejoined(parts: Sequence[Part], steps: Sequence[Rejoin], work: Work) -> Sequence[Part]:
    if not steps:
        return parts
    with scratch_errors(work.scratch):
        folder = Path(tempfile.mkdtemp(prefix="rejoined-", dir=work.scratch))
        for number, part in enumerate(parts):
            blocks = in_whole_lines(stored_blocks(part.storage, part.path))
            for step in steps:
                blocks = map(step.apply, blocks)
            with (folder / str(number)).open("wb") as out:
                out.writelines(blocks)
            work.check_deadline()
    return [Part(LocalStorage(folder), str(number)) for number in range(len(parts))]
