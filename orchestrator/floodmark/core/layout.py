"""The names in an output folder."""

RESULTS = "results"
BATCHES = "batches"
TOTALS = "totals"
ATTEMPTS = "_tmp"
CHECKPOINTS = "checkpoints"
FOLDERS = (RESULTS, BATCHES, TOTALS, CHECKPOINTS, ATTEMPTS)
LEDGER_FILE = "ledger.sqlite"
FAILURES_FILE = "failures.json"
FOLDED = f"{BATCHES}/folded"

MANIFEST = "manifest.json"
REJECTED = "rejected.tsv"
PARTIALS = "partials"
SUBTOTALS = "subtotals"
WITHDRAWN = "withdrawn"


def numbered(batch: int) -> str:
    return f"{batch:06d}"


def batch_folder(batch: int) -> str:
    return f"{BATCHES}/{numbered(batch)}"


def batch_of(path: str) -> int:
    """The batch in whose folder a path lies, or 0."""
    top, _, rest = path.partition("/")
    number = rest.partition("/")[0]
    return int(number) if top == BATCHES and number.isdecimal() else 0


def fold_file(batches: range) -> str:
    return f"{FOLDED}/{numbered(batches[0])}-{numbered(batches[-1])}.zip"


def work_folder(token: str) -> str:
    return f"{ATTEMPTS}/{token}/work"
