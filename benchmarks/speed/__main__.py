"""Run the benchmarks that are named, or all but the longest, and print the figures for docs/speed.md."""

import argparse
import compileall
from collections.abc import Callable, Iterator

from benchmarks.speed import appending, bucket, cluster, data, delta, growth, history, local, scale, sql
from benchmarks.speed.measuring import Cost
from benchmarks.speed.runs import Amount, Comparison

USUAL: list[Callable[[], Iterator[Comparison | Amount]]] = [
    *(local.few_pairs, local.gzipped, local.many_pairs, local.mrjob, local.new_day),
    *(local.many_files, local.grown_file, local.deleted_file, local.smr),
    *(sql.sql_first_run, sql.sql_access_log, sql.sql_pattern, sql.sql_json, sql.sql_keep),
    *(sql.sql_new_day, sql.sql_year),
    *(sql.sql_ten_rows_with, sql.sql_ten_rows_percentile, sql.sql_ten_rows_distinct),
    *(cluster.hdfs_idle, cluster.yarn, cluster.in_place, cluster.hbase_rotation),
    *(growth.ten_times, growth.many_batches, growth.refusals),
    *(appending.ten_lines, appending.hundred_logs, appending.cat_room, appending.merge_batch),
    *(appending.one_review, appending.partials, history.long_history),
    *(scale.rotation, scale.many_partitions, scale.forget_many, scale.first_files),
    *(delta.delta_batches, bucket.bucket, cluster.hbase_bucket),
]
CASES = {case.__name__: case for case in [*USUAL, growth.huge_log, sql.sql_memory, scale.huge_past]}


def shown(cost: Cost) -> str:
    return f"{cost.seconds:.3g} s, {cost.megabytes:,.0f} MB, {cost.cpu_seconds:.3g} s of CPU"


def cells_of(row: Comparison | Amount) -> list[str]:
    if isinstance(row, Amount):
        ratio = f"{row.ours / row.theirs:.3g}×"
        return [row.work, f"{row.ours:,}{row.unit}", row.beside, f"{row.theirs:,}{row.unit}", ratio, "", ""]
    ours, theirs = row.ours, row.theirs
    if not theirs:
        return [row.work, shown(ours), row.beside, "", "", "", ""]
    time = ours.seconds / theirs.seconds
    ratios = [f"{ours.cpu_seconds / theirs.cpu_seconds:.2f}×", f"{ours.megabytes / theirs.megabytes:.2f}×"]
    faster = f"{time:.2f}×" if time > 0.5 else f"{1 / time:.1f}× faster"
    return [row.work, shown(ours), row.beside, shown(theirs), faster, *ratios]


parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
parser.add_argument("cases", nargs="*", type=CASES.get, metavar="CASE", help=", ".join(CASES))
chosen = parser.parse_args().cases or USUAL
if None in chosen:
    parser.error(f"choose from {', '.join(CASES)}")

# pip has done this for the peers, and does it for floodmark in any install but an editable one.
for folder in ("orchestrator", "streaming"):
    compileall.compile_dir(data.ROOT / folder, quiet=1)

print("| Work | floodmark | Beside | Its cost | Ratio | CPU | Memory |", "| --- " * 7 + "|", sep="\n")
for case in chosen:
    for row in case():
        print(f"| {' | '.join(cells_of(row))} |", flush=True)
