"""`floodmark init`: write a settings file."""

import json
from pathlib import Path
from string import Template

import click

from floodmark.cli.console import (
    say,
)
from floodmark.errors import FloodmarkError, SettingsError
from floodmark.jobs.registry import BUILT_IN, DEFAULT
from floodmark.settings.file import DEFAULT_FILE
from floodmark.settings.model import scheme_of


@click.command()
@click.argument("name", required=False)
@click.option("-c", "--config", type=click.Path(path_type=Path), default=DEFAULT_FILE, show_default=True)
@click.option("--job", type=click.Choice(list(BUILT_IN), False), default=DEFAULT, show_default=True)
@click.option("--input", "source", default="input", show_default=True, help="The folder where files land.")
@click.option("--output", default="output", show_default=True, help="The folder for the results.")
def init(name: str | None, config: Path, job: str, source: str, output: str) -> None:
    """Write a commented settings file.

    \b
      floodmark init calls --input /data/calls --output /data/results/calls
    """
    from importlib.resources import files

    name = name or job
    # TOML's strings are spelt like JSON's.
    fields = {"name": name, "job": job, "input": source, "output": output}
    quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in fields.items()}
    if name.isascii() and name.replace("-", "").replace("_", "").isalnum():
        quoted["name"] = name
    text = Template(files("floodmark.settings").joinpath("template.toml").read_text("utf-8")).substitute(
        quoted
    )
    try:
        with config.open("x", encoding="utf-8") as file:
            file.write(text)
        if source == "input":
            (config.parent / source).mkdir(exist_ok=True)
    except FileExistsError as error:
        raise SettingsError(
            f"{error.filename} exists already. Edit it, or name another file with -c."
        ) from None
    except OSError as error:
        raise FloodmarkError(f"Cannot write {error.filename or config}: {error.strerror}.") from None
    first = "Set `webhdfs` in it" if "hdfs" in map(scheme_of, (source, output)) else f"Put files in {source}"
    say(f"Wrote {config}. {first}, then run `floodmark run`.")
