"""The keys of a `job` that is made of the user's own commands."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from floodmark.common.errors import SettingsError
from floodmark.common.validation import check_encoding, flat, validated
from floodmark.engines import properties as names
from floodmark.engines.feed import HADOOP_SPLIT
from floodmark.jobs.scripts.totals import Buckets
from floodmark.jobs.ways import require_one_way

IDENTITY_REDUCER = "org.apache.hadoop.mapred.lib.IdentityReducer"
AGGREGATE = "aggregate"
_JAVA_CLASS = re.compile(r"(org|com|net)(\.[a-z]\w*)+\.[A-Z][\w$]*")


class ScriptSpec(msgspec.Struct, frozen=True):
    mapper: str
    combiner: str | None = None
    reducer: str | None = None
    merge: str | None = None
    per_batch: bool | None = None
    files: tuple[str, ...] = ()
    archives: tuple[str, ...] = ()
    environment: dict[str, str] = {}
    properties: dict[str, str] = {}
    partitioner: str = ""
    reducers: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1
    pack: bool | None = None
    split: bool | None = None
    encoding: str = "utf-8"
    columns: dict[str, str] = {}
    partition_by: str | None = None
    buckets: Buckets | None = None
    merge_on_cluster: bool = False


def read_spec(table: Mapping[str, object], base: Path) -> ScriptSpec:
    """The result has a reducer only if one runs, and its properties under their current names."""
    table = {
        key: flat(value) if key in ("environment", "properties") else value for key, value in table.items()
    }
    spec = validated(table, ScriptSpec, "job")
    check_encoding(spec.encoding, "job")
    properties = names.current(spec.properties) | names.current({names.PARTITIONER: spec.partitioner})
    if properties.pop(names.REDUCES, None):
        raise SettingsError(f"job: give `reducers` in place of the property {names.REDUCES}.")
    spec = replace(spec, properties=properties)
    if spec.split is None and names.number(properties, names.SMALLEST_SPLIT, 0) > HADOOP_SPLIT:
        spec = replace(spec, split=False)
    if spec.combiner == IDENTITY_REDUCER or is_hadoops(spec.reducer, AGGREGATE, base):
        spec = replace(spec, combiner=None)
    if spec.reducer is None or is_hadoops(spec.reducer, "NONE", base):
        spec = replace(spec, reducer=None, combiner=None)
    _check_merge(spec, base)
    for role, command in (("mapper", spec.mapper), ("combiner", spec.combiner), ("reducer", spec.reducer)):
        if command and _JAVA_CLASS.fullmatch(command) and (role, command) != ("reducer", IDENTITY_REDUCER):
            raise SettingsError(f"job: the {role} {command} is a Java class. Give a command, such as `cat`.")
    for name, value in (spec.environment | properties).items():
        if "\0" in name + value or "=" in name or not name:
            raise SettingsError(f"job: {name!r} cannot be the name of a variable, or its value holds a NUL.")
    if odd := [name for name in spec.environment if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]:
        raise SettingsError(f"job: `environment`: write {odd[0]!r} with letters, digits and _ only.")
    return spec


def _check_merge(spec: ScriptSpec, base: Path) -> None:
    require_one_way(spec.per_batch, spec.merge)
    if spec.merge_on_cluster and spec.merge is None:
        raise SettingsError("job: `merge_on_cluster` needs `merge`.")
    if is_hadoops(spec.merge, AGGREGATE, base):
        raise SettingsError(
            "job: `aggregate` cannot merge, since its output no longer says how each key is added up. "
            "Give a command that adds up lines of key and value."
        )


def is_hadoops(command: str | None, word: str, base: Path) -> bool:
    """Whether the command is this word of Hadoop's, and not the name of a program of the user's own."""
    if command is None or command not in (word, word.capitalize()):
        return False
    return not ((base / command).is_file() or shutil.which(command))
