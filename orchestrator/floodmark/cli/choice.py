"""The pipelines that a command line chooses, from a settings file or from flags."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from floodmark.cli.overrides import left_alone
from floodmark.common.errors import SettingsError
from floodmark.pipeline import Pipeline, check_outputs, pipeline_at, pipeline_or_unusable, placed
from floodmark.settings.address import JOB_TABLE_FLAGS, TABLE_FLAGS, Address
from floodmark.settings.file import DEFAULT_FILE, SettingsFile, read_file
from floodmark.settings.model import OWN_KEYS, REQUIRED, anchored

CHOICE = "floodmark.choice"
"""The key in Click's `meta` for the command line's Choice."""


@dataclass(frozen=True)
class Choice:
    config: Path | None
    flags: dict[str, Any]
    named: Sequence[str] = ()
    job_keys: dict[str, Any] = field(default_factory=dict)
    """What flags such as --format change in a job that the settings file gives."""
    spared: dict[str, list[str]] = field(default_factory=dict, init=False)
    """By pipeline, the keys of the settings that were dropped because flags give another output or job."""

    @functools.cached_property
    def _file(self) -> SettingsFile:
        missing = [f"--{key}" for key in REQUIRED if key not in self.flags]
        if self.config is None and not missing:
            return SettingsFile(Path.cwd(), {}, {})
        if self.config is None and len(missing) < len(REQUIRED) and not Path(DEFAULT_FILE).exists():
            raise SettingsError(f"With no {DEFAULT_FILE}, give {' and '.join(missing)} too.")
        return read_file(self.config or Path(DEFAULT_FILE))

    def pipelines(self, names: Sequence[str] = ()) -> list[Pipeline]:
        """Those that are named, or else all."""
        file, names = self._file, list(dict.fromkeys([*self.named, *names]))
        if (
            all(key in self.flags for key in REQUIRED)
            and len(names) < 2
            and not file.pipelines.keys() & names
        ):
            return [self._make(file.shared, names[0] if names else None)]
        if not file.pipelines:
            raise SettingsError("The settings have no pipeline. Add a section such as [pipelines.calls].")
        chosen = [self._make(file.table(name), name) for name in file.ordered(names or file.pipelines)]
        check_outputs(chosen)
        return chosen

    def one(self, names: Sequence[str] = ()) -> Pipeline:
        return _only(self.pipelines(names))

    def for_paths(self, arguments: Sequence[str]) -> tuple[list[Pipeline], Sequence[str]]:
        """The first argument may name a pipeline. If none is named, the paths pick theirs."""
        if arguments and arguments[0] in self._file.pipelines and not self.named:
            return self.pipelines(arguments[:1]), arguments[1:]
        found = self.pipelines()
        if len(found) > 1:
            found = [each for each in found if all(map(each.knows, arguments))] or found
        return found, arguments

    def one_for_paths(self, arguments: Sequence[str]) -> tuple[Pipeline, Sequence[str]]:
        found, paths = self.for_paths(arguments)
        return _only(found), paths

    def upstreams(self, pipeline: Pipeline) -> list[Pipeline]:
        """The pipelines of the settings file whose results this one reads."""
        return self._others(self._file.upstreams(pipeline.name))

    def downstreams(self, pipeline: Pipeline) -> list[Pipeline]:
        """Those that read this one's results."""
        file = self._file
        return self._others([name for name in file.pipelines if pipeline.name in file.upstreams(name)])

    def _others(self, names: Sequence[str]) -> list[Pipeline]:
        """Only the flags that pipelines can share hold for them."""
        shared = {key: value for key, value in self.flags.items() if key not in OWN_KEYS}
        choice = replace(self, flags=shared, named=names, job_keys={})
        return placed(choice.pipelines()) if names else []

    def _settings(self) -> SettingsFile:
        """The file, even if the flags would do without it."""
        return self._file if self._file.pipelines else read_file(self.config or Path(DEFAULT_FILE))

    def _make(self, table: dict[str, Any], name: str | None) -> Pipeline:
        merged = table | anchored(self.flags, Path.cwd())
        if isinstance(self.flags.get("input"), dict):
            merged = self._settings().resolved(name or "", merged)
        for key in TABLE_FLAGS.keys() & self.flags.keys():
            if isinstance(table.get(key), dict):
                merged[key] = table[key] | self.flags[key]
        if self.job_keys and "job" in merged:
            merged["job"] = amended(merged["job"], _from_here(self.job_keys))
        base = Path.cwd() if "job" in self.flags else self._file.base
        given = left_alone(self._file, name, merged, base)
        spared = [key for key in given if key not in self.flags and merged.get(key)]
        merged = {key: value for key, value in merged.items() if key not in spared}
        alone = list(self._file.pipelines) == [name] and not self.flags.keys() >= {*REQUIRED}
        address = Address(
            folder=Path.cwd(),
            config=self.config,
            name=name,
            alone=alone,
            settings=self.flags,
            job_keys=self.job_keys,
        )
        # A mistake in the flags that define a pipeline is no failure of the one in the file.
        if name is None or self.job_keys or any(self.flags.get(key) for key in OWN_KEYS):
            pipeline = pipeline_at(merged, name, base, address)
        else:
            pipeline = pipeline_or_unusable(merged, name, base, address)
        self.spared[pipeline.name] = spared
        return pipeline


def amended(job: object, keys: dict[str, Any]) -> object:
    """The setting `job` with some of its keys changed. A table among them keeps its other entries."""
    if not keys:
        return job
    if not isinstance(job, dict):
        flag = next(JOB_TABLE_FLAGS.get(key, key) for key in keys).replace("_", "-")
        raise SettingsError(f"--{flag} does not go with the built-in job {job!r}. Leave one of them out.")
    tables = [key for key in JOB_TABLE_FLAGS if key in keys and isinstance(job.get(key), dict)]
    return job | keys | {key: job[key] | keys[key] for key in tables}


def _from_here(keys: dict[str, Any]) -> dict[str, Any]:
    """A path in a flag starts at the current folder, while the job's other paths start at the settings'."""
    files = {
        name: os.path.abspath(os.path.expanduser(file)) for name, file in keys.get("lookups", {}).items()
    }
    return keys | {"lookups": files} if files else keys


def _only(pipelines: list[Pipeline]) -> Pipeline:
    if len(pipelines) > 1:
        raise SettingsError(f"Choose a pipeline with -p: {', '.join(each.name for each in pipelines)}.")
    return pipelines[0]
