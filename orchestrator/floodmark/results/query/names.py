"""Which table of which pipeline a name in a query means. Nothing here reads an output."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.tables import RESULT, Table
from floodmark.run.context import Context


@dataclass(frozen=True, eq=False)
class Source:
    """A pipeline that a query may name."""

    name: str
    tables: Sequence[Table]
    """Empty if its job has none, or if it cannot be set up."""
    opened: Callable[[], AbstractContextManager[Context]]
    """Raises the error of a pipeline that cannot be set up."""


@dataclass(frozen=True)
class Named:
    name: str
    source: Source
    place: int
    """Among the source's tables."""


class Names:
    def __init__(self, sources: Sequence[Source]) -> None:
        own = [Named(source.name, source, 0) for source in sources]
        tables = [
            Named(table.name, source, place)
            for source in sources
            for place, table in enumerate(source.tables)
            if table.name != RESULT
        ]
        prefixed = [Named(f"{each.source.name}_{each.name}", each.source, each.place) for each in tables]
        lone = [Named(RESULT, sources[0], 0)] if len(sources) == 1 else []
        self._ranks = own, lone, prefixed, tables
        """If a name is in several of these, the first decides."""
        self._pipelines = [source.name for source in sources]
        others = [each for each in (tables if lone else prefixed) if each.place]
        self.offered = list(dict.fromkeys(each.name for each in (*lone, *own, *others)))
        """The names to tell a user of."""

    def find(self, name: str) -> Named:
        """Letter case does not count, as in all of DuckDB's names."""
        for rank in self._ranks:
            found = [each for each in rank if each.name.lower() == name.lower()]
            if len(found) == 1:
                return found[0]
            if found:
                pipelines = " or ".join(each.source.name for each in found)
                raise SettingsError(
                    f"The table {name} may be of pipeline {pipelines}. Choose a pipeline with -p, "
                    f"or name one of: {', '.join(self.offered)}."
                )
        if name.lower() == RESULT:
            raise SettingsError(
                f"With several pipelines, none is `{RESULT}`. Use a pipeline's name for its table, "
                f"or choose one with -p: {', '.join(self._pipelines)}."
            )
        raise SettingsError(f"The query has the {unknown('table', name, self.offered)}")
