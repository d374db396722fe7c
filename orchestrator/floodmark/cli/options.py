"""The options that commands share, among them a flag for each setting of a pipeline."""

import functools
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from floodmark.cli.choice import CHOICE, Choice, amended
from floodmark.cli.completers import Text
from floodmark.cli.console import showing_log
from floodmark.common.errors import SettingsError
from floodmark.jobs.registry import BUILT_IN
from floodmark.settings.address import JOB_TABLE_FLAGS, TABLE_FLAGS
from floodmark.settings.file import DEFAULT_FILE
from floodmark.settings.model import Settings

_SCRIPTS = ("mapper", "reducer", "merge")
JOB_KEYS = {
    **{key: ("COMMAND", f"Your own {key}, for --job.") for key in _SCRIPTS},
    "per_batch": ("", "Run the reducer on each batch alone, and not over all batches."),
    "sql": ("QUERY", "A SELECT over the table `input`, or a file that ends in .sql, for --job."),
    "format": (
        "NAME",
        "What --sql reads: csv, jsonl, parquet, combined, w3c, nginx:FORMAT or apache:FORMAT.",
    ),
    "pattern": ("REGEX", "For --sql over other logs: its named groups are the columns."),
    "columns": ("NAME=TYPE", "A column of the input of --sql, or of the output of a script."),
    "lookups": ("NAME=FILE", "A small table that --sql can join."),
    "rename": ("FROM=TO", "Read a column of the input of --sql under another name."),
    "partition_by": ("COLUMN", "Keep the results in a piece for each value of this column."),
}
"""The keys of `job` that have a flag, each with its placeholder, which a switch lacks, and its help."""
_FORMATS = ("csv", "jsonl", "parquet", "combined", "w3c")
_TOML_INPUT = re.compile(r"""\s*(\[\s*["']|\{\s*\w+\s*=)""")
"""A path may start with a bracket too, as in `{year}/{month}`."""
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one line of JSON for each pipeline."
)
dry_run_option = click.option(
    "-n", "--dry-run", is_flag=True, help="Show what it would do, and change nothing."
)


def _verbosity(ctx: click.Context, _: click.Parameter, count: int) -> bool:
    if count > 1:
        ctx.with_resource(showing_log())
    return count > 0


def _verbose(text: str, *, expose: bool) -> Callable[[Any], Any]:
    return click.option("-v", "--verbose", count=True, callback=_verbosity, expose_value=expose, help=text)


_LOG_HELP = "Twice (-vv): log each stage, outside command and request."


def verbose_option_for(text: str) -> Callable[[Any], Any]:
    return _verbose(f"{text} {_LOG_HELP}", expose=True)


verbose_option = verbose_option_for("List every file; speak even if idle.")


class PipelineCommand(click.Command):
    """Adds a flag for each key of a pipeline, and hands them to the function as one Choice."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not any(param.name == "verbose" for param in self.params):
            _verbose(_LOG_HELP, expose=False)(self)
        for param in self.params:
            if isinstance(param, click.Argument) and param.type is click.STRING:
                param.type = Text(pipelines=True, files=param.name != "names")
        # A flag of the command's own hides a pipeline's flag of the same spelling.
        own = {spelling for param in self.params for spelling in param.opts}
        self._shared = [option for option in _finding_options() if own.isdisjoint(option.opts)]
        self.params += self._shared

    def invoke(self, ctx: click.Context) -> Any:
        given = {option.name: ctx.params.pop(option.name) for option in self._shared if option.name}
        config, named = given.pop("config"), given.pop("pipeline")
        flags = {key: value for key, value in given.items() if value not in (None, ())}
        ctx.params["choice"] = ctx.meta[CHOICE] = _choice(config, flags, named)
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shared = self._shared
        own = [each for each in self.get_params(ctx) if isinstance(each, click.Option) and each not in shared]
        for title, params in (("Options", own), ("Pipeline (flags override the settings file)", shared)):
            with formatter.section(title):
                formatter.write_dl([record for param in params if (record := param.get_help_record(ctx))])


def pipeline_command(function: Callable[..., None]) -> click.Command:
    return click.command(function.__name__.rstrip("_"), cls=PipelineCommand)(function)


@functools.cache
def _finding_options() -> list[click.Parameter]:
    file = click.Path(path_type=Path, readable=False)
    return [
        click.Option(["-c", "--config"], type=file, help=f"The settings file.  [default: {DEFAULT_FILE}]"),
        click.Option(
            ["-p", "--pipeline"],
            type=Text(pipelines=True),
            multiple=True,
            metavar="NAME",
            help="A pipeline's name.",
        ),
        *(_flag(key, *get_args(hint)) for key, hint in Settings.__annotations__.items()),
        click.Option(["--no-export"], is_flag=True, help="Leave the targets of `export` alone."),
        *job_options(),
    ]


def _flag(key: str, kind: Any, meta: Any) -> click.Option:
    name = TABLE_FLAGS.get(key, key).replace("_", "-")
    if kind is bool:
        return click.Option([f"--{name}/--no-{name}"], default=None, help=meta.description)
    metavar = "KEY=VALUE" if get_origin(kind) is dict else "VALUE"
    multiple = get_origin(kind) in (list, dict) or key == "input"
    words = get_args(kind) if get_origin(kind) is Literal else BUILT_IN if key == "job" else ()
    offered = Text(*words, files=not words)
    return click.Option(
        [f"--{name}", key], type=offered, multiple=multiple, metavar=metavar, help=meta.description
    )


def job_options() -> list[click.Parameter]:
    """The flags for the keys of `job`. `take_job` reads their values."""
    return [
        click.Option(
            [f"--{JOB_TABLE_FLAGS.get(key, key).replace('_', '-')}", f"job_{key}"],
            type=Text(*_FORMATS) if key == "format" else Text(files=True),
            multiple=key in JOB_TABLE_FLAGS,
            metavar=metavar,
            help=text,
        )
        if metavar
        else click.Option(
            ["--{0}/--no-{0}".format(key.replace("_", "-")), f"job_{key}"], default=None, help=text
        )
        for key, (metavar, text) in JOB_KEYS.items()
    ]


def _choice(config: Path | None, flags: dict[str, Any], named: Sequence[str]) -> Choice:
    for key in TABLE_FLAGS.keys() & flags.keys():
        flags[key] = _entries(TABLE_FLAGS[key], "KEY=VALUE", flags[key])
    if "input" in flags:
        flags["input"] = input_from(flags["input"])
    if flags.pop("no_export", False):
        if "export" in flags:
            raise SettingsError("Give either --export or --no-export.")
        flags["export"] = []
    job_keys = take_job(flags)
    return Choice(config, flags, named, job_keys)


def input_from(typed: Sequence[str]) -> object:
    """The setting `input`, from the values of `--input`. Several of them make one list."""
    form = """list such as '["a/*.log", "b"]', nor a table"""
    values = [_toml("--input", form, text) if _TOML_INPUT.match(text) else text for text in typed]
    if len(values) == 1:
        return values[0]
    return [place for value in values for place in (value if isinstance(value, list) else [value])]


def take_job(flags: dict[str, Any]) -> dict[str, Any]:
    """Gather the values of `job_options` into `flags["job"]`. If the flags give no job, return them."""
    keys = {key: flags.pop(f"job_{key}") for key in JOB_KEYS if f"job_{key}" in flags}
    for key in JOB_TABLE_FLAGS.keys() & keys.keys():
        keys[key] = _entries(JOB_TABLE_FLAGS[key], JOB_KEYS[key][0], keys[key])
    if keys.keys() & _SCRIPTS and "job" in flags:
        raise SettingsError("Give either --job, or --mapper with --reducer and --merge.")
    if keys.keys() & _SCRIPTS and "sql" in keys:
        raise SettingsError("Give either --sql, or --mapper with --reducer and --merge.")
    if "job" in flags:
        if flags["job"].lstrip().startswith("{"):
            flags["job"] = _toml("--job", """table such as '{ pig = "mine.pig" }'""", flags["job"])
        flags["job"] = amended(flags["job"], keys)
    elif keys.keys() & {"sql", *_SCRIPTS}:
        flags["job"] = keys
    else:
        return keys
    return {}


def _entries(flag: str, form: str, pairs: Sequence[str]) -> dict[str, str]:
    if bare := [pair for pair in pairs if "=" not in pair]:
        raise SettingsError(f"--{flag.replace('_', '-')} takes {form}; found {bare[0]!r}.")
    return dict(pair.split("=", 1) for pair in pairs)


def _toml(flag: str, form: str, text: str) -> object:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{flag} is not a TOML {form}: {error}") from None
