"""Pipelines in a row, and what each should hold, worked out from the files in `results/` alone."""

import dataclasses
import shutil
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import tomli_w

from floodmark import Pipeline, load
from floodmark.run.recovery import recovered
from tests.support.landing import counts_in, one_off
from tests.support.tripwire import Crash, _Wired

CAT = {"mapper": "cat"}


def lines_in(results):
    return sorted(
        line for file in results.rglob("*") if file.is_file() for line in file.read_text().splitlines()
    )


class Chain:
    """The pipelines p0, p1 and so on. Each stage is a job, or a table of settings with `job`."""

    def __init__(self, landing, *stages):
        self.landing = landing
        self.file = landing.folder / "floodmark.toml"
        self.tables = [dict(each) if "job" in dict.fromkeys(each) else {"job": each} for each in stages]
        for number, table in enumerate(self.tables):
            table.setdefault("input", {"pipeline": f"p{number - 1}"} if number else "in")
            table["output"] = f"p{number}"
        # Equal deliveries give the pipelines behind the first their hardest case: equal results.
        self.tables[0].setdefault("on_duplicate", "count")
        self.save()

    def save(self):
        """The last comes first, so that the file's order is never the right one."""
        sections = {f"p{number}": table for number, table in reversed(list(enumerate(self.tables)))}
        self.file.write_text(tomli_w.dumps({"pipelines": sections}))

    def __getitem__(self, number):
        return load(self.file)[f"p{number}"]

    def run(self):
        return [pipeline.run() for pipeline in load(self.file).values()]

    def output(self, number):
        return self.landing.folder / f"p{number}"

    def lines(self, number):
        return lines_in(self.output(number) / "results")

    def follows(self, number, lines, results=None):
        """Whether a pipeline's results are what its job makes of some lines."""
        results = results or self.output(number) / "results"
        if self.tables[number]["job"] == "interactions":
            return counts_in(results) == one_off("\n".join(lines))
        return lines_in(results) == sorted(lines)

    def when_applied(self, number, look):
        """Call `look` with the results that a pipeline has committed, although it may have died since."""
        with tempfile.TemporaryDirectory(dir=self.landing.folder) as scratch:
            copy = Path(scratch, "copy")
            if self.output(number).exists():
                shutil.copytree(self.output(number), copy, ignore=shutil.ignore_patterns("_tmp"))
            context = Pipeline("interactions", self.landing.input, copy)._context
            with closing(context.ledger):
                recovered(context)
            return look(copy / "results")


def tripped(pipeline, tripwire, operation):
    """Call `operation` with a context whose writes pass the tripwire. It takes no lock."""
    context = pipeline._context
    wired = {name: _Wired(getattr(context, name), tripwire) for name in ("output", "ledger")}
    with closing(context.ledger), suppress(Crash):
        operation(dataclasses.replace(context, **wired))
