"""The names in an output folder."""

RESULTS = "results"
BATCHES = "batches"
TOTALS = "totals"
ATTEMPTS = "_tmp"
CHECKPOINTS = "checkpoints"
FOLDERS = (RESULTS, BATCHES, TOTALS, CHECKPOINTS, ATTEMPTS)

MANIFEST = "manifest.json"
REJECTED = "rejected.tsv"
PARTIALS = "partials"
WITHDRAWN = "withdrawn"


def numbered(batch: int) -> str:
    return f"{batch:06d}"


def batch_folder(batch: int) -> str:
    return f"{BATCHES}/{numbered(batch)}"


def work_folder(token: str) -> str:
    return f"{ATTEMPTS}/{token}/work"
