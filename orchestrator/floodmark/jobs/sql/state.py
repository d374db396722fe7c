"""What a SQL job records with each batch: the input's columns, and the plan that its stored rows follow."""

from enum import StrEnum

from msgspec import Struct

SLOT = '"floodmark slot"'
"""The column that tells which range a row came from."""
STORED = '"floodmark stored"'
"""The table of stored rows, in a plan's queries."""
VALUE = '"floodmark partition"'
"""The column with a row's value of `partition_by`."""
STRUCT, LIST = "STRUCT", "LIST"
INSTANT = "TIMESTAMP WITH TIME ZONE"
FILENAME = "filename"

Columns = tuple[tuple[str, str], ...]
"""Names and DuckDB's types."""


class Order(StrEnum):
    """Of the day and the month in such a date as 01/02/2024."""

    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"


class Note(StrEnum):
    """What a survey says of a value's spelling, beside an `Order`."""

    RESPELT = "respelt"
    """DuckDB would spell this number or time otherwise."""
    ZONED = "zoned"
    UNDECIDED = "undecided"
    """It may show, or depend on, which mark is decimal in its file."""
    AMBIGUOUS = "ambiguous"
    """It depends on that, and nothing in the file shows it."""
    DAY_OR_MONTH = "day or month"
    SHORT_YEAR = "short year"


class Column(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str = ""
    """One of DuckDB's, STRUCT or LIST. It is empty while the column has been all NULL, or is not used."""
    fields: tuple["Column", ...] = ()
    """Those of a struct, or the one item of a list."""
    declared: bool = False
    long: bool = False
    """It has held an integer that a float may not hold exactly."""
    order: Order | None = None
    null_words: bool = False
    """It has no type yet, but has held such words as `n/a`."""
    always: bool = False
    """Every JSON row so far has had it."""
    key: str = ""
    """Its exact JSON key, where an object also has that key in another letter case."""
    of_path: bool = False
    """It is the file's path, and no part of `*`."""
    witnesses: tuple[str, ...] = ()
    """Some of the contents whose values need its type."""
    mixed: bool = False
    """Other contents would do with a narrower type."""
    late: bool = False
    """It came after the first rows had been stored."""
    awaited: bool = False
    """A changed query names it, and no file has had it yet."""

    @property
    def step(self) -> str:
        """Its name in a path."""
        return (self.key or self.name).lower()


class QueryWay(StrEnum):
    ROWS = "rows"
    GROUPS = "groups"
    RECOMPUTE = "recompute"


class QueryPlan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is stored, so that a later version that would plan otherwise goes on with the same stored rows."""

    way: QueryWay
    why: str
    input: Columns
    """The columns of the table `input` that the query uses."""
    result: Columns
    stored: Columns
    partial: str
    """From `input` with SLOT, it gives SLOT and the stored columns."""
    merge: str = f"FROM {STORED}"
    final: str = f"FROM {STORED}"
    """From the merged rows, it gives the result. For RECOMPUTE, those rows are `input`."""
    keyed: str = ""
    """It adds VALUE to the stored rows, if each partition of the result can be made from its own."""
    unsplit: str = ""
    """Why it cannot, although `partition_by` is set."""
    meaning: tuple[str, ...] = ()
    """What the stored columns stand for. Rows that were stored with another meaning cannot be merged."""
    by_days: str = ""
    """The result's column that cuts the totals with no `partition_by`. VALUE is then a day's number."""
    sparse: bool = False
    """Each DISTINCT aggregate has stored rows of its own. Otherwise a row has a value for each."""
    joining: "QueryPlan | None" = None
    """For a query with lookups. Each range then stores the input's columns, from which this one starts."""

    @property
    def steps(self) -> "QueryPlan":
        """The plan that the partials and the totals follow."""
        return self.joining or self

    @property
    def keeps_columns(self) -> bool:
        """Whether the input's own columns are stored, so that the whole result can be made again."""
        return self.way is QueryWay.RECOMPUTE or self.joining is not None

    @property
    def with_slot(self) -> Columns:
        return ((SLOT.strip('"'), "INTEGER"), *self.stored)


class Layout(Struct, frozen=True, omit_defaults=True):
    """How the result files are written. All of an output's must agree, or no reader takes them as a table."""

    prefixed: bool = False
    """Folders are `by_<column>=…`. An output that began with `<column>=…` keeps those, for its readers."""
    texts: tuple[str, ...] = ()
    """The result's columns whose integers have outgrown a decimal."""
    days: int = 0
    """How many days share a total and a file, for a plan with `by_days`. The first rows decide it."""


class LookupRows(Struct, frozen=True):
    version: str
    count: int
    digest: str


class SqlState(Struct, frozen=True, omit_defaults=True):
    fingerprint: str = ""
    columns: tuple[Column, ...] = ()
    plan: QueryPlan | None = None
    bound: bool = False
    """Rows have been stored, so the columns and the plan must stay true to them."""
    since: int = 0
    """The batch from which a change of the job holds, if one was accepted."""
    for_all_rows: bool = False
    """Every accepted change holds for the rows before it too."""
    gained: tuple[str, ...] = ()
    """The stored columns that the last accepted change added."""
    layout: Layout = Layout()
    rename: dict[str, str] = {}
    whole_since: int = 0
    """The first batch that is known to have taken in every new column, or 0 if there is none yet."""
    lookups: dict[str, LookupRows] = {}
    """Those with which the results were made. It is empty if the fingerprint covers them."""

    def lookups_unlike(self, earlier: "SqlState") -> list[str]:
        """The names of those whose rows have changed."""
        before = {name: each.digest for name, each in earlier.lookups.items()}
        return [name for name, each in self.lookups.items() if each.digest != before.get(name)]

    @property
    def stored_plan(self) -> QueryPlan | None:
        return self.plan if self.bound else None
