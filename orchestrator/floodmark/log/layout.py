"""The names in an output folder."""

import re

from floodmark.storage.base import Readers, Storage

RESULTS = "results"
BATCHES = "batches"
TOTALS = "totals"
ATTEMPTS = "_tmp"
CHECKPOINTS = "checkpoints"
FOLDERS = (RESULTS, BATCHES, TOTALS, CHECKPOINTS, ATTEMPTS)
LEDGER_FILE = "ledger.sqlite"
FAILURES_FILE = "failures.json"
LAST_RUN_FILE = "last-run.json"
RUNNING_FILE = "running.json"
PUBLISHED_FILE = "published.json"
RECEIPTS_FILE = "exports.json"
HOOKS_FILE = "hooks.json"
NOTES = (FAILURES_FILE, LAST_RUN_FILE, RUNNING_FILE, PUBLISHED_FILE, RECEIPTS_FILE, HOOKS_FILE)
FOLDED = f"{BATCHES}/folded"
KEPT = f"{BATCHES}/kept"

MANIFEST = "manifest.json"
REJECTED = "rejected.tsv"
PARTIALS = "partials"
SUBTOTALS = "subtotals"
WITHDRAWN = "withdrawn"
STAGED = "staged"

PART = re.compile(r"(?:^|/)(?P<span>\d{7}-)?part-(?P<batch>\d{6,})-(?P<index>\d+)[^/]*$")
"""The name of a part file in `results/`. One that holds a span of days starts with that span's number."""
_TOKEN = re.compile("[0-9a-f]{16}")


def numbered(batch: int) -> str:
    return f"{batch:06d}"


def batch_folder(batch: int) -> str:
    return f"{BATCHES}/{numbered(batch)}"


def manifest_file(batch: int) -> str:
    return f"{batch_folder(batch)}/{MANIFEST}"


def rejected_file(batch: int) -> str:
    return f"{batch_folder(batch)}/{REJECTED}"


def attempt_folder(token: str) -> str:
    """Where an attempt writes its files. A token is the batch's number, a hyphen and a random id."""
    return f"{BATCHES}/{token.replace('-', '/')}"


def kind_of(path: str) -> str:
    """The top name of a batch's file, such as PARTIALS, within its attempt's folder if it is in one."""
    names = f"{path}//".split("/")[2:]
    return names[1] if _TOKEN.fullmatch(names[0]) else names[0]


def batch_of(path: str) -> int:
    """The batch in whose folder a path lies, or 0."""
    top, _, rest = path.partition("/")
    number = rest.partition("/")[0]
    return int(number) if top == BATCHES and number.isdecimal() else 0


def fold_file(batches: range) -> str:
    return f"{FOLDED}/{numbered(batches[0])}-{numbered(batches[-1])}.zip"


def work_folder(token: str) -> str:
    return f"{ATTEMPTS}/{token}/work"


def readers_of_results(output: Storage) -> Readers:
    """Who may read an output, whether the whole folder was closed or only floodmark's own in it."""
    return output.readers([RESULTS])
