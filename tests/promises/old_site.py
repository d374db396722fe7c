"""A pipeline that an earlier release begins, and today's version goes on with."""

import json
import re
import shutil
from collections import Counter

from tests.support.cluster import BIN
from tests.support.command import floodmark
from tests.support.landing import log
from tests.support.manual import ROOT

JOBS = {
    "interactions": 'job = "interactions"\noptions = { timezone = "Europe/Oslo" }',
    "reviews": 'job = "reviews"\noptions = { classifier = "words", positive_words = ["good"], '
    'negative_words = ["bad"] }',
    "merge": 'job = { mapper = "mapper.py", reducer = "reducer.py", merge = "reducer.py" }',
    "reducer": 'job = { mapper = "python3 mapper.py | sort", reducer = "./reducer.py" }',
    "cat": 'job = { mapper = "cat" }',
    "whole": 'job = { mapper = "cat" }',
    "smr": 'job = { smr = "job.py" }\nworkers = 1',
    "load": f'job = "load"\npig = "{BIN}/pig"\noptions = {{ schema = "word:chararray, id:int" }}',
    "pig": f'job = {{ pig = "copy.pig" }}\noptions = {{ unused = 1 }}\npig = "{BIN}/pig"',
}
SMR_JOB = """
import gzip
def MAP_FUNC(name): print((gzip.open if name.endswith(".gz") else open)(name, "rt").read(), end="")
def REDUCE_FUNC(line): print(line)
def OUTPUT_RESULTS_FUNC(): pass
"""
ROWS = {"interactions": log, "reviews": "Phone\t99\tShop\t{} is good\n".format, "load": "{};1\n".format}
LONG = [f"long{'x' * 90}{'abcdefghij'[number % 10]}" for number in range(800)]
"""Over 64 KiB, beyond which the two formats make different digests."""


class Site:
    """A pipeline whose every input line holds one word, and which keeps track of those that should count."""

    def __init__(self, files, release, job="interactions", more=""):
        self.files, self.job, self.expected = files, job, Counter()
        self.format = release.format
        self._release, self.row = release, ROWS.get(job, "{}\n".format)
        places = {"input": files.input, "output": files.output, **getattr(files, "servers", {})}
        self.settings = files.folder / "floodmark.toml"
        self.name = f"upgrade-{abs(hash(str(files.output)))}"
        lines = [
            f"[pipelines.{self.name}]",
            JOBS[job],
            *(f'{key} = "{at}"' for key, at in places.items()),
            more,
        ]
        self.settings.write_text("\n".join(lines))
        for script in ("mapper.py", "reducer.py"):
            shutil.copy(ROOT / "examples/word-count" / script, files.folder)
        (files.folder / "job.py").write_text(SMR_JOB)
        (files.folder / "copy.pig").write_text("rows = LOAD '$input';\nSTORE rows INTO '$output';\n")

    def text(self, *words):
        return "".join(map(self.row, words))

    def deliver(self, name, *words):
        self.files.put(name, self.text(*words))
        self.expected.update(words)

    def grow(self, name, *words):
        self.files.append(name, self.text(*words))
        self.expected.update(words)

    def old(self, *arguments, **how):
        return self._release(*arguments, cwd=self.files.folder, **how)

    def new(self, *arguments, **how):
        return floodmark(*arguments, cwd=self.files.folder, **how)

    def then(self, *arguments, adds=(), withdraws=(), **how):
        """Run today's command, and check the results."""
        done = json.loads(self.new(*arguments, "--json", **how).stdout)
        self.expected = self.expected + Counter(adds) - Counter(withdraws)
        assert self.counted() == self.expected
        return done

    def results(self):
        return {file.name: file.read_bytes() for file in self.files.results().iterdir()}

    def counted(self):
        if self.job == "interactions":
            return Counter(word for word, _, _ in self.files.counts().elements())
        if self.job == "reviews":
            comments = self.results()["positiveReview.tsv"].decode().split("\t")[2].split(" || ")
            return Counter(comment.split()[0] for comment in comments)
        rows = (line.replace(";", "\t").split("\t") for line in self.files.lines())
        return Counter(word for word, *count in rows for _ in range(int(*count or [1])))

    def verify(self):
        """Gives what `verify --deep` says of the files that it recomputed."""
        findings = json.loads(self.new("verify", "--deep", "--json").stdout)["findings"]
        return next(each["detail"] for each in findings if each["subject"] == "recomputed")


REWORDED = (
    "floodmark cannot [^.]*|; to leave it out, `[^`]*`"
    r"|\. It is tried again when it changes\. To leave it out, run `[^`]*`"
)
SCRIPT_NOTES = "The reducer runs on each batch alone|The command `merge`|With `partition_by`, a batch"


def status(command):
    """Without the fields that are new, and the three messages that are worded differently."""
    said = command("status", "--json").stdout
    found = json.loads(re.sub(REWORDED, "", said))
    for new in ("duplicates", "bad_lines", "kept_bytes", "kept_since_ms", "running_since_ms"):
        found.pop(new, None)
    (found["last_run"] or {}).pop("days", None)
    found["job_notes"] = [note for note in found.get("job_notes", ()) if not re.match(SCRIPT_NOTES, note)]
    return found
