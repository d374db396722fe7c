"""The output file, which appears whole or not at all."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO

from floodmark.common.errors import SettingsError
from floodmark.storage.replacement import replacing


def default_name(job: Path) -> str:
    return f"results/{job.name}.{datetime.now():%Y-%m-%d_%H:%M:%S.%f}.out"


def is_stdout(name: str) -> bool:
    return name in ("-", "/dev/stdout", "/dev/fd/1")


@contextmanager
def opened(name: str) -> Iterator[IO[bytes]]:
    """A file that takes the name if the block succeeds."""
    if os.path.isdir(name) or name.endswith("/"):
        raise SettingsError(f"{name} is a folder. Give --output-filename the name of a file.")
    if is_stdout(name) or (os.path.exists(name) and not os.path.isfile(name)):
        with tempfile.TemporaryFile() as held:
            yield held
            held.seek(0)
            with open(os.dup(sys.stdout.fileno()) if is_stdout(name) else name, "wb") as stream:
                shutil.copyfileobj(held, stream)
        return
    with ExitStack() as stack:
        try:
            file = stack.enter_context(replacing(Path(name), "smr"))
        except OSError as error:
            raise SettingsError(
                f"Cannot write {name}: {error.strerror}. Give another --output-filename."
            ) from None
        yield file
