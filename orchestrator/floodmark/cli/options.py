"""The options that commands share, among them a flag for each setting of a pipeline."""

import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_origin

import click

from floodmark.cli.choice import TABLE_FLAGS, Choice
from floodmark.cli.console import showing_log
from floodmark.errors import SettingsError
from floodmark.settings.file import DEFAULT_FILE
from floodmark.settings.model import Settings

_SCRIPTS = ("mapper", "reducer", "merge")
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
verbose_option = _verbose(f"List every file; speak even if idle. {_LOG_HELP}", expose=True)


class PipelineCommand(click.Command):
    """Adds a flag for each key of a pipeline, and hands them to the function as one Choice."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not any(param.name == "verbose" for param in self.params):
            _verbose(_LOG_HELP, expose=False)(self)
        self.params += _finding_options()

    def invoke(self, ctx: click.Context) -> Any:
        given = {key: ctx.params.pop(key) for key in (*Settings.__struct_fields__, *_SCRIPTS)}
        flags = {key: value for key, value in given.items() if value not in (None, ())}
        ctx.params["choice"] = Choice(ctx.params.pop("config"), _as_table(flags), ctx.params.pop("pipeline"))
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shared = _finding_options()
        own = [param for param in self.get_params(ctx) if param not in shared]
        for title, params in (("Options", own), ("Pipeline (flags override the settings file)", shared)):
            with formatter.section(title):
                formatter.write_dl([record for param in params if (record := param.get_help_record(ctx))])


def pipeline_command(function: Callable[..., None]) -> click.Command:
    return click.command(cls=PipelineCommand)(function)


@functools.cache
def _finding_options() -> list[click.Parameter]:
    file = click.Path(path_type=Path, readable=False)
    return [
        click.Option(["-c", "--config"], type=file, help=f"The settings file.  [default: {DEFAULT_FILE}]"),
        click.Option(["-p", "--pipeline"], multiple=True, metavar="NAME", help="A pipeline's name."),
        *(_flag(key, *get_args(hint)) for key, hint in Settings.__annotations__.items()),
        *(
            click.Option([f"--{key}"], metavar="COMMAND", help=f"Your own {key}, for --job.")
            for key in _SCRIPTS
        ),
    ]


def _flag(key: str, kind: Any, meta: Any) -> click.Option:
    spellings = dict.fromkeys(f"--{name.replace('_', '-')}" for name in (TABLE_FLAGS.get(key, key), key))
    if kind is bool:
        return click.Option([f"--{key}/--no-{key}"], default=None, help=meta.description)
    metavar = "KEY=VALUE" if get_origin(kind) is dict else "VALUE"
    multiple = get_origin(kind) in (list, dict)
    return click.Option([*spellings, key], multiple=multiple, metavar=metavar, help=meta.description)


def _as_table(flags: dict[str, Any]) -> dict[str, Any]:
    for key in TABLE_FLAGS.keys() & flags.keys():
        if bare := [pair for pair in flags[key] if "=" not in pair]:
            raise SettingsError(f"--{TABLE_FLAGS[key].replace('_', '-')} takes KEY=VALUE; found {bare[0]!r}.")
        flags[key] = dict(pair.split("=", 1) for pair in flags[key])
    if scripts := {key: flags.pop(key) for key in _SCRIPTS if key in flags}:
        if "job" in flags:
            raise SettingsError("Give either --job, or --mapper with --reducer and --merge.")
        flags["job"] = scripts
    elif flags.get("job", "").lstrip().startswith("{"):
        try:
            flags["job"] = tomllib.loads(f"job = {flags['job']}")["job"]
        except tomllib.TOMLDecodeError as error:
            raise SettingsError(
                f"""--job is not a TOML table such as '{{ pig = "mine.pig" }}': {error}"""
            ) from None
    return flags
