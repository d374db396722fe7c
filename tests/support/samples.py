"""The samples of the stored formats, which lie in tests/promises."""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from floodmark.log.records import FORMAT

FOLDER = Path(__file__).parent.parent / "promises"


def store(kind, fill):
    """Pack what `fill` puts into a folder as this format's sample. A sample that exists is refused."""
    with tempfile.TemporaryDirectory() as top:
        fill(Path(top))
        with tarfile.open(FOLDER / f"{kind}-{FORMAT}.tar.gz", "x:gz") as archive:
            for entry in sorted(Path(top).iterdir()):
                archive.add(entry, entry.name)


def unpack(kind, version, folder):
    subprocess.run(["tar", "-xzf", FOLDER / f"{kind}-{version}.tar.gz", "-C", folder], check=True)
    return folder
