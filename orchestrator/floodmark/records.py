"""What floodmark stores: in manifests and in the ledger, as JSON. See docs/architecture.md."""

from enum import StrEnum

from msgspec import Struct

from floodmark.storage.base import FileInfo

FORMAT = 1


class Content(Struct, frozen=True, array_like=True, gc=False):
    """Identifies a file's decompressed bytes."""

    digest: str
    length: int
    start: str
    """A digest of the first bytes, to find quickly which contents a file might extend."""
    lines: int


class Group(Struct, frozen=True, order=True, array_like=True, gc=False):
    """Files of one batch that went through the job together, and so are withdrawn together."""

    batch: int
    index: int


class Share(Struct, frozen=True, array_like=True, gc=False):
    """Content that is in the results."""

    content: Content
    group: Group | None
    """None if the job had nothing to do: the file had no rows."""


class State(StrEnum):
    COUNTED = "counted"
    ADOPTED = "adopted"
    HELD = "held"
    QUARANTINED = "quarantined"
    FORGOTTEN = "forgotten"
    MOVED = "moved"


class Row(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one batch decided about one path. The path's newest row is the one in force."""

    path: str
    batch: int
    state: State
    seen: FileInfo
    """The file as last listed."""
    share: Share | None = None
    reason: str = ""
    gone: bool = False
    """The file has left the listing."""
    apart: bool = False
    """The file has grown, so it gets a group of its own."""
    twin: str = ""
    """A counted file that had the same content when this one arrived."""

    @property
    def group(self) -> Group | None:
        return self.share.group if self.share else None


class Checksum(Struct, frozen=True, array_like=True):
    size: int
    crc32: int


class Stored(Struct, frozen=True, array_like=True):
    """A file in the output folder."""

    path: str
    checksum: Checksum


class GroupRecord(Struct, frozen=True, omit_defaults=True):
    """What one run of the job made."""

    files: int
    size: int
    partials: dict[str, Stored] = {}
    """By partition, for a job with totals."""
    parts: dict[str, Stored] = {}
    """By name in `results/`, for any other job."""
    counters: dict[str, dict[str, int]] = {}
    applications: list[str] = []


class Partition(Struct, frozen=True):
    """One separately merged piece of the totals, such as a month."""

    since: int
    """No earlier batch has a partial result for it."""
    total: Stored | None
    """None while no counted file adds to it."""
    results: dict[str, Checksum]


class Summary(Struct, frozen=True, rename={"groups": "lots", "partitions": "shelves"}):
    """The whole pipeline after a batch, so that a run needs only the newest manifest."""

    watermark_ms: int = 0
    digest: str = ""
    """Of the files that are present and decided."""
    rows: int = 0
    held: int = 0
    groups: int = 0
    """Those not withdrawn."""
    partitions: dict[str, Partition] = {}


class Manifest(Struct, frozen=True, kw_only=True, rename={"summary": "standing", "groups": "lots"}):
    format: int
    output_id: str
    batch: int
    token: str
    written_ms: int
    job: str
    fingerprint: str
    on_change: str
    summary: Summary
    groups: list[GroupRecord]
    withdraws: list[Group]
    retracts: dict[str, int]
    """The part files that leave `results/`, each with the batch that made it."""
    publishes: list[str]
    """The files that enter `results/`."""
    caches: list[str]
    """The files that enter `totals/`."""
    evicts: list[str]
    """The files that leave `totals/`."""
    rows: list[Row]

    @property
    def head(self) -> "Head":
        return Head(self.output_id, self.batch, self.token, self.summary.watermark_ms)


class Head(Struct, frozen=True):
    """The newest batch that is wholly applied."""

    output_id: str
    batch: int
    token: str
    watermark_ms: int


class LastRun(Struct, frozen=True):
    """How the latest run ended. For monitoring only."""

    ended_ms: int
    exit_code: int
    succeeded_ms: int | None
    error: str = ""
