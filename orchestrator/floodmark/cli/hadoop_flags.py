"""Turn the flags of `hadoop jar hadoop-streaming.jar` into the keys of a pipeline."""

import glob
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.engines import properties as names
from floodmark.settings.model import scheme_of

Flags = Mapping[str, Sequence[str]]
"""The values of each flag, in order."""

_ONCE = (
    "output",
    "mapper",
    "reducer",
    "combiner",
    "partitioner",
    "numReduceTasks",
    "inputformat",
    "outputformat",
)
_REPEATED = ("files", "archives", "cacheFile", "cacheArchive", "cmdenv", "D", "jobconf")
_SEVERAL = ("input", "file")
_WITHOUT_EFFECT = ("verbose", "lazyOutput")
_REFUSED = (
    *("libjars", "conf", "fs", "jt", "io", "inputreader", "mapdebug", "reducedebug", "background"),
    *("additionalconfspec", "tokenCacheFile"),
)
_LIBRARY = "org.apache.hadoop.mapred."
_IDENTITY_MAPPER, _IDENTITY_REDUCER = (f"{_LIBRARY}lib.Identity{role}" for role in ("Mapper", "Reducer"))
_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_PLACE = re.compile(r"(?:\{(?:[^{}]|\{[^{}]*\})*\}|[^,])+")


def take_flags(arguments: Sequence[str]) -> tuple[Flags, list[str]]:
    """Hadoop's flags, and the rest. Click would read `-conf` as `-c onf`, so it gets only these."""
    flags: dict[str, list[str]] = defaultdict(list)
    others, rest = [], list(reversed(arguments))
    while rest:
        word = rest.pop()
        if word.startswith("-D") and word != "-D":
            word, rest = "-D", [*rest, word[2:]]
        name = word.removeprefix("-").removeprefix("-") if word.startswith("-") else ""
        if name in (*_ONCE, *_REPEATED, *_SEVERAL):
            if not rest:
                raise SettingsError(f"-{name} needs a value.")
            flags[name].append(rest.pop())
            while name in _SEVERAL and rest and not rest[-1].startswith("-"):
                flags[name].append(rest.pop())
        elif word[1:] in _REFUSED:
            raise SettingsError(f"floodmark cannot do what Hadoop does with {word}. Leave that flag out.")
        elif word[1:] not in _WITHOUT_EFFECT:
            if re.fullmatch(r"-(?![hnqv]+$)[A-Za-z]{2,}", word):
                known = [f"-{each}" for each in (*_ONCE, *_REPEATED, *_SEVERAL)]
                raise SettingsError(unknown("flag", word, known))
            others.append(word)
    for name in _ONCE:
        if len(flags[name]) > 1:
            raise SettingsError(f"Give -{name} only once.")
    if missing := [
        f"-{name}" for name in ("input", "output") if not flags[name] and not {"-h", "--help"} & {*others}
    ]:
        raise SettingsError(f"Give {' and '.join(missing)}, as for Hadoop. See `floodmark streaming --help`.")
    return flags, others


def places_of(flags: Flags) -> list[str]:
    """Hadoop cuts each -input at the commas that are not in braces."""
    return list(dict.fromkeys(place for value in flags["input"] for place in _PLACE.findall(value)))


def job_of(flags: Flags) -> tuple[dict[str, Any], dict[str, str]]:
    """The table `job`, and the properties that only tune Hadoop."""
    one = {name: flags[name][0] for name in _ONCE if flags[name]}
    properties = names.current(_pairs("D", flags["D"]) | _pairs("jobconf", flags["jobconf"]))
    reducers = one.get("numReduceTasks", properties.pop(names.REDUCES, "1"))
    if not reducers.isdecimal():
        raise SettingsError(f"The number of reducers must be 0 or more; found {reducers!r}.")
    reducer = one.get("reducer", _IDENTITY_REDUCER) if int(reducers) else "NONE"
    tuning = {
        name: value
        for name, value in properties.items()
        if names.only_tunes(name, value) and name != names.SMALLEST_SPLIT
    }
    properties = {name: value for name, value in properties.items() if name not in tuning}
    job = {
        "mapper": _mapper(one, reducer, properties),
        "combiner": _command(one.get("combiner", "")),
        "reducer": "" if reducer == "NONE" else _command(reducer),
        "reducers": int(reducers) if reducer != "NONE" and int(reducers) != 1 else None,
        "partitioner": one.get("partitioner"),
        "files": [*map(_unshadowed, [*flags["file"], *_listed([*flags["files"], *flags["cacheFile"]])])],
        "archives": _listed([*flags["archives"], *flags["cacheArchive"]]),
        "environment": _pairs("cmdenv", flags["cmdenv"]),
        "properties": properties,
    }
    return {key: value for key, value in job.items() if value}, tuning


def _mapper(one: Mapping[str, str], reducer: str, properties: dict[str, str]) -> str:
    """Removes from `properties` those that Hadoop heeds only for a mapper that is a command."""
    reader, writer = (one.get(f"{way}putformat", "").removeprefix(_LIBRARY) for way in ("in", "out"))
    mapper = one.get("mapper", _IDENTITY_MAPPER)
    by_key = reader == "KeyValueTextInputFormat" and mapper == _IDENTITY_MAPPER
    for name, value, usual in (
        ("-inputformat", reader, "TextInputFormat"),
        ("-outputformat", writer, "TextOutputFormat"),
    ):
        if value not in ("", usual) and not (by_key and value == reader):
            raise SettingsError(f"floodmark reads and writes plain lines, so it cannot use {name} {value}.")
    if mapper != _IDENTITY_MAPPER:
        return _command(mapper)
    if by_key:
        properties.pop(names.MAP_FIELDS, None)
        properties.pop(names.MAP_SEPARATOR, None)
    elif reducer in ("NONE", _IDENTITY_REDUCER):
        raise SettingsError(
            "With the identity mapper, Hadoop would put each line's offset in its file before it. "
            "Give `-mapper cat`, or `-inputformat KeyValueTextInputFormat`."
        )
    return "cat"


def _command(text: str) -> str:
    """Hadoop has no shell. It cuts at spaces, and a quote groups but also ends a word."""
    words = ["".join(groups) for groups in _WORD.findall(text)]
    return shlex.join(filter(None, words))


def _pairs(flag: str, values: Sequence[str]) -> dict[str, str]:
    if bare := [value for value in values if "=" not in value]:
        raise SettingsError(f"-{flag} takes NAME=VALUE; found {bare[0]!r}.")
    return dict(value.split("=", 1) for value in values)


def _listed(values: Sequence[str]) -> list[str]:
    """Of lists of URIs, each perhaps with `*` or `#name`."""
    files = []
    for uri in filter(None, ",".join(values).split(",")):
        if scheme_of(uri) not in ("", "file"):
            raise SettingsError(f"{uri} is not on this machine. Copy it here, as with `hadoop fs -get`.")
        path = unquote(re.sub("^file:(//)?", "", uri))
        files += sorted(glob.glob(path)) if path.endswith("*") else [path]
    return files


def _unshadowed(file: str) -> str:
    """A command's word means the shipped file, even if the current folder has another of that name."""
    name = os.path.basename(file.rstrip("/"))
    shadowed = "#" not in file and os.path.exists(name) and os.path.abspath(name) != os.path.abspath(file)
    return f"{file}#{name}" if shadowed else file
