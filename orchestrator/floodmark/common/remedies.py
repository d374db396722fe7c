"""A remedy is a command that a message suggests. It has its own words, and belongs to no pipeline yet.

A message passes through threads, a cluster's tasks and the manifests before anyone reads it. So a remedy
travels inside the text, between two marks that no file's name can hold, and `parts` gives it back as a value.
Whatever hands the text to a user adds the pipeline with `settings.address.Address`.
"""

import re
import shlex
from dataclasses import dataclass

MARK = "\0("
WRITTEN = re.compile(r"""\x00\(`floodmark (?:[\w@%+=:,./ -]|'[^']*'|"'")+`\x00\)""", re.ASCII)
"""What `str` makes of a remedy. Manifests store it, so it must stay readable."""


@dataclass(frozen=True, init=False)
class Remedy:
    words: tuple[str, ...]
    """What follows `floodmark`."""

    def __init__(self, *words: object) -> None:
        object.__setattr__(self, "words", tuple(map(str, words)))

    @classmethod
    def for_file(cls, command: str, path: str, *flags: str) -> "Remedy":
        return cls.for_files(command, [path], *flags)

    @classmethod
    def for_files(cls, command: str, paths: list[str], *flags: str) -> "Remedy":
        return cls(command, *(f"./{path}" if path.startswith("-") else path for path in paths), *flags)

    def __str__(self) -> str:
        """It stays on one line, so that a message can be cut into lines."""
        command = shlex.join(self.words).replace("\n", "\0n").replace("\t", "\0t")
        return f"{MARK}`floodmark {command}`\0)"


def parts(message: str) -> list[str | Remedy]:
    """The message's text and its remedies, in their order."""
    found: list[str | Remedy] = []
    start = 0
    for each in WRITTEN.finditer(message):
        command = each[0][3:-3].replace("\0n", "\n").replace("\0t", "\t")
        found += [message[start : each.start()], Remedy(*shlex.split(command)[1:])]
        start = each.end()
    return [*found, message[start:]]


ACCEPT_CHANGE = Remedy("run", "--accept-change")
REDO_ALL = Remedy("redo", "--all")
REPAIR = Remedy("verify", "--repair")
