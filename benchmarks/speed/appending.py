"""What new lines cost: in logs that grow, for a job with `merge`, and in room."""

import itertools
import random
import shutil
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from benchmarks.speed import data
from benchmarks.speed.measuring import Contender, race
from benchmarks.speed.runs import (
    Amount,
    Comparison,
    agree,
    contacts_in,
    execute,
    files_in,
    first_run,
    floodmark,
    lines_of,
    size_of,
)

_DAY = date(2014, 1, 17)


def ten_lines() -> Iterator[Comparison]:
    """Both logs have the same pairs, so that their totals cost the same to rewrite."""
    model, contenders, sites = data.day_log(_DAY, 30_000, 1000), [], []
    more = data.day_log(_DAY, 10, 1000)
    for repeats in (-(-(10**9) // len(model)), 1):
        source, output = data.scratch(f"log-{repeats}"), data.scratch(f"log-{repeats}-out")
        with (source / "app.log").open("w") as stream:
            stream.writelines([model] * repeats)
        execute(floodmark(source, output))
        contenders.append(Contender(floodmark(source, output), lambda s=source: _append(s / "app.log", more)))
        sites.append((source, output, repeats))
    costs = race(*contenders, tries=7)
    for source, output, repeats in sites:
        agree(contacts_in(files_in(output / "results")).total(), repeats * 30_000 + 8 * 10)
        shutil.rmtree(source)
    yield Comparison("Ten lines appended to a log of 1 GB", "To a log of 1 MB", *costs)


def hundred_logs() -> Iterator[Comparison]:
    source, output = data.scratch("hundred"), data.scratch("hundred-out")
    for number, day in enumerate(data.days(100)):
        (source / f"host{number}.log").write_text(data.day_log(day, 100, 1000))
    first, _ = first_run(Path(shutil.copytree(source, data.scratch("hundred-first"), dirs_exist_ok=True)))
    execute(floodmark(source, output))

    def grow() -> None:
        for file in source.iterdir():
            _append(file, f"{file.stem};hub;{_DAY} 10:00:00\n")

    costs = race(Contender(floodmark(source, output), grow), first, tries=7)
    agree(
        contacts_in(files_in(output / "results")), Counter(line[:-9] for line in lines_of(source.iterdir()))
    )
    yield Comparison("100 logs, each one line longer", "Their first run", *costs)


def cat_room() -> Iterator[Amount]:
    source, output = data.scratch("cat"), data.scratch("cat-out")
    for day in data.days(26):
        _append(source / "app.log", data.day_log(day, 10_000, 1000))
        execute(floodmark(source, output, "--mapper", "cat", job=None))
    agree(lines_of((output / "results").iterdir()), lines_of(source.iterdir()))
    work = "The output of a `cat` job on a log that grew 25 times, with no `prune`"
    yield Amount(work, "The log", size_of(output), size_of(source), " bytes")


def merge_batch() -> Iterator[Comparison | Amount]:
    """The merge command notes each line that it gets. Every partial and the total have the same 100 keys."""
    folder, numbers, contenders = data.scratch("merge"), itertools.count(), []
    add = "awk '{ n[$1] += $2 } END { for (key in n) print key \"\\t\" n[key] }'"

    def deliver(source: Path) -> None:
        (folder / "seen").write_text("")
        number = next(numbers)
        (source / str(number)).write_text("".join(f"key{key}\t{number}\n" for key in range(100)))

    for batches in (10, 150):
        (source := folder / f"in-{batches}").mkdir()
        for _ in range(batches):
            deliver(source)
        flags = ["--mapper", "cat", "--merge", f"tee -a {folder / 'seen'} | {add}", "--max-files", 1]
        execute(command := floodmark(source, folder / f"out-{batches}", *flags, job=None))
        contenders.append(Contender(command, lambda s=source: deliver(s)))
    few, many = race(*contenders, tries=7)
    total = sum(int(file.name) for file in source.iterdir())
    agree(lines_of([folder / "out-150/results/part-total"]), sorted(f"key{n}\t{total}" for n in range(100)))
    yield Comparison("One new batch after 150, for a job with `merge`", "After 10", many, few)
    # The command also gets the mapper's 100 lines, of which it makes the partial.
    merged = len((folder / "seen").read_text().splitlines()) - 100
    yield Amount("The lines merged into its total", "The old total and the new partial", merged, 200)


def one_review() -> Iterator[Amount]:
    source, output = data.scratch("one-review"), data.scratch("one-review-out")
    words = "the phone battery screen is very not good great bad slow works"
    chance, vocabulary = random.Random(1), words.split()
    with (source / "many.tsv").open("w") as stream:
        for _ in range(200_000):
            product, comment = (
                chance.randrange(500),
                " ".join(chance.choices(vocabulary, k=chance.randint(3, 15))),
            )
            stream.write(f"Phone {product}\t${product + 50}\tShop\t{comment}\n")
    execute(command := floodmark(source, output, job="reviews"))
    (source / "one.tsv").write_text("Phone 7\t$57\tShop\tGreat phone\n")
    old, written = files_in(output / "results"), _bytes_written()
    execute(command)
    written, new = _bytes_written() - written, files_in(output / "results")
    agree(sum(int(row.split(b";")[2]) for row in new["reviewSummary.csv"].splitlines()), 200_001)
    changed = sum(len(text) for name, text in new.items() if text != old[name])
    yield Amount(
        "Written for one review after 200,000", "The result files that change", written, changed, " bytes"
    )


def partials() -> Iterator[Amount]:
    """What the batches keep, so that a file can be withdrawn."""
    for work, source, job in [
        ("6M lines of 20,000 pairs", data.daily_logs(31), "interactions"),
        ("50,000 reviews", data.reviews(50_000), "reviews"),
    ]:
        run, results = first_run(source, job=job)
        execute(run.command)
        size = sum(map(size_of, results.parent.glob("batches/*/*/partials")))
        yield Amount(f"The partial results of {work}", "The input", size, size_of(source), " bytes")


def _bytes_written() -> int:
    """By this process and those that it has waited for, into any file or pipe."""
    return int(dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())["wchar"])


def _append(file: Path, text: str) -> None:
    with file.open("a") as stream:
        stream.write(text)
