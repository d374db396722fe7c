"""What the benchmarks share: the commands, and the check that their results agree."""

import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.data import scratch
from benchmarks.speed.measuring import BIN, Contender, Cost


@dataclass(frozen=True)
class Comparison:
    work: str
    beside: str
    ours: Cost
    theirs: Cost | None = None


@dataclass(frozen=True)
class Amount:
    """A row that counts something other than time."""

    work: str
    beside: str
    ours: int
    theirs: int
    unit: str = ""


def floodmark(
    source: object, output: object, *flags: object, job: str | None = "interactions", command: str = "run"
) -> list[object]:
    first = [*(["--quiet"] if command == "run" else []), *(["--job", job] if job else [])]
    return [BIN / "floodmark", command, *first, "--input", source, "--output", output, *flags]


def peer(script: str, *arguments: object) -> list[object]:
    return [sys.executable, Path(__file__).parent / "peers" / f"{script}.py", *arguments]


def execute(command: Iterable[object]) -> None:
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)


def first_run(source: Path, *flags: object, job: str = "interactions") -> tuple[Contender, Path]:
    """With the folder where its results will be."""
    name = f"first-{source.name}"
    output = scratch(name)
    return Contender(floodmark(source, output, *flags, job=job), lambda: scratch(name)), output / "results"


def restoring(output: Path) -> Contender:
    """Saves an output folder as it is now. The contender's `reset` puts that back."""
    saved = shutil.copytree(output, scratch(f"saved-{output.name}"), dirs_exist_ok=True)
    return Contender([], lambda: (shutil.rmtree(output), shutil.copytree(saved, output), execute(["sync"])))


def files_in(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def lines_of(files: Iterable[Path]) -> list[str]:
    return sorted(line for file in files for line in file.read_text().splitlines())


def contacts_in(results: dict[str, bytes]) -> Counter[str]:
    """Result files as the count of each `A;B;YYYY-MM-DD`."""
    found: Counter[str] = Counter()
    for name, text in results.items():
        for sender, recipient, *days in (line.split(";") for line in text.decode().splitlines()):
            month = f"{sender};{recipient};{name[-11:-4]}"
            found.update({f"{month}-{day:02d}": int(n) for day, n in enumerate(days, 1) if n != "0"})
    return found


def agree(ours: object, theirs: object) -> None:
    if not ours or ours != theirs:
        raise SystemExit("The results differ, so the times mean nothing.")
