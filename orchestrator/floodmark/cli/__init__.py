"""The `floodmark` command. Each subcommand is a thin wrapper over a method of Pipeline."""

import atexit
import gc
import signal
import sys
from collections import UserDict
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

import click

from floodmark.cli.console import complain
from floodmark.common.errors import FloodmarkError
from floodmark.settings.address import Address

_COMMANDS = (
    *("adopt", "completion", "dismiss", "doctor", "export", "files", "forget", "help", "history", "init"),
    *("prune", "query", "redo", "report", "run", "scripts", "status", "streaming", "train", "try_", "verify"),
    *("watch", "why"),
)
"""Each is the function of that name in the module of that name. A keyword of Python ends in `_`."""

# Otherwise Python searches all its objects for cycles as it exits.
atexit.register(gc.freeze)


class _ByName(UserDict[str, Any]):
    """From a command's name to the command. Only the one that is used is imported, to start quickly."""

    def __getitem__(self, name: str) -> Any:
        return resolve_name(super().__getitem__(name))


def _interrupt(number: int, _: object) -> None:
    """A repeat is dropped while the command is ending, since `timeout` and others send the signal twice."""
    handled = sys.exception()
    while handled and not isinstance(handled, KeyboardInterrupt):
        handled = handled.__context__
    if not handled:
        raise KeyboardInterrupt(signal.Signals(number).name)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        # These signals raise KeyboardInterrupt, like Ctrl-C, so that the job is stopped and the lock freed.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, _interrupt)
        # A run keeps many small records and makes few cycles, so frequent collections would find nothing.
        gc.set_threshold(100_000)
        # glibc keeps twice the largest allocation that was ever freed. With this one it reuses the memory of
        # the input's blocks, where it would hand each back to the kernel and fault it in again.
        bytes(8 << 20)
        try:
            return super().invoke(ctx)
        except FloodmarkError as error:
            complain(Address().fill(str(error)))
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            complain("Stopped. Nothing counts twice, and the next run carries on.")
            sys.exit(1)


@click.group(
    cls=_Commands,
    commands=_ByName(
        {
            name.rstrip("_"): f"{__name__}.{name}:{name}"
            for name in _COMMANDS
            if find_spec(f"{__name__}.{name}")
        }
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="floodmark")
def main() -> None:
    """Run a job on new files only, counting each exactly once.

    \b
      floodmark run --job interactions --input landing --output out
      floodmark init && floodmark run

    Exit codes: 0 done, 1 failed, 2 wrong settings, 3 a file needs attention, 75 another run is busy.
    """
