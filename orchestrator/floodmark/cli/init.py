"""`floodmark init`: write a settings file."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import click

from floodmark.cli.completers import Text
from floodmark.cli.console import say
from floodmark.cli.options import input_from, job_options, take_job
from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.registry import BUILT_IN, DEFAULT, kind_of
from floodmark.settings.file import DEFAULT_FILE, address_in
from floodmark.settings.inline_toml import inline, key_of
from floodmark.settings.model import scheme_of

_STARTERS = {
    "script": {"mapper": "mapper.py", "reducer": "reducer.py"},
    "sql": {"sql": "query.sql"},
}
"""Jobs to edit. Their files are in `settings/starters/`."""


@click.command(params=job_options())
@click.argument("name", required=False)
@click.option("-c", "--config", type=click.Path(path_type=Path), default=DEFAULT_FILE, show_default=True)
@click.option(
    "--job",
    type=Text(*BUILT_IN, *_STARTERS),
    metavar="JOB",
    help=f"A built-in job, a TOML table, or `script` or `sql` for files to edit.  [default: {DEFAULT}]",
)
@click.option(
    "--input",
    "sources",
    type=Text(files=True),
    multiple=True,
    default=["input"],
    show_default=True,
    help="The folder where files land.",
)
@click.option(
    "--output", type=Text(files=True), default="output", show_default=True, help="The folder for the results."
)
def init(name: str | None, config: Path, sources: tuple[str, ...], output: str, **given: Any) -> None:
    """Write a commented settings file.

    \b
      floodmark init calls --input /data/calls --output /data/results/calls
      floodmark init words --job script
      floodmark init hits --sql "select status, count(*) from input group by all" --format combined
    """
    flags = {key: value for key, value in given.items() if value not in (None, ())}
    job, starters = _job(flags)
    kind = kind_of(job)
    name = name or (kind if isinstance(job, str) else "main")
    source = input_from(sources)
    fields = {"job": job, "input": source, "output": output}
    text = Template(files("floodmark.settings").joinpath("template.toml").read_text("utf-8")).substitute(
        {key: inline(value) for key, value in fields.items()}, name=key_of(name)
    )
    try:
        content = text.encode()
        with config.open("xb") as file:
            file.write(content)
        if source == "input":
            (config.parent / "input").mkdir(exist_ok=True)
        _write_starters(starters, config.parent)
    except UnicodeEncodeError:
        raise SettingsError("A settings file is UTF-8, and one of the arguments is not.") from None
    except FileExistsError as error:
        raise SettingsError(
            f"{error.filename} exists already. Edit it, or name another file with -c."
        ) from None
    except OSError as error:
        raise FloodmarkError(f"Cannot write {error.filename or config}: {error.strerror}.") from None
    suggest = address_in(config).suggest
    place: object = "its input"
    if isinstance(source, str):
        place = source if scheme_of(source) else config.parent / source
    first = "Set `webhdfs` in it" if "hdfs" in map(scheme_of, (*sources, output)) else f"Put files in {place}"
    check = "" if isinstance(job, str) else f" check the job with {suggest('try')},"
    say(f"Wrote {config}. {first},{check} then run {suggest('run')}.")


def _job(flags: dict[str, Any]) -> tuple[Any, Sequence[str]]:
    """The setting `job`, and the starter files that it needs."""
    typed = flags.get("job", "{").lower()
    if not typed.lstrip().startswith("{") and typed not in (known := [*BUILT_IN, *_STARTERS]):
        raise SettingsError(unknown("job", flags["job"], known))
    starter = _STARTERS.get(typed, {})
    if starter:
        del flags["job"]
        # One's own mapper is not paired with a reducer that counts words.
        if flags.keys() & {"job_mapper", "job_sql"}:
            starter = {}
        flags = {f"job_{key}": file for key, file in starter.items()} | flags
    elif typed in BUILT_IN:
        flags["job"] = typed
    keys = take_job(flags)
    if keys:
        raise SettingsError("Give the job too: --sql, --mapper, `--job sql` or `--job script`.")
    job = flags.get("job", DEFAULT)
    return job, list(dict.fromkeys(file for key, file in starter.items() if job[key] == file))


def _write_starters(names: Sequence[str], folder: Path) -> None:
    for name in names:
        try:
            with (folder / name).open("xb") as file:
                file.write(files("floodmark.settings").joinpath("starters", name).read_bytes())
        except FileExistsError:
            say(f"Kept {folder / name}, which the job will use as it is.")
        else:
            say(f"Wrote {folder / name}, for you to edit.")
