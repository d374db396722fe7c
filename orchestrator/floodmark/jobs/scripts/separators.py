"""Hadoop cuts each line of a job's output into key and value, and writes the two with its own separator."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from floodmark.engines import properties as names
from floodmark.engines.base import Call, CallsJob, Engine, Part, StreamingJob, Work
from floodmark.engines.local.tasks import scratch_errors
from floodmark.storage.blocks import stored_blocks
from floodmark.storage.local import LocalStorage
from floodmark_tasks.records import KeyFields, Rejoin, rejoin
from floodmark_tasks.steps import save


def rejoins_of(job: StreamingJob, *, identity: bool) -> list[Rejoin]:
    """What remains to be done to the lines that an engine gives. For most jobs that is nothing."""
    properties: Mapping[str, str] = job.properties
    separator = names.separator(properties, names.OUTPUT_SEPARATOR)
    fields = mapped = names.map_fields(properties)
    if job.aggregates:
        return [Rejoin(KeyFields(), separator)]
    steps = []
    if job.reducer:
        fields = names.reduce_fields(properties)
        steps = [Rejoin(fields, fields.separator)] if job.combiner else []
    if identity:
        joiner = names.separator(properties, names.REDUCE_INPUT_SEPARATOR)
        fields = KeyFields(joiner, mapped.keys if mapped.separator == joiner else 1)
    return [*steps, Rejoin(fields, separator)] if identity or fields.separator != separator else steps


def rejoined(parts: Sequence[Part], steps: Sequence[Rejoin], engine: Engine, work: Work) -> Sequence[Part]:
    if not steps:
        return parts
    if work.stays_in_cluster(parts):
        given = [[old.hex(), keys, new.hex()] for (old, keys), new in steps]
        calls = [Call("floodmark_tasks.records:rejoin_input", given, [part]) for part in parts]
        return [answer.files["part"] for answer in engine.call(CallsJob(calls), work).answers]
    with scratch_errors(work.scratch):
        folder = Path(tempfile.mkdtemp(prefix="rejoined-", dir=work.scratch))
        for number, part in enumerate(parts):
            save(rejoin(stored_blocks(part.storage, part.path), steps), folder / str(number))
            work.check_deadline()
    return [Part(LocalStorage(folder), str(number)) for number in range(len(parts))]
