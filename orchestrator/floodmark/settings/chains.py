"""Which pipelines of a settings file read which others' results, and so in what order they run."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.log.layout import RESULTS
from floodmark.settings.model import ResultsOf, anchored, lookup_tables, scheme_of
from floodmark.settings.places import inside, local_path, without_host

_ACCESS = ("webhdfs", "hdfs_user", "kerberos", "keytab", "principal")
_FROM_A_PATTERN = re.compile(r"[^/]*(?<!\\)[*?\[{].*", re.DOTALL)


class Chains:
    """`tables` has each pipeline's keys, with the shared ones."""

    def __init__(self, tables: Mapping[str, Mapping[str, Any]], base: Path) -> None:
        self._tables = tables
        self._base = base
        self._outputs = {
            name: place for name, table in tables.items() for place in self._places("output", table)
        }
        self._inputs = {name: self._places("input", table) for name, table in tables.items()}

    def resolved(self, name: str, table: Mapping[str, Any]) -> dict[str, Any]:
        """The same table, with a ResultsOf for an input that is all the results of another pipeline.

        A lookup that names a pipeline becomes one too.
        """
        if joined := self._joined(name, table):
            results = {lookup: self._results_of(other, table) for lookup, other in joined.items()}
            table = {**table, "job": table["job"] | {"lookups": table["job"]["lookups"] | results}}
        upstream = self._named(name, table)
        if (
            not upstream
            and isinstance(given := table.get("input"), str)
            and not _FROM_A_PATTERN.search(given)
        ):
            places = self._places("input", table)
            others = ((other, output) for other, output in self._outputs.items() if other != name)
            upstream = next((other for other, top in others if [_results(top)] == places), "")
        return {**table, "input": self._results_of(upstream, table)} if upstream else dict(table)

    def _results_of(self, upstream: str, table: Mapping[str, Any]) -> ResultsOf:
        theirs = self._tables[upstream]
        if upstream not in self._outputs:
            raise SettingsError(f"pipeline {upstream}: set `output` to a folder.")
        access = {key: theirs[key] for key in _ACCESS if key in theirs and theirs[key] != table.get(key)}
        if access.keys() & {"keytab", "principal"}:
            access |= {key: theirs.get(key, "") for key in ("keytab", "principal")}
        access = anchored(access, self._base)
        output = str(anchored({"output": theirs["output"]}, self._base)["output"])
        return ResultsOf(upstream, output, access)

    def ordered(self, names: Iterable[str]) -> list[str]:
        """Each comes after those whose results it reads, and otherwise keeps its place."""
        wanted = list(names)
        try:
            found = self._sorted(wanted, around=True)
        except SettingsError:
            # An input may hold an output that its `exclude` leaves out, and then that is no cycle.
            found = self._sorted(wanted, around=False)
        return [name for name in found if name in wanted]

    def _sorted(self, names: list[str], *, around: bool) -> list[str]:
        done: dict[str, None] = {}

        def visit(name: str, readers: list[str]) -> None:
            if name in readers:
                circle = [*readers[readers.index(name) + 1 :], name]
                raise SettingsError(
                    f"The pipelines form a cycle: {name} reads {', which reads '.join(circle)}. "
                    "Give one of them another `input` or lookup."
                )
            if name not in done:
                if name in self._tables:
                    joined = self._joined(name, self._tables[name]).values()
                    for upstream in (*self.upstreams(name, around=around), *joined):
                        visit(upstream, [*readers, name])
                done[name] = None

        for name in names:
            visit(name, [])
        return list(done)

    def upstreams(self, name: str, *, around: bool) -> list[str]:
        """With `around`, also those whose whole output lies somewhere in the input."""
        if upstream := self._named(name, self._tables[name]):
            return [upstream]

        def reads(place: str, output: str) -> bool:
            return inside(place, _results(output)) or place == output or (around and inside(output, place))

        return [
            other
            for other, output in self._outputs.items()
            if other != name and any(reads(place, output) for place in self._inputs[name])
        ]

    def _named(self, name: str, table: Mapping[str, Any]) -> str:
        given = table.get("input")
        return self._pipeline_in(given, name, "`input`") if isinstance(given, dict) else ""

    def _joined(self, name: str, table: Mapping[str, Any]) -> dict[str, str]:
        """By lookup, the pipelines whose results the job joins."""
        return {
            lookup: self._pipeline_in(given, name, f"the lookup {lookup}")
            for lookup, given in lookup_tables(table).items()
        }

    def _pipeline_in(self, given: Mapping[str, Any], name: str, key: str) -> str:
        if given.keys() != {"pipeline"} or not isinstance(given["pipeline"], str):
            raise SettingsError(f'pipeline {name}: as a table, {key} is like {{ pipeline = "clean" }}.')
        if given["pipeline"] not in self._tables:
            others = [other for other in self._tables if other != name]
            raise SettingsError(f"pipeline {name}: {key}: {unknown('pipeline', given['pipeline'], others)}")
        return given["pipeline"]

    def _places(self, key: str, table: Mapping[str, Any]) -> list[str]:
        """The folders above any glob or macro. What is wrong here is reported when the pipeline is made."""
        places = []
        with suppress(SettingsError):
            given = table.get(key)
            for each in given if isinstance(given, list) else [given]:
                if isinstance(each, str) and each:
                    fixed = _FROM_A_PATTERN.sub("", each) if key == "input" else each
                    places.append(_comparable(str(anchored({key: fixed or "."}, self._base)[key])))
        return places


def _comparable(place: str) -> str:
    if scheme_of(place) in ("", "file"):
        return os.path.realpath(local_path(place))
    return posixpath.normpath(without_host(place))


def _results(output: str) -> str:
    return _comparable(f"{output}/{RESULTS}") if output.startswith("/") else f"{output}/{RESULTS}"
