"""`floodmark streaming`: run a Hadoop Streaming job, given by Hadoop's own flags, on the new files."""

import getpass
import os
import posixpath
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import click

from floodmark.cli.choice import Choice
from floodmark.cli.console import say
from floodmark.cli.hadoop_flags import Flags, job_of, places_of, take_flags
from floodmark.cli.options import PipelineCommand
from floodmark.cli.run import run_options, run_pipelines
from floodmark.common.errors import SettingsError, StorageError
from floodmark.engines.properties import COMPRESS
from floodmark.log.layout import FOLDERS, RESULTS
from floodmark.pipeline import Pipeline
from floodmark.run.outcomes import RunResult
from floodmark.run.wiring import open_storage
from floodmark.settings.file import read_file
from floodmark.settings.model import Settings, anchored, read_settings, scheme_of
from floodmark.sources.upstreams import is_output
from floodmark.storage import dated, globs
from floodmark.storage.local_names import from_os

_ALL_OF_AN_OUTPUT = re.compile(rf"\*|part-?\*|{'|'.join(FOLDERS)}")
"""What Hadoop's users write for a job's results, and floodmark's own folders."""
_OTHER_KEYS = {"merge", "per_batch", "columns", "partition_by"}
"""The keys of a script job for which Hadoop has no flag."""
_MOST_FOLDERS_CHECKED = 20
"""A shell can turn a glob into thousands of names, and each check may be a request."""


class _StreamingCommand(PipelineCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        flags, others = take_flags(args)
        if others and others[0].endswith(".jar"):
            others = ["--streaming-jar", *others]
        rest = super().parse_args(ctx, others)
        ctx.params["flags"] = flags
        return rest


@click.command(cls=_StreamingCommand)
@run_options
@click.option("--pack/--no-pack", help="Let one mapper read several files, which is quicker for small ones.")
@click.option("--split/--no-split", default=None, help="Give a mapper new lines alone, or only whole files.")
@click.option("--print-settings", is_flag=True, help="Print the same as a floodmark.toml, and run nothing.")
def streaming(
    choice: Choice, flags: Flags, pack: bool, split: bool | None, print_settings: bool, **how: bool
) -> None:
    """Run a Hadoop Streaming job on the new files only.

    \b
      floodmark streaming -files map.py,red.py -mapper map.py -reducer red.py -input in -output out

    It takes these flags of Hadoop's: -input, -output, -mapper, -combiner, -reducer, -file, -files, -archives,
    -cmdenv, -numReduceTasks, -partitioner, -D and -jobconf. Results are in the output's folder `results`.
    """
    table = dict(choice.flags)
    given = table.pop("job", {})
    if not isinstance(given, dict) or given.keys() - _OTHER_KEYS or table.keys() & {"input", "output"}:
        raise SettingsError("Give the job, input and output by Hadoop's flags, such as `-mapper cat`.")
    job, tuning = job_of(flags)
    job |= given | choice.job_keys | {"pack": pack} | ({} if split is None else {"split": split})
    if choice.config:
        file = read_file(choice.config)
        shared = anchored(file.shared, file.base)
        tuning = {**file.shared.get("hadoop_properties", {}), **tuning}
        table = {key: value for key, value in shared.items() if key != "hadoop_properties"} | table
    if properties := tuning | table.get("hadoop_properties", {}):
        table["hadoop_properties"] = properties
    table = {"job": job, **_places(flags, table), **table}
    (pipeline,) = replace(choice, config=None, flags=table, job_keys={}).pipelines()
    if print_settings:
        import tomli_w

        name = choice.named[0] if choice.named else "streaming"
        click.echo(tomli_w.dumps({"pipelines": {name: table}}), nl=False)
    else:
        run_pipelines([pipeline], lambda result: _introduce(result, pipeline, table), **how)


def _places(flags: Flags, table: dict[str, Any]) -> dict[str, Any]:
    """With a NameNode, a bare path is in HDFS, and a relative one starts at the user's home."""

    def located(place: str) -> str:
        if scheme_of(place) or not table.get("webhdfs"):
            return place.replace("s3a://", "s3://", 1) if scheme_of(place) == "s3a" else place
        user = table.get("hdfs_user") or os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
        return f"hdfs://{posixpath.join('/user', user, place)}"

    inputs, output = [located(place) for place in places_of(flags)], located(flags["output"][0])

    def read() -> tuple[dict[str, Any], Settings]:
        places = {"input": inputs[0] if len(inputs) == 1 else inputs, "output": output}
        return places, read_settings({"job": "any", **places, **table}, Path.cwd(), "settings")

    inputs = _as_results(inputs, read()[1])
    places, settings = read()
    if len(inputs) == 1 and not dated.split(inputs[0])[1]:
        folder, name = posixpath.split(str(settings.input))
        if globs.is_glob(inputs[0]) or (name and open_storage(f"{folder}/", settings).stat(from_os(name))):
            places["input"] = inputs
    return places


def _as_results(inputs: list[str], settings: Settings) -> list[str]:
    """A second step names the first one's output or its part files, which floodmark keeps in `results/`."""
    split = [posixpath.split(place.rstrip("/")) for place in inputs]
    folders = dict.fromkeys(each for pair in split for each in (pair[0], posixpath.join(*pair)) if each)
    outputs = {folder for folder in islice(folders, _MOST_FOLDERS_CHECKED) if _is_output(folder, settings)}

    def as_results(place: str, folder: str, name: str) -> str:
        if place.rstrip("/") in outputs:
            return f"{place.rstrip('/')}/{RESULTS}"
        # A shell turns `output/*` into the results and all the records beside them.
        if folder in outputs and (_ALL_OF_AN_OUTPUT.fullmatch(name) or (folder, RESULTS) in split):
            return f"{folder}/{RESULTS}"
        if folder in outputs and name.startswith("part"):
            raise SettingsError(
                f"{folder} is the output of a floodmark job, whose part files have other names than "
                f"Hadoop's. Give `-input {folder}`."
            )
        return place

    return list(dict.fromkeys(as_results(place, *pair) for place, pair in zip(inputs, split, strict=True)))


def _is_output(folder: str, settings: Settings) -> bool:
    if scheme_of(folder) not in ("", "file", "hdfs", "s3") or globs.is_glob(folder) or dated.split(folder)[1]:
        return False
    try:
        return is_output(open_storage(os.path.expanduser(f"{folder}/"), settings))
    except StorageError:
        # A storage refuses the question if the input is a file. The run reports any other trouble.
        return False


def _introduce(result: RunResult, pipeline: Pipeline, table: dict[str, Any]) -> None:
    if 1 not in result.batches:
        return
    notes = [
        f"Results are in {pipeline.output}/results/. "
        "Do not delete the output between runs, since it records what has been counted."
    ]
    if str(table.get("hadoop_properties", {}).get(COMPRESS)).lower() == "true":
        notes.append(f"The results are plain text, although {COMPRESS} is set.")
    for note in notes:
        say(note, err=True)
