"""What a query's text alone shows: whether it is allowed, and which columns it uses, and how."""

import copy
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.sql.connection import texts
from floodmark.jobs.sql.found import Path
from floodmark.jobs.sql.plan.syntax import (
    Node,
    Parser,
    arguments_of,
    function_of,
    is_a,
    is_column,
    path_of,
    walk,
)
from floodmark.jobs.sql.plan.uses import Uses
from floodmark.jobs.sql.session import Cursor
from floodmark.jobs.sql.spec import SqlSpec
from floodmark.jobs.sql.state import Column

_NO_VALUE = re.compile(r"^(VARCHAR|BLOB|BIT|JSON)$|\]$")
"""A function that takes only these types in some place takes no number and no time there."""
_OF_THE_MOMENT = re.compile(
    r"now|today|ago|localtime(stamp)?|(get_)?current_(date|time|timestamp|localtime|localtimestamp)"
    r"|transaction_timestamp|txid_current|pg_\w+_time|random|setseed|uuid(v\d)?|gen_random_uuid"
    r"|(next|curr|set)val|current_(query|query_id|connection_id|transaction_id|setting)"
    r"|getenv|getvariable|version|stats|vector_type|sleep_ms|pg_sleep|write_log|reservoir_quantile"
)
_KEYWORDS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")
_QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")


class Query:
    def __init__(
        self, cursor: Cursor, sql: str, lookups: Collection[str], streams: Collection[str] = ()
    ) -> None:
        """`streams` are the lookups that are other pipelines' results."""
        self.sql = sql
        self.parser = Parser(cursor.rows)
        self.tree = self.parser.parse(sql)
        self._cursor, self._lookups, self._streams = cursor, lookups, streams
        self._nodes = list(walk(self.tree))
        self._check(lookups)
        read = {node["table_name"].lower() for node in self._nodes if node.get("type") == "BASE_TABLE"}
        self.reads_lookup = not read.isdisjoint(map(str.lower, lookups))
        self.reads_stream = not read.isdisjoint(map(str.lower, streams))

    @classmethod
    def of(cls, cursor: Cursor, spec: SqlSpec) -> "Query":
        streams = [name for name, copy in spec.lookups.items() if copy.is_dir()]
        return cls(cursor, spec.query, spec.lookups, streams)

    def wants(self, path: Path) -> bool:
        """Whether the query may use this column or field, or something within it."""
        return self.takes_all or any(_overlap(path, used) for used in self.paths)

    def computes_with(self, path: Path) -> bool:
        """Whether the query does more with it than to pass it through or give it bare to an aggregate."""
        return any(path[: len(used)] == used for used in self._computed)

    def is_aggregate(self, node: Node) -> bool:
        return is_a(node, "FUNCTION") and function_of(node) in self._aggregates

    def wants_all_of(self, path: Path) -> bool:
        return self.takes_all or any(path[: len(used)] == used for used in self.paths)

    def needs_text(self, path: Path, *, respelt: bool) -> bool:
        """Whether a text function gets it, or its spelling matters and a type would change that."""
        return path in self._given_as_text or (respelt and path in self._uses.by_spelling)

    def spellings(self, key: str) -> list[str]:
        """How the query spells a name."""
        return self._spellings.get(key.lower(), [])

    def for_columns(self, columns: Sequence[Column]) -> "Query":
        """The same query, for a table in which some names are not what it takes them to be."""
        twins = dict(_twins_in(columns))
        hidden = [each.name for each in columns if each.of_path]
        tree = copy.deepcopy(self.tree)
        for node in walk(tree):
            if is_column(node):
                node["column_names"] = [twins.get(each, each) for each in node["column_names"]]
            tables = walk(node.get("from_table"), lambda inner: "subquery" not in inner)
            own = [(table["alias"] or "input").lower() for table in tables if is_input(table)]
            for item in node["select_list"] if own and "select_list" in node else ():
                if _is_plain_star(item) and item["relation_name"].lower() in ("", *own):
                    item["exclude_list"] = [*item["exclude_list"], *hidden]
        return (
            self
            if tree == self.tree
            else Query(self._cursor, self.parser.sql(tree), self._lookups, self._streams)
        )

    @cached_property
    def paths(self) -> set[Path]:
        return self._uses.paths

    @cached_property
    def _uses(self) -> Uses:
        return Uses(self.tree, self.tables)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        names = {each for node in self._nodes if is_column(node) for each in node["column_names"]}
        return {
            key: list(each) for key, each in groupby(sorted(names, key=lambda n: (n.lower(), n)), str.lower)
        }

    @cached_property
    def _functions(self) -> list[tuple[str, str, str | None, list[str] | None]]:
        """The name, kind, definition and parameters of aggregates, macros and the scalars that it calls.

        DuckDB takes 40 ms to list its functions, so it is asked once.
        """
        called = texts({function_of(node) for node in self._nodes})
        return self._cursor.rows(
            "SELECT function_name, function_type, macro_definition, "
            "if(function_type = 'scalar', parameter_types, NULL) FROM duckdb_functions() "
            "WHERE function_type IN ('aggregate', 'macro') "
            f"OR function_type = 'scalar' AND list_contains({called}::VARCHAR[], function_name)"
        )

    @cached_property
    def _given_as_text(self) -> set[Path]:
        calls = any(map(function_of, self._nodes))
        types = defaultdict(set, {("split_part", 0): {"VARCHAR"}})
        for function, _, _, parameters in self._functions if calls else ():
            for place, kind in enumerate(parameters or ()):
                types[function, place].add(kind)
        as_text = {
            key for key, kinds in types.items() if "VARCHAR" in kinds and all(map(_NO_VALUE.search, kinds))
        }
        return self._uses.given_to(lambda *key: key in as_text)

    @cached_property
    def takes_all(self) -> bool:
        return self.takes_whole_rows or any(_is_plain_star(node) or _is_natural(node) for node in self._nodes)

    @cached_property
    def takes_whole_rows(self) -> bool:
        """Whether it reaches columns other than by their names or a plain `*` in a select list."""
        items = {id(item) for node in self._nodes for item in node.get("select_list", ())}
        items |= {id(node["expression"]) for node in self._nodes if "null_order" in node}  # ORDER BY ALL
        names = {((node["alias"] or "input").lower(),) for node in self._nodes if is_input(node)}
        return any(
            (is_a(node, "STAR") and (id(node) not in items or node["expr"]))
            or (is_a(node, "STAR") and node["columns"] and node in self.tree.get("select_list", [node]))
            or is_a(node, "POSITIONAL_REFERENCE")
            or (is_column(node) and path_of(node) in names)
            or (is_input(node) and node["column_name_alias"])
            or node.get("type") in ("PIVOT", "SHOW_REF")
            for node in self._nodes
        )

    @cached_property
    def tables(self) -> set[str]:
        """The names by which a column may be qualified."""
        tables = (node for node in self._nodes if "sample" in node and "alias" in node)
        return {(node["alias"] or node.get("table_name", "")).lower() for node in tables}

    @cached_property
    def _computed(self) -> set[Path]:
        items = [item for node in self._nodes for item in node.get("select_list", ())]
        bare = [*items, *(key for node in self._nodes for key in node.get("group_expressions", ()))]
        bare += [node["expression"] for node in self._nodes if "null_order" in node]
        bare += [each for node in self._nodes if self._aggregates_rows(node) for each in arguments_of(node)]
        aliases = {(item["alias"].lower(),) for item in items}
        late = walk(
            [self.tree.get("having"), self.tree["modifiers"]], lambda node: not self.is_aggregate(node)
        )
        passed = {
            *map(id, bare),
            *(id(node) for node in late if is_column(node) and path_of(node) in aliases),
        }
        found = {
            path
            for node in self._nodes
            if not (is_column(node) and id(node) in passed)
            for path in self._uses.named_by(node)
        }
        renamed = [item for item in items if is_column(item) and item["alias"]]
        for _ in renamed:
            names = {path[0] for path in found}
            found.update(*(self._uses.named_by(item) for item in renamed if item["alias"].lower() in names))
        untraced = self.takes_whole_rows or any(_is_natural(node) or _renames(node) for node in self._nodes)
        return found | {()} if untraced else found

    def _aggregates_rows(self, node: Node) -> bool:
        return self.is_aggregate(node) or is_a(node, "WINDOW")

    @cached_property
    def _aggregates(self) -> set[str]:
        """With the macros that call one, such as `geomean`."""
        listed = [(function, body) for function, kind, body, _ in self._functions if kind != "scalar"]
        names = {function for function, body in listed if body is None}
        return names | {
            function
            for function, body in listed
            if body and "SELECT" not in body and not names.isdisjoint(re.findall(r'(\w+)"?\(', body))
        }

    def _check(self, lookups: Collection[str]) -> None:
        tables = ["input", *map(str.lower, lookups)]
        tables += [
            each["key"].lower() for node in self._nodes for each in node.get("cte_map", {}).get("map", ())
        ]
        if dotted := [table for table in tables if "." in table]:
            # Outside its scope, DuckDB would read the file of that name.
            raise SettingsError(f"The name of a table may not look like a file's. Rename {dotted[0]!r}.")
        for node in self._nodes:
            kind = node.get("type")
            if cause := _of_the_moment(node):
                raise SettingsError(
                    f"The query uses {cause}, so its answer would depend on when it runs, "
                    "and on how the rows "
                    "came in batches. Leave that to the query that reads the results."
                )
            if kind == "TABLE_FUNCTION" and function_of(node["function"]) not in _TABLE_FUNCTIONS:
                raise SettingsError(
                    f"The query reads {function_of(node['function'])}() by itself, "
                    "so floodmark could not tell "
                    "when that changes. Select from `input`, and name other tables in `lookups`."
                )
            if (
                kind == "BASE_TABLE"
                and (table := ".".join(node["qualified_name"]["path"])).lower() not in tables
            ):
                raise SettingsError(
                    f"The query reads an {unknown('table', table, tables)} "
                    "The input files are the table `input`; name other files in `lookups`."
                )
            if "cte_map" in node and kind not in _QUERIES:
                raise SettingsError("`sql` must be a SELECT that changes no table.")
        if not reads_input(self.tree):
            raise SettingsError("The query does not read the input files. Select from the table `input`.")


def _twins_in(columns: Sequence[Column]) -> Iterator[tuple[str, str]]:
    """The JSON keys whose columns have other names, since DuckDB does not tell letter cases apart."""
    for each in columns:
        yield from _twins_in(each.fields)
        if each.key and each.step != each.name.lower():
            yield each.key, each.name


def is_input(node: Node) -> bool:
    return node.get("type") == "BASE_TABLE" and node["table_name"].lower() == "input"


def reads_input(tree: object) -> bool:
    return any(map(is_input, walk(tree)))


def _of_the_moment(node: Node) -> str:
    function = function_of(node)
    if _OF_THE_MOMENT.fullmatch(function) or (function == "age" and len(node["arguments"]) < 2):
        return f"{function}()"
    if is_column(node) and ".".join(path_of(node)) in _KEYWORDS:
        return path_of(node)[0]
    return "a sample" if node.get("sample") else ""


def _is_plain_star(node: Node) -> bool:
    return is_a(node, "STAR") and not node["columns"]


def _is_natural(node: Node) -> bool:
    return node.get("ref_type") == "NATURAL"


def _renames(node: Node) -> bool:
    """Whether it gives columns other names than with AS in a select list."""
    names = node.get("aliases") or (node.get("type") != "TABLE_FUNCTION" and node.get("column_name_alias"))
    is_of_input = node.get("type") == "BASE_TABLE" or (names and reads_input(node))
    return bool(node.get("rename_list") or (names and is_of_input))


def _overlap(one: Path, other: Path) -> bool:
    return one[: len(other)] == other[: len(one)]
