"""Find out, for `doctor`, whether the programs that a job's commands name exist."""

import os
import re
from collections.abc import Iterator, Mapping

from floodmark.common.findings import Finding
from floodmark.common.remedies import Remedy
from floodmark.engines import processes
from floodmark.engines.base import Engine, StreamingJob
from floodmark.jobs.scripts.words import words_of

_EXPANDED = re.compile(r"[$`*?~]")
_BEYOND_READING = re.compile(
    r"\(\s*\)\s*[{(]|\(\(|<<|\[\[|\bPATH=|(?:^|[\s;&|(])(?:case|function|source|alias|eval|\.)\s|(?:^|\s)#"
)
"""Shell syntax that defines commands, changes where they are found, or has words that only look like them."""
_PROVIDED = ("python", "python3")
"""Every task gets these from its engine."""
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def program_findings(
    commands: Mapping[str, str | None], job: StreamingJob, engine: Engine
) -> Iterator[Finding]:
    """`commands` are by role, as tasks run them. None of them is started, since it could have effects."""
    for role, command in commands.items():
        if command is None:
            continue
        if _BEYOND_READING.search(_QUOTED.sub("x", command)):
            yield Finding(role, True, f"only running it can show whether it works: {Remedy('try')}")
        elif not (
            missing := ", ".join(repr(name) for name in _programs(command, job) if not _exists(name, job))
        ):
            yield Finding(role, True, "its programs are there")
        elif engine.is_local or role == "merge":
            remedy = "Correct the name, install it, or give its whole path."
            yield Finding(role, False, f"there is no command {missing}. {remedy}")
        else:
            yield Finding(role, True, f"this machine has no command {missing}; check that every node has it")


def _programs(command: str, job: StreamingJob) -> list[str]:
    """Those that the machine must have. A path in the task's folder was checked when it was shipped."""
    names = dict.fromkeys(word.value for word in words_of(command) if word.place == "program")
    return [
        name
        for name in names
        if name not in (*_PROVIDED, *job.ship)
        and not (name.startswith("-") or _EXPANDED.search(name))
        and (os.path.isabs(name) or "/" not in name)
    ]


def _exists(name: str, job: StreamingJob) -> bool:
    """The tasks' own shell is asked, since it also knows its keywords and built-in commands."""
    environment = {**os.environ, **job.environment, "FLOODMARK_PROGRAM": name}
    return not processes.run(
        processes.shell('command -v "$FLOODMARK_PROGRAM"'), environment=environment
    ).status
