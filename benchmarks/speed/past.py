"""Make an output folder with a long history, in far less time than its runs would take.

Real runs write the first batch, and any that must make checkpoints and subtotals. The others are copies of
the first under other names and digests. As in a spool, counted files are taken away.
"""

import hashlib
import shutil
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.speed import data
from benchmarks.speed.runs import agree
from floodmark import Pipeline
from floodmark.log.commit import encoded
from floodmark.log.layout import TOTALS, batch_folder, manifest_file, numbered
from floodmark.log.records import Group, Manifest, Point, Stored
from floodmark.run.batch.summary import CHECKPOINT_BATCHES
from floodmark.run.totals import SPANS

FILES = 20_000
CONTACT = "a;b;2014-01-17"


def name_of(number: int) -> str:
    return f"{number:05d}.log"


def counted_in(batches: int) -> Path:
    """A folder with `in` and `out`, where FILES files of one line each went evenly into this many batches."""
    site = data.scratch(f"history-{batches}")
    real = sorted({*range(1, batches, SPANS[-1]), batches - CHECKPOINT_BATCHES + 1, batches})
    for batch, following in zip(real, [*real[1:], batches + 1], strict=True):
        _add_batches(site, range(batch, following), FILES // batches)
    agree(Pipeline("interactions", site / "in", site / "out").verify().ok, True)
    return site


def come_and_gone(name: str, files: int, each: int) -> Path:
    """A folder with `in` and `out`, where so many files of one line were counted, `each` in a batch.

    The first batch's files are still in the input. The next run brings the ledger up to date, and the next
    batch that counts a line does the same for the results.
    """
    site = data.scratch(name)
    _add_batches(site, range(1, files // each + 1), each)
    return site


def _add_batches(site: Path, batches: range, each: int) -> None:
    """A real run writes the first of them."""
    source, output, batch = site / "in", site / "out", batches[0]
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    for number in range((batch - 1) * each, batch * each):
        clock = f"{number // 3600:02d}:{number // 60 % 60:02d}:{number % 60:02d}"
        (source / name_of(number)).write_text(f"{CONTACT} {clock}\n")
    # The copies have not added to the total, so the run must make it afresh.
    shutil.rmtree(output / TOTALS, ignore_errors=True)
    agree(Pipeline("interactions", source, output).run().batches, [batch])
    first, before = _manifest(output, 1), _manifest(output, batch)
    for number in batches[1:]:
        before = _copy(output, first, before, number)


def _manifest(output: Path, batch: int) -> Manifest:
    return msgspec.json.decode((output / manifest_file(batch)).read_bytes(), type=Manifest)


def _copy(output: Path, first: Manifest, before: Manifest, batch: int) -> Manifest:
    (group,) = first.groups
    each = len(group.ranges)

    def copied(stored: Stored) -> Stored:
        path = stored.path.replace(batch_folder(1), batch_folder(batch))
        (output / path).parent.mkdir(parents=True, exist_ok=True)
        (output / path).write_bytes((output / stored.path).read_bytes())
        return replace(stored, path=path)

    file, content, files, contents, ranges = first.files[0], first.contents[0], [], [], []
    for slot, counted in enumerate(group.ranges):
        path, key = name_of((batch - 1) * each + slot), f"{batch}.{slot}"
        digest = hashlib.sha256(path.encode()).hexdigest()
        end = Point(counted.end.offset, digest[: len(counted.end.digest)])
        seen = replace(file.seen, path=path)
        files.append(replace(file, batch=batch, seen=seen, content=key, end=end, gone=True))
        keys = tuple(digest[index:][: len(old)] for index, old in enumerate(content.keys))
        contents.append(
            replace(
                content, id=key, batch=batch, counted_in=batch, end=end, keys=keys, paths=(), names=(path,)
            )
        )
        ranges.append(replace(counted, content=key, end=end))
    group = replace(
        group,
        group=Group(batch, 0),
        ranges=ranges,
        partials={name: copied(stored) for name, stored in group.partials.items()},
        by_range=group.by_range and copied(group.by_range),
    )
    manifest = replace(
        first,
        batch=batch,
        token=first.token.replace(numbered(1), numbered(batch), 1),
        staged=first.staged.replace(batch_folder(1), batch_folder(batch)),
        summary=replace(before.summary, groups=batch, ranges=batch * each, counted=batch * each),
        files=files,
        contents=contents,
        groups=[group],
        partitions={
            name: replace(partition, total=replace(group.partials[name], path=f"{TOTALS}/none"))
            for name, partition in before.partitions.items()
        },
        publishes=[],
    )
    (output / manifest_file(batch)).write_bytes(encoded(manifest))
    return manifest
