"""`floodmark scripts`: write a job's mapper and reducer, to run them without floodmark."""

import io
from pathlib import Path

import click

from floodmark.cli.console import say
from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.jobs.registry import BUILT_IN, scripts_of
from floodmark.storage.replacement import replacing

_FIRST_LINES = (
    b"#!/usr/bin/env python3\n# A zipapp from `floodmark scripts`. To read it: unzip -p FILE __main__.py\n"
)


@click.command()
@click.argument("job")
@click.option(
    "--to",
    "folder",
    type=click.Path(path_type=Path, file_okay=False),
    default=".",
    help="The folder to write them into.  [default: the current one]",
)
def scripts(job: str, folder: Path) -> None:
    """Write a built-in job's mapper and reducer as self-contained files.

    Each runs with Python 3.8 or later and nothing beside it, in a shell or under Hadoop Streaming.

    \b
      floodmark scripts JOB --to DIR
    """
    offered = [name for name in BUILT_IN if scripts_of(name)]
    if job.lower() not in offered:
        raise SettingsError(f"{job!r} is not a built-in Streaming job. Choose {' or '.join(offered)}.")
    files = {folder / script.name: _zipapp(script) for script in scripts_of(job.lower())}
    try:
        for file in files:
            if file.exists() and not file.read_bytes().startswith(_FIRST_LINES):
                raise SettingsError(
                    f"{file} exists, and `floodmark scripts` did not write it. Give another --to."
                )
        for file, content in files.items():
            with replacing(file) as stream:
                stream.write(content)
            mode = file.stat().st_mode
            file.chmod(mode | (mode & 0o444) >> 2)  # Whoever may read it may run it.
            say(f"Wrote {file}.")
    except OSError as error:
        raise FloodmarkError(f"Cannot write into {folder}: {error.strerror}.") from None


def _zipapp(script: Path) -> bytes:
    """The script, together with the package beside it that it imports."""
    import zipfile

    members = {"__main__.py": script}
    for file in sorted(script.with_name("floodmark_streaming").rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            members[file.relative_to(script.parent).as_posix()] = file
    archive = io.BytesIO()
    archive.write(_FIRST_LINES)
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, file in members.items():
            # A bare ZipInfo has a fixed date, so one version of floodmark always writes the same bytes.
            zipped.writestr(zipfile.ZipInfo(name), file.read_bytes(), zipfile.ZIP_DEFLATED)
    return archive.getvalue()
