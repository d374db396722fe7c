"""The scripts that come with floodmark: where they are, and how they are run."""

import shlex
from collections.abc import Sequence
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def bundled(folder: str) -> Path:
    """`streaming` or `pig`: at the top of a checkout, or inside an installed package."""
    installed = _PACKAGE / "bundled" / folder
    return installed if installed.is_dir() else _PACKAGE.parent.parent / folder


def script_files(*scripts: str) -> dict[str, Path]:
    """What to ship with some scripts of `streaming/`."""
    return {name: bundled("streaming") / name for name in (*scripts, "floodmark_streaming")}


def script_command(script: str, flags: Sequence[str] = ()) -> str:
    # The scripts need nothing from site-packages, and start faster without it.
    return f'"$FLOODMARK_PYTHON" -S {shlex.join([script, *flags])}'
