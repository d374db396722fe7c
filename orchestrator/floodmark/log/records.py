"""What floodmark stores: in manifests, checkpoints and the ledger, as JSON. See docs/architecture.md.

A reader passes over fields that it does not know, and a missing field takes its default. So a later version
can add optional fields without a new format.
"""

from enum import StrEnum

from msgspec import Struct

from floodmark.storage.base import FileInfo, Readers

FORMAT = 3

Counters = dict[str, dict[str, int]]
"""By the counter's group, then its name."""


class Point(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Identifies the first `offset` bytes of a content. `sources/digests.py` defines the digests."""

    offset: int
    digest: str
    """Empty if only the two ends of the content were read."""
    tail: str = ""
    """The digest of the last one or two blocks alone, where there are more."""
    flat: bool = False
    """The digest is one SHA-256 over all the bytes. Only an upgraded output has such points."""


class State(StrEnum):
    COUNTED = "counted"
    ADOPTED = "adopted"
    HELD = "held"
    DISMISSED = "dismissed"
    QUARANTINED = "quarantined"
    FORGOTTEN = "forgotten"
    MOVED = "moved"
    REPLACED = "replaced"
    """The content has left the results, and a file that holds it again is new."""


class Cause(StrEnum):
    """Why a content is held."""

    OVERWRITTEN = "overwritten"
    ADOPTED = "adopted"
    UNSOUND = "unsound"
    BLOCKED = "blocked"
    DUPLICATE = "duplicate"
    MISMATCH = "mismatch"
    COPY = "copy"
    """It is a copy of a log that has not been truncated."""
    GAP = "gap"
    """Its log was rotated more often than runs could follow."""
    REWRITTEN = "rewritten"
    """It is a part file in a folder whose counted parts have all gone."""
    COMPACTED = "compacted"
    """It is a part file that went after the parts that replace it were counted."""


class Hold(Struct, frozen=True, omit_defaults=True):
    cause: Cause
    batch: int
    detail: str = ""


class Duplicate(Struct, frozen=True):
    """The counted content with which another one shares its first `overlap` bytes."""

    original: str
    path: str
    overlap: int
    proved: bool = True
    """False if the two only begin alike. With no overlap, they are only named alike."""


class Heading(Struct, frozen=True, array_like=True, gc=False):
    """Equal lines that a job passed over."""

    kind: str
    """One of "title", "header" and "total"."""
    text: str
    """Escaped and cut short. Empty for all those of its kind that are too many to list."""
    lines: int


class Rejections(Struct, frozen=True, omit_defaults=True, gc=False):
    """The bad lines in a content's ranges. `run/bad_lines.py` keeps this count, and planning leaves it."""

    batch: int
    """The latest batch that rejected some of them."""
    reason: str
    """The commonest reason in that batch."""
    lines: int
    """How many lines the ranges have, good or bad."""
    bad: int
    untraced: int = 0
    """The sum of `untraced` over the groups whose first range is this content's."""
    dismissed: int = 0
    """How many of `bad` an operator has accepted."""
    excess_in: int = 0
    """The latest batch in which they exceeded `max_bad_lines`, or 0 if they need no attention."""


class Content(Struct, frozen=True, omit_defaults=True, gc=False):
    """Decompressed bytes that only grow at the end, under whatever names. Its newest record is in force."""

    id: str
    batch: int
    state: State
    end: Point | None = None
    """How far it has been dealt with. None if it was never read."""
    points: tuple[Point, ...] = ()
    """Ever further apart, from the start on. A shorter file is compared at these."""
    keys: tuple[str, ...] = ()
    """The ledger finds it by these digests, its end and its points. With no keys, it is not sought."""
    paths: tuple[str, ...] = ()
    """The listed files that hold it. The first is its continuation."""
    names: tuple[str, ...] = ()
    """Other paths that it has had, the latest last."""
    file_id: int = 0
    mtime_ms: int = 0
    counted_in: int = 0
    """The batch of its newest range, or 0 if it has none."""
    hold: Hold | None = None
    """Set while the content, or else what lies beyond `end`, waits for an operator."""
    replaces: tuple[str, ...] = ()
    """The contents that it overwrote, and that `redo` would withdraw."""
    duplicate: Duplicate | None = None
    twin: str = ""
    """A counted file that had the same short content when this one arrived."""
    in_quotes: bool | None = False
    """Its last range may end inside a quoted field. None if that was not recorded."""
    reported: int = 0
    """Its length when an unfinished last line was reported, so that this is done once."""
    apart: bool = False
    """It has grown under a job that takes no ranges, so it gets a group of its own."""
    changes_layout: bool = False
    """A header below its top moves the columns, so it is always read whole and by one task."""
    expired: bool = False
    """A rotation put another file in its place."""
    log: str = ""
    """The log whose live file or archive it is, once a rotation has shown that."""
    rotated_in: bool = False
    """It took the place of a content that was rotated away."""
    rejections: Rejections | None = None

    @property
    def rewritten_paths(self) -> tuple[str, ...]:
        """Its paths, if it is held as a new part of a folder that may have been overwritten."""
        return self.paths if self.hold and self.hold.cause is Cause.REWRITTEN else ()

    @property
    def needs_attention(self) -> bool:
        return bool(self.hold or (self.rejections and self.rejections.excess_in))

    @property
    def path(self) -> str:
        """Where it is, or was last seen."""
        return self.paths[0] if self.paths else self.names[-1]


def age_of(key: str) -> tuple[int, int, str]:
    """Orders contents by their ids, which are a batch's number and a serial."""
    batch, _, serial = key.partition(".")
    return int(batch), len(serial), serial


class FileRecord(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one batch found at one path. The path's newest record is in force."""

    batch: int
    seen: FileInfo
    content: str = ""
    end: Point | None = None
    """Where the file ends, which need not be where its content does."""
    state: State | None = None
    """Only for a file that has no content on record, such as an empty or a quarantined one."""
    passed_over: tuple[Heading, ...] = ()
    """Only for a file that holds no rows. For any other, each range has its own."""
    reason: str = ""
    gone: bool = False
    """The file has left the listing."""
    retry: bool = False
    """It is quarantined for a cause that can end with no change to the file."""
    born: int = 0
    """With the file id, this tells the file from any other that has had that id. 0 if it is not known."""
    former: str = ""
    """The content that was at this path before."""
    followed: bool = False
    """The file is one of an upstream pipeline's results."""

    @property
    def path(self) -> str:
        return self.seen.path


class Checksum(Struct, frozen=True, array_like=True):
    size: int
    crc32: int


class Stored(Struct, frozen=True, array_like=True):
    """A file in the output folder."""

    path: str
    checksum: Checksum
    plain: Checksum | None = None
    """Of what the file holds, if floodmark has compressed it. It is then one Zstandard frame."""

    @property
    def content(self) -> Checksum:
        """Equal for equal content, although two versions of a compressor may write it differently."""
        return self.plain or self.checksum


class Group(Struct, frozen=True, order=True, array_like=True, gc=False):
    """Names the ranges that went through the job together."""

    batch: int
    index: int


class Range(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The bytes of a content that one batch counted."""

    slot: int
    """Its place among the inputs of its group's job."""
    content: str
    start: int
    end: Point
    lines: int
    size: int
    """In stored bytes, as far as a compressed file lets that be known."""
    late: bool = False
    """Its file was older than the watermark when it came."""
    passed_over: tuple[Heading, ...] = ()
    bad: tuple[tuple[str, int], ...] = ()
    """How many of its lines were bad for each reason."""


class GroupOutput(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one run of the job made, without its ranges, which can be many."""

    group: Group
    partials: dict[str, Stored] = {}
    """By partition, for a job with totals."""
    parts: dict[str, Stored] = {}
    """By name in `results/`, for any other job."""
    by_range: Stored | None = None
    """The partials of the single ranges, packed into one file, for a job that keeps them."""
    untraced: tuple[tuple[str, int], ...] = ()
    """For each reason, how many bad lines could not be traced to one of its ranges."""

    @property
    def stored(self) -> list[Stored]:
        return [*self.partials.values(), *self.parts.values(), *filter(None, [self.by_range])]


class GroupRecord(GroupOutput, frozen=True, kw_only=True, omit_defaults=True):
    """One run of the job. A later batch that withdraws some of its ranges writes it anew."""

    fingerprint: str
    ranges: list[Range]
    counters: Counters = {}
    applications: list[str] = []

    @property
    def size(self) -> int:
        return sum(each.size for each in self.ranges)

    @property
    def output(self) -> GroupOutput:
        return GroupOutput(
            group=self.group,
            partials=self.partials,
            parts=self.parts,
            by_range=self.by_range,
            untraced=self.untraced,
        )


class Partition(Struct, frozen=True, omit_defaults=True):
    """One separately merged piece of the totals, such as a month."""

    total: Stored | None
    """None while no counted file adds to it."""
    results: dict[str, Checksum]
    cached: bool = True
    """False if the total's file does not exist. Its checksum then only tells an export of a change."""

    @property
    def file(self) -> Stored | None:
        """The one that holds the total."""
        return self.total if self.cached else None


class Span(Struct, frozen=True, array_like=True, gc=False):
    """The groups of the batches from `first` to `last`, as far as they add to one partition."""

    partition: str
    first: int
    last: int


class Subtotal(Struct, frozen=True):
    """The sum of a span's partials. It holds until one of the span's groups is withdrawn or written anew."""

    span: Span
    stored: Stored | None
    """None once it no longer holds."""


class Codec(StrEnum):
    ZSTD = "zstd"
    ZLIB = "zlib"
    FILE = "file"
    """The input file as it came, which is compressed already."""


class Piece(Struct, frozen=True, array_like=True, gc=False):
    """Some bytes of a content that `keep` has stored."""

    content: str
    name: str
    """The path at which they were counted."""
    start: int
    stop: int
    job: str
    """The kind of job that found `layout` and `splittable` in the file's top."""
    layout: str
    splittable: bool
    codec: Codec = Codec.ZSTD
    offset: int = 0
    size: int = 0
    crc32: int = 0
    """These three are of the stored bytes in the pack."""
    opens: bool = False
    """A range began at its start, so a job can begin there once the pieces before it have expired."""


class Pack(Struct, frozen=True, omit_defaults=True):
    """A file of kept input. Its newest record is in force, and one without pieces ends it."""

    id: str
    """Ids sort by `kept_ms`."""
    kept_ms: int
    path: str = ""
    pieces: list[Piece] = []

    @property
    def size(self) -> int:
        return sum(each.size for each in self.pieces)


class BatchNote(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What is looked up of a batch, so that nobody needs to read all the manifests."""

    batch: int
    written_ms: int
    stopped: int = 0
    """How many files it newly held or quarantined."""
    ranges: int = 0
    """How many it counted, including those that were withdrawn later."""
    size: int = 0
    """Of those ranges."""


class Records(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Records that are in force as of a batch: those of its manifest, or one page of a checkpoint."""

    batch: int
    notes: list[BatchNote] = []
    partitions: dict[str, Partition | None] = {}
    """None for one that has ended."""
    groups: list[GroupRecord] = []
    withdraws: list[Group] = []
    subtotals: list[Subtotal] = []
    packs: list[Pack] = []
    contents: list[Content] = []
    files: list[FileRecord] = []


class Checkpoint(Struct, frozen=True):
    """A file with all the records that are in force as of one batch."""

    batch: int
    file: Stored


class Audience(Struct, frozen=True, omit_defaults=True):
    """Who may read all the input that has been counted."""

    readers: Readers
    narrowed_in: int = 0
    """The last batch whose input had fewer readers than all before it, or 0 if that was the first."""
    narrowed_ms: int = 0
    """When that batch was written. An export or report from before then may still be open."""


class Summary(Struct, frozen=True, omit_defaults=True):
    """What an idle run needs to know of the whole pipeline. Its size does not grow with the past."""

    watermark_ms: int = 0
    listing: str = ""
    """The digest of the files that are present and decided. `inventory.py` defines it."""
    cursor: str = ""
    """If that was all the input, a digest of the plain files and of each upstream pipeline's newest batch."""
    results: str = ""
    """The digest of the names in `results/`."""
    counted: int = 0
    """How many files count."""
    held: int = 0
    groups: int = 0
    """Those not withdrawn."""
    ranges: int = 0
    parts: int = 0
    partitions: int = 0
    checkpoint: Checkpoint | None = None
    origin: Checkpoint | None = None
    """What an upgrade made of the batches before it. Unlike `checkpoint`, this is no cache."""
    unfinished: list[str] = []
    """The paths whose last line waits for its end."""
    retried: bool = False
    """Some file's record has `retry`."""
    emptied: int = 0
    """While the input lists no file, the first batch that found it so."""
    first_part: int = 0
    """Part files are numbered from here, to keep clear of the strays of a lost history."""
    restored: bool = False
    """This batch found that later ones had been lost, and has left their strays to the next."""
    flat: bool = False
    """Some contents have flat points, and some zip archives are on record as single files."""
    job_state: str = ""
    """What the job has learnt from its input and keeps to, such as the types of the columns."""
    job_parts: dict[str, str] = {}
    """A short digest of each part of the job, by what a message calls it. Earlier formats have none."""
    keeps: bool = False
    """Since `keep` was turned on, every batch has kept what it counted."""
    kept_bytes: int = 0
    kept_since_ms: int = 0
    """When the oldest pack was kept."""
    audience: Audience | None = None
    """None from an upgrade until the batch after it."""


class Head(Struct, frozen=True, omit_defaults=True):
    """The newest batch that is wholly applied."""

    output_id: str
    batch: int
    token: str
    watermark_ms: int
    index: str = ""
    """In a ledger, the name of the index that is complete as of this batch."""


class Outline(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A manifest without its records, which are slow to decode and which an idle run does not need."""

    format: int
    output_id: str
    batch: int
    token: str
    written_ms: int
    started_ms: int = 0
    """When its attempt began, or 0 if that was not recorded."""
    job: str
    fingerprint: str
    on_change: str
    on_duplicate: str
    summary: Summary
    stopped: int = 0
    """How many files it newly held or quarantined."""
    staged: str
    """The folder from which its files are moved into place. Each has its final path below that."""
    publishes: list[str] = []
    """The names that enter `results/`."""
    retracts: list[str] = []
    """The names that leave it."""
    strays: list[str] = []
    """The names that leave it for the batch's own folder, since no batch has a copy of them."""
    switches: bool = False
    """Rows move between result files, or the columns change, so readers should see all of it at once."""
    places: list[str] = []
    """The other paths that enter the output folder: totals, a checkpoint, packs and the bad lines."""
    evicts: list[str] = []
    """The paths of the totals, the checkpoint and the packs that are no longer needed."""

    @property
    def head(self) -> Head:
        return Head(self.output_id, self.batch, self.token, self.summary.watermark_ms)


class Manifest(Outline, frozen=True, kw_only=True, omit_defaults=True):
    files: list[FileRecord] = []
    contents: list[Content] = []
    groups: list[GroupRecord] = []
    """Its own groups, and earlier ones that it writes anew."""
    withdraws: list[Group] = []
    partitions: dict[str, Partition | None] = {}
    """Those that change. None for one that ends."""
    subtotals: list[Subtotal] = []
    packs: list[Pack] = []

    @property
    def own_groups(self) -> list[GroupRecord]:
        return [record for record in self.groups if record.group.batch == self.batch]

    @property
    def records(self) -> Records:
        own = self.own_groups
        ranges, size = sum(len(each.ranges) for each in own), sum(each.size for each in own)
        return Records(
            batch=self.batch,
            notes=[BatchNote(self.batch, self.written_ms, self.stopped, ranges, size)],
            partitions=self.partitions,
            groups=self.groups,
            withdraws=self.withdraws,
            subtotals=self.subtotals,
            packs=self.packs,
            contents=self.contents,
            files=self.files,
        )


class LastRun(Struct, frozen=True):
    """How the latest run ended. For monitoring only."""

    ended_ms: int
    exit_code: int
    succeeded_ms: int | None
    error: str = ""
    days: tuple[int, ...] = ()
    """The latest days on which a run ended, counted from 1970 in UTC. They show how often it runs."""
