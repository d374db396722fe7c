"""What an export tells its caller. A run that exports nothing imports no other module of this package."""

from msgspec import Struct

from floodmark.common.errors import FloodmarkError
from floodmark.run.outcomes import RunResult


class Exported(Struct, frozen=True):
    """One table in one target."""

    pipeline: str
    target: str
    """Its URL or path, with no password."""
    table: str
    batch: int
    rows: int
    """How many the table now has."""
    written: int
    """How many of those this export wrote."""


class ExportFailed(FloodmarkError):
    """A run did its own work, which `result` describes, but a target of `export` is behind."""

    def __init__(self, cause: FloodmarkError, result: RunResult) -> None:
        super().__init__(f"{cause}\nWhat was committed stays, and the next run tries the export again.")
        self.exit_code = cause.exit_code
        self.result = result
