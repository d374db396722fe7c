"""Tell from a mapper's text whether it would go wrong on several files at once, or on part of one.

A wrong yes costs time, and changes the job of an output that exists. A mapper that these signs miss needs
`pack` and `split` in its settings.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from floodmark.jobs.base import files_in
from floodmark.storage.blocks import BLOCK

_READS_A_HEADER = re.compile(
    rb"""
      \bnext\(\s*(sys\.)?stdin\b
    | ^[ \t]*(\w*head\w*[ ]*=[ ]*)?(sys\.)?stdin\.readline\(\)
    | \b(?P<rows>\w{1,40})[ ]*=[ ]*csv\.reader\((sys\.)?stdin\b [\s\S]{0,500}? \bnext\((?P=rows)\b
    | \bDictReader\((sys\.)?stdin\b(?![^)]{0,200}fieldnames)
    | \bread_(csv|table)\((sys\.)?stdin\b(?![^)]{0,200}(header[ ]*=[ ]*None|names[ ]*=))
    | \bislice\((sys\.)?stdin,[ ]*1\b
    | \bstdin(\.readlines\(\)|\.read\(\)\.splitlines\(\)|\))\[1:\]
    | \bfor[ ]+(?P<number>\w{1,40}),[^\n]{1,80}\benumerate\([^\n]{0,40}stdin\b
      [\s\S]{0,500}? \bif[ ]+(not[ ]+(?P=number)[ ]*:|(?P=number)[ ]*(==|!=|>)[ ]*[01]\b)
      (?![^\n:]{0,40}%)  # That is a report of progress.
    # A flag is set before the loop over the lines, and tested in it.
    | ^[ \t]*(?P<flag>\w{0,20}(first|(?P<header>header))\w{0,20})[ ]*=[ ]*(True|False|(?(header)None|(?!)))\b
      (?>[\s\S]{0,500}? \bfor[ ][^\n]{1,40}[ ]in[ ][^\n]{0,40}(stdin|input|read|rows|lines|stream|file|\bf\b))
      [\s\S]{0,500}? \bif[ ]+(not[ ]+)?(?P=flag)\b
    | (\bjson\.load|(?<!self)\.parse|\biterparse)\((sys\.)?stdin\b
    | \bfileinput\.isfirstline\(
    | \$\.[ ]*(>|==|!=)[ ]*1\b
    | \btail[ ]+-n[ ]*\+2\b
    | \bsed[ ]+(-e[ ]+)?['"]?1d\b
    | \bF?NR[ ]*((>|==|!=)[ ]*1|>=[ ]*2)\b
    """,
    re.VERBOSE | re.MULTILINE,
)


def asks_for_its_file(mapper: str, ship: Mapping[str, Path]) -> bool:
    """In a mapper that gets several files, `map_input_file` would be wrong for all but the first."""
    return any(b"map_input_file" in text for text in _texts(mapper, ship.values()))


def reads_a_header(mapper: str, ship: Mapping[str, Path]) -> bool:
    """Such a mapper would take a second file's header for a row, and the first new row for a header.

    One that parses all its input as a single document is among them.
    """
    # A reducer may well read its first line apart, so only the files in the mapper's command count.
    own = (path for name, path in ship.items() if name in mapper)
    # A compiled program is no script, and a search of it would slow every run.
    return any(_READS_A_HEADER.search(text.partition(b"\0")[0]) for text in _texts(mapper, own))


def _texts(command: str, shipped: Iterable[Path]) -> Iterator[bytes]:
    yield command.encode(errors="replace")
    for top in shipped:
        for file in files_in(top):
            with file.open("rb") as stream:
                yield stream.read(BLOCK)
