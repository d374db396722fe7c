"""Read `floodmark.toml`."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.settings.address import Address
from floodmark.settings.model import OWN_KEYS, Settings, lookup_tables

if TYPE_CHECKING:
    from floodmark.settings.chains import Chains

DEFAULT_FILE = "floodmark.toml"


@dataclass(frozen=True)
class SettingsFile:
    base: Path
    shared: dict[str, Any]
    """The keys at the top, which every pipeline gets unless it has its own."""
    pipelines: dict[str, dict[str, Any]]
    """Each comes after those whose results it reads."""

    def table(self, name: str) -> dict[str, Any]:
        if name not in self.pipelines:
            raise SettingsError(unknown("pipeline", name, self.pipelines))
        return self.resolved(name, self.shared | self.pipelines[name])

    def resolved(self, name: str, table: dict[str, Any]) -> dict[str, Any]:
        """The same keys, where an input that is one of the file's pipelines says where its results are."""
        return self._chains.resolved(name, table) if self._may_chain(table) else table

    def ordered(self, names: Iterable[str]) -> list[str]:
        """Each after those whose results it reads. A cycle is an error."""
        chained = any(map(self._may_chain, self.pipelines.values()))
        return self._chains.ordered(names) if chained else list(names)

    def upstreams(self, name: str) -> list[str]:
        """The pipelines whose results this one reads. They come before it."""
        order = list(self.pipelines)
        if name not in order or not self._may_chain(self.pipelines[name]):
            return []
        return [
            other
            for other in self._chains.upstreams(name, around=True)
            if other in order[: order.index(name)]
        ]

    def _may_chain(self, table: dict[str, Any]) -> bool:
        names_one = isinstance(table.get("input"), dict) or lookup_tables(table)
        return len(self.pipelines) > 1 or bool(self.pipelines and names_one)

    @cached_property
    def _chains(self) -> "Chains":
        from floodmark.settings.chains import Chains

        return Chains({name: self.shared | own for name, own in self.pipelines.items()}, self.base)


def address_in(path: Path) -> Address:
    """What a command needs to find this settings file from the current folder."""
    folder = None if path.is_absolute() else Path.cwd()
    return Address(folder=folder, config=None if path == Path(DEFAULT_FILE) else path)


def read_file(path: Path) -> SettingsFile:
    try:
        shared = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        init = address_in(path).suggest("init")
        raise SettingsError(
            f"There is no {path}. Write one with {init}, name another with -c, "
            "or give --job, --input and --output."
        ) from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f'{path} is not valid TOML: {error}. Text needs quotes: settle = "5m".') from None

    pipelines = shared.pop("pipelines", {})
    if not isinstance(pipelines, dict) or not all(isinstance(table, dict) for table in pipelines.values()):
        raise SettingsError(f"{path}: give each pipeline a section with its name, such as [pipelines.calls].")
    known = ["pipelines", *Settings.__struct_fields__]
    for key in shared:
        if key in OWN_KEYS:
            raise SettingsError(
                f"{path}: `{key}` belongs in a pipeline's section, such as [pipelines.calls]."
            )
        if key not in known:
            raise SettingsError(f"{path}: {unknown('key', key, known)}")
    found = SettingsFile(path.absolute().parent, shared, pipelines)
    return replace(found, pipelines={name: pipelines[name] for name in found.ordered(pipelines)})
