"""A Delta table that gets 1,000 small batches, each as a version of its own."""

import statistics
import time
from collections.abc import Iterator

from deltalake import DeltaTable

from benchmarks.speed import data
from benchmarks.speed.runs import Amount, agree
from floodmark import Pipeline

_BATCHES, _ROWS = 1000, 100


def delta_batches() -> Iterator[Amount]:
    """The exports are timed inside one process, since starting one would hide most of their growth."""
    folder, costs, most = data.scratch("delta"), [], 0
    (folder / "in").mkdir()
    pipeline = Pipeline(
        {"mapper": "cat", "columns": {"page": "text", "n": "integer"}}, "in", "out", base=folder
    )
    for batch in range(_BATCHES):
        (folder / f"in/{batch}").write_text("".join(f"/page/{row}\t{batch}\n" for row in range(_ROWS)))
        pipeline.run()
        start = time.process_time()
        (done,) = pipeline.export("delta:hits")
        costs.append(time.process_time() - start)
        agree((done.rows, done.written), ((batch + 1) * _ROWS, _ROWS))
        most = max(most, len(DeltaTable(folder / "hits").file_uris()))
    # Twenty exports in a row have their share of merges and checkpoints.
    early, late = (round(1000 * statistics.mean(each)) for each in (costs[1:21], costs[-20:]))
    yield Amount(
        "An export to Delta, mean of the last 20 of 1,000", "Of the 2nd to 21st", late, early, " ms of CPU"
    )
    last, tenth = (round(1000 * costs[at]) for at in (-1, 9))
    yield Amount("The 1,000th export", "The tenth", last, tenth, " ms of CPU")
    yield Amount("The most live files at any version", "The batches", most, _BATCHES)
