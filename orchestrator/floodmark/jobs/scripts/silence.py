"""Warn of a script that read lines and wrote none, as one does that cannot find its own files."""

from floodmark.engines.base import Outcome, Part


def is_empty(part: Part) -> bool:
    info = part.storage.stat(part.path)
    return not (info and info.size)


def wrote_nothing(what_ran: str, outcome: Outcome) -> str:
    last = " | ".join(filter(None, map(str.strip, outcome.stderr().splitlines()[-5:])))
    said = f"Its stderr ends with: {last}" if last else "Its stderr is empty too"
    return f"{what_ran}, and wrote nothing. If a script needs other files, name them in `files`. {said}"
