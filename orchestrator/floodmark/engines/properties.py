"""The Hadoop properties that decide a Streaming job's results: how lines are cut into keys, and sorted."""

import re
from collections.abc import Mapping

from floodmark.common.errors import SettingsError
from floodmark_tasks.records import KeyFields

REDUCES = "mapreduce.job.reduces"
MAP_SEPARATOR = "stream.map.output.field.separator"
MAP_FIELDS = "stream.num.map.output.key.fields"
REDUCE_INPUT_SEPARATOR = "stream.reduce.input.field.separator"
REDUCE_SEPARATOR = "stream.reduce.output.field.separator"
REDUCE_FIELDS = "stream.num.reduce.output.key.fields"
OUTPUT_SEPARATOR = "mapreduce.output.textoutputformat.separator"
KEY_SEPARATOR = "mapreduce.map.output.key.field.separator"
PARTITIONER = "mapred.partitioner.class"
PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options"
PARTITIONER_FIELDS = "num.key.fields.for.partition"
COMPARATOR = "mapreduce.job.output.key.comparator.class"
COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options"
EXIT_IS_FAILURE = "stream.non.zero.exit.is.failure"
SMALLEST_SPLIT = "mapreduce.input.fileinputformat.split.minsize"
COMPRESS = "mapreduce.output.fileoutputformat.compress"

_RENAMED = {
    "mapred.reduce.tasks": REDUCES,
    "mapred.textoutputformat.separator": OUTPUT_SEPARATOR,
    "map.output.key.field.separator": KEY_SEPARATOR,
    "mapred.text.key.partitioner.options": PARTITIONER_OPTIONS,
    "mapred.output.key.comparator.class": COMPARATOR,
    "mapred.text.key.comparator.options": COMPARATOR_OPTIONS,
    "mapred.min.split.size": SMALLEST_SPLIT,
    "mapred.output.compress": COMPRESS,
}
_UNDERSTOOD = {
    *(MAP_SEPARATOR, MAP_FIELDS, REDUCE_INPUT_SEPARATOR, REDUCE_SEPARATOR, REDUCE_FIELDS, OUTPUT_SEPARATOR),
    *(KEY_SEPARATOR, PARTITIONER, PARTITIONER_OPTIONS, PARTITIONER_FIELDS, COMPARATOR, COMPARATOR_OPTIONS),
    EXIT_IS_FAILURE,
}
_NEEDS_HADOOP = re.compile(
    r"stream\.((map|reduce)\.(input|output)(\.ignoreKey|\..*class)?$|io\.|recordreader|stderr|addenv)"
    r"|mapred(uce)?\.(?!.*(committer|codec|collector|shuffle)).*\.class$"
    r"|mapred(uce)?\.((map|reduce|child|map\.child|reduce\.child)\.env|(job\.)?cache\.(files|archives)$)"
    r"|mapred(uce)?\..*(line\.?(recordreader|input)|skip\.(map\.|reduce\.)?max|groupfn|failures\.(max)?percent)"
    r"|(textinputformat|key\.value\.separator|(mapreduce\.)?aggregate)\."
)
_WITHOUT_EFFECT = {
    *(f"stream.{channel}=text" for channel in ("map.input", "map.output", "reduce.input", "reduce.output")),
    "stream.map.input.ignoreKey=true",
    "stream.reduce.output=keyonlytext",
}
_HADOOPS_OWN = re.compile(r"(mapred|mapreduce|yarn|dfs|fs|io|ipc|hadoop|stream|tez|pig)\.")


def current(properties: Mapping[str, str]) -> dict[str, str]:
    """Under the names that Hadoop has used since 2.0. Like Hadoop, this takes an empty value for none."""
    return {_RENAMED.get(name, name): value for name, value in properties.items() if value}


def needs_hadoop(name: str, value: str) -> bool:
    """It changes results in a way that the local engine does not copy."""
    known = name in _UNDERSTOOD or f"{name}={value}" in _WITHOUT_EFFECT
    return not known and bool(_NEEDS_HADOOP.match(name))


def changes_results(name: str, value: str) -> bool:
    name = _RENAMED.get(name, name)
    return name in _UNDERSTOOD or needs_hadoop(name, value)


def only_tunes(name: str, value: str) -> bool:
    """It is for Hadoop itself, such as a queue or a memory size, and not for the scripts to read."""
    return bool(_HADOOPS_OWN.match(name)) and not changes_results(name, value)


def separator(properties: Mapping[str, str], name: str) -> bytes:
    return properties.get(name, "\t").encode()


def number(properties: Mapping[str, str], name: str, default: int) -> int:
    try:
        return int(properties.get(name, default))
    except ValueError:
        raise SettingsError(f"The property {name} takes a number; found {properties[name]!r}.") from None


def map_fields(properties: Mapping[str, str]) -> KeyFields:
    return KeyFields(separator(properties, MAP_SEPARATOR), max(1, number(properties, MAP_FIELDS, 1)))


def reduce_fields(properties: Mapping[str, str]) -> KeyFields:
    """Hadoop cuts a combiner's lines by these too."""
    return KeyFields(separator(properties, REDUCE_SEPARATOR), max(1, number(properties, REDUCE_FIELDS, 1)))


def variables(properties: Mapping[str, str]) -> dict[str, str]:
    """Streaming gives a task each property as a variable, under both its names."""
    both = {old: properties[new] for old, new in _RENAMED.items() if new in properties} | dict(properties)
    return {re.sub("[^A-Za-z0-9]", "_", name): value for name, value in both.items()}
