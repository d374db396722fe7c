"""The `floodmark` command. Each subcommand is a thin wrapper over a method of Pipeline."""

import gc
import signal
import sys
from typing import Any

import click

from floodmark.cli import (
    adopt,
    dismiss,
    doctor,
    export,
    forget,
    init,
    prune,
    redo,
    report,
    run,
    scripts,
    status,
    streaming,
    train,
    verify,
    why,
)
from floodmark.cli.console import complain
from floodmark.errors import FloodmarkError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # These signals raise KeyboardInterrupt, like Ctrl-C, so that the job is stopped and the lock freed.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        # A run keeps many small records and makes few cycles, so frequent collections would find nothing.
        gc.set_threshold(100_000)
        try:
            return super().invoke(ctx)
        except FloodmarkError as error:
            complain(str(error))
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            complain("Stopped. Nothing counts twice, and the next run carries on.")
            sys.exit(1)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="floodmark")
def main() -> None:
    """Run a job on new files only, counting each exactly once.

    \b
      floodmark run --job interactions --input landing --output out
      floodmark init && floodmark run

    Exit codes: 0 done, 1 failed, 2 wrong settings, 3 a file was held or quarantined, 75 another run is busy.
    """


for _command in (
    adopt.adopt,
    dismiss.dismiss,
    doctor.doctor,
    export.export,
    forget.forget,
    init.init,
    prune.prune,
    redo.redo,
    report.report,
    run.run,
    scripts.scripts,
    status.status,
    streaming.streaming,
    train.train,
    verify.verify,
    why.why,
):
    main.add_command(_command)
