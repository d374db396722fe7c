"""A long history: the same 20,000 files, counted in 20,000 batches and in 200."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.speed.measuring import Contender, race
from benchmarks.speed.past import CONTACT, FILES, counted_in, name_of
from benchmarks.speed.runs import Amount, Comparison, agree, contacts_in, execute, files_in, floodmark

_TRIES = 3


def long_history() -> Iterator[Comparison | Amount]:
    sites = [counted_in(batches) for batches in (FILES, 200)]
    yield from _commands(sites, "", forgotten=0)
    before = _entries(sites[0] / "out")
    for site in sites:
        execute(_command(site, "prune", "--fold"))
    work = "Files and folders after 20,000 batches and `prune --fold`, apart from `results/`"
    yield Amount(work, "Before it", _entries(sites[0] / "out"), before)
    yield from _commands(sites, ", folded", forgotten=_TRIES + 1)


def _commands(sites: Sequence[Path], state: str, forgotten: int) -> Iterator[Comparison]:
    # Each try forgets another file, far from the others.
    numbers = [1234 + forgotten * 100 + turn * 5000 for turn in range(_TRIES + 1)]
    for work, contenders in {
        "A ledger rebuild": map(_rebuilding, sites),
        "`forget` of one file": (_forgetting(site, iter(numbers)) for site in sites),
        "`report`": (Contender(_command(site, "report", "--to", site / "page.html")) for site in sites),
        "`status`": (Contender(_command(site, "status")) for site in sites),
    }.items():
        yield Comparison(f"{work} after 20,000 batches{state}", "After 200", *race(*contenders, tries=_TRIES))
    for site in sites:
        agree(contacts_in(files_in(site / "out/results")), {CONTACT: FILES - forgotten - len(numbers)})


def _command(site: Path, name: str, *more: object) -> list[object]:
    return floodmark(site / "in", site / "out", *more, command=name)


def _rebuilding(site: Path) -> Contender:
    return Contender(
        _command(site, "run"), lambda: [file.unlink() for file in site.glob("out/ledger.sqlite*")]
    )


def _forgetting(site: Path, numbers: Iterator[int]) -> Contender:
    command = _command(site, "forget", "")

    def choose() -> None:
        command[-1] = name_of(next(numbers))

    return Contender(command, choose)


def _entries(output: Path) -> int:
    return sum(not each.is_relative_to(output / "results") for each in output.rglob("*"))
