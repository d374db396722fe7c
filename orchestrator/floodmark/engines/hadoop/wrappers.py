"""The shell scripts that Streaming runs in place of the job's commands.

Streaming has no shell, and its quoting cannot carry a space in a variable. So it gets fixed words, and
the commands, variables and file names travel in these scripts.
"""

import os
import re
import shlex
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from floodmark.common.errors import EngineError
from floodmark.engines import processes, rejects
from floodmark.engines.archives import Archive
from floodmark.engines.base import Shipped, StreamingJob
from floodmark_tasks import FOUND_FAULTS
from floodmark_tasks.task import CODE

SCRIPT_FAILED = 113
NO_PYTHON = 114
CANNOT_READ = 115
"""A wrapper's exit statuses. Any other means that the node is at fault."""

BINARY = "binary"
"""In place of a command's exit status, if it succeeded but its output is not text."""
OWN_COUNTERS = "floodmark-task"
"""The group in which a wrapper counts the commands that wrote to stderr."""

_STDERR = (
    r"(?:^floodmark-task: start\n|^LogContents:\n)(?P<stderr>(?:(?!floodmark-task: |LogContents:).*\n)*)"
)
FAILURE = re.compile(
    rf"{_STDERR}floodmark-task: the (?P<role>\w+) failed with exit status (?P<status>\w+)"
    r"(?P<no_python>, without Python)?$",
    re.MULTILINE,
)
"""Finds a failed command's stderr, or the end of it, in what `yarn logs` prints."""
SAID = re.compile(rf"{_STDERR}floodmark-task: that was its stderr$", re.MULTILINE)
"""The same for a command that succeeded."""
UNREAD = re.compile(r"^floodmark-task: cannot read: (?P<cause>.*)$", re.MULTILINE)
"""Finds why a task could not do its assignment."""

_ARCHIVE = "floodmark-shipped.tar"

# In uber mode all tasks start in one folder, so each makes its own.
_SET_UP = f"""\
task=$(mktemp -d "$PWD/task.XXXXXX") && mkdir "$task/files" "$task/bin" || exit 1
trap 'rm -rf "$task"' EXIT
container=$PWD
(cd "$task/files" && tar xf -) <{_ARCHIVE} && cd "$task/files" || exit 1
if FLOODMARK_TASK_PYTHON=$(command -v "$FLOODMARK_PYTHON"); then
  export FLOODMARK_TASK_PYTHON
  for name in python python3; do
    printf '#!/bin/sh\\nexec "$FLOODMARK_TASK_PYTHON" "$@"\\n' >"$task/bin/$name"
    chmod +x "$task/bin/$name"
  done
fi
PATH=$PWD:$task/bin:$PATH
"""

# A user's command has its stderr kept, and the shape of its output: NUL, CR and LF, with an x for the rest.
_WATCHED = """\
{{ {{ {{ {command} 2>&4 3>&- 4>&-; echo $? >"$task/status"; }} |
  tee /dev/fd/3 | LC_ALL=C tr -cs '\\0\\r\\n' x >"$task/shape"; }} 4>&1 |
  tee /dev/stderr | LC_ALL=C grep -aEv '^reporter:(counter|status):' >"$task/said"; }} 3>&1
status=$(cat "$task/status") || exit 1
if [ "$status" = 0 ] && [ -n "$(tr -cd '\\0' <"$task/shape" | tr '\\0' x | head -c 1)" ]; then
  [ -n "$(tail -c 1 "$task/shape" | tr '\\0' x)" ] && status={binary}
  tr '\\0' x <"$task/shape" | grep -q "$(printf '\\r')." && status={binary}
fi
if [ "$status" = 0 ] && LC_ALL=C grep -aqv '^{prefix}' "$task/said"; then
  printf '\\nfloodmark-task: that was its stderr\\nreporter:counter:{counters},spoke,1\\n' >&2
fi
"""

# Hadoop commits a file in the attempt's own output folder together with the attempt, or not at all.
# Without Kerberos, a task runs under the NodeManager's login, so the client is told whose job it is.
_KEEP_REJECTS = """\
if [ "$status" = 0 ] && LC_ALL=C grep -a '^{prefix}' "$task/said" >"$task/rejected"; then
  (cd "$container" && HADOOP_USER_NAME=$mapreduce_job_user_name \\
    "${{JAVA_HOME:+$JAVA_HOME/bin/}}java" -Xmx128m -XX:-UsePerfData \\
    org.apache.hadoop.fs.FsShell -put -d - \\
    "$mapreduce_task_output_dir/${{FLOODMARK_REJECTS:-{no_file}}}$mapreduce_task_id") \\
    <"$task/rejected" >&2 || exit 1
fi
"""

# After an unsound file the job's output is thrown away, so a script that failed on it needs no other attempt.
_ASSIGNED = f"""\
{{{{ "$FLOODMARK_PYTHON" "$PWD/{CODE}" "$number" 3>&2 2>"$task/unread"
  echo $? >"$task/fed"; }}}} | (
{{run}})
status=$?
fed=$(cat "$task/fed") || exit 1
[ "$fed" = 0 ] && exit "$status"
[ "$fed" = {FOUND_FAULTS} ] && exit 0
printf '\\nfloodmark-task: cannot read: %s\\n' "$(tail -n 1 "$task/unread")" >&2
exit {CANNOT_READ}
"""


@dataclass(frozen=True)
class MapperInput:
    arguments: Sequence[str]
    """For Streaming."""
    variables: str
    """Shell code that sets what depends on the task's input."""
    properties: Mapping[str, str] = field(default_factory=dict)
    program: Shipped = field(default_factory=dict)
    """`floodmark_tasks` and its assignments. With them, the mapper reads what that writes, and not Hadoop."""


def write(
    job: StreamingJob, folder: Path, python: str, source: MapperInput
) -> tuple[list[str], dict[str, str]]:
    """The files for `-files`, written into `folder`, and the command for each role."""
    _archive({**job.ship, **source.program}, folder / _ARCHIVE)
    files, commands = [_ARCHIVE], {}
    variables = _exports({**job.environment, "FLOODMARK_PYTHON": python})
    reducer = None if job.aggregates else job.reducer
    for role, command in (("mapper", job.mapper), ("combiner", job.combiner), ("reducer", reducer)):
        own = source.variables if role == "mapper" else ""
        if command:
            name = f"floodmark-{role}.sh"
            run = _run(role, command, watched=not job.framed)
            if role == "mapper" and source.program:
                run = _ASSIGNED.format(run=run)
            (folder / name).write_bytes(os.fsencode(f"{variables}\n{own}\n{_SET_UP}{run}"))
            files.append(name)
            commands[role] = f"/bin/sh {name}"
    return files, commands


def by_number(tasks: Sequence[Mapping[str, str]]) -> str:
    """Shell code that reads a task's number, and sets its variables."""
    cases = [f"{number:07}) {_exports(each)} ;;" for number, each in enumerate(tasks) if each]
    return "\n".join(["read -r number", "number=${number##*[!0-9]}", 'case "$number" in', *cases, "esac"])


def by_input_file(files: Mapping[str, Mapping[str, str]]) -> str:
    """Shell code that sets a task's variables. `files` has them by absolute path in HDFS, or by base name."""
    cases = [
        f"{shlex.quote(name) if name.startswith('/') else f'*/{name}'}) {_exports(each)} ;;"
        for name, each in files.items()
    ]
    unknown = '*) echo "floodmark-task: unknown input $mapreduce_map_input_file" >&2; exit 1 ;;'
    # Hadoop spells the NameNode's address its own way.
    return "\n".join(['case "/${mapreduce_map_input_file#*://*/}" in', *cases, unknown, "esac"])


def _exports(variables: Mapping[str, str]) -> str:
    return shlex.join(["export", *(f"{name}={value}" for name, value in variables.items())])


def _run(role: str, command: str, *, watched: bool) -> str:
    line = shlex.join(processes.shell(command))
    run = f"{line}\nstatus=$?"
    if watched:
        run = _WATCHED.format(command=line, binary=BINARY, prefix=rejects.PREFIX, counters=OWN_COUNTERS)
        # Hadoop may run a combiner on the same line any number of times.
        if role != "combiner":
            run += _KEEP_REJECTS.format(prefix=rejects.PREFIX, no_file=rejects.file_name(()))
    # Streaming fails a task whose command leaves input unread, and then hides its exit status.
    return f"""\
echo "floodmark-task: start" >&2
{run}
cause=
[ "$status" = 127 ] && [ -z "$FLOODMARK_TASK_PYTHON" ] && cause=", without Python"
[ "$status" = 0 ] || printf '\\nfloodmark-task: the {role} failed with exit status %s\\n' "$status$cause" >&2
cat >/dev/null
[ "$status" = 0 ] && exit 0
[ -n "$cause" ] && exit {NO_PYTHON}
exit {SCRIPT_FAILED}
"""


def _archive(ship: Shipped, file: Path) -> None:
    """One file, since `-files` takes URIs and YARN fetches each on its own."""

    def executable(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if "__pycache__" in member.name.split("/"):
            return None
        member.mode, member.uid, member.gid, member.uname, member.gname = 0o755, 0, 0, "", ""
        return member

    with tarfile.open(file, "w", dereference=True, format=tarfile.GNU_FORMAT) as archive:
        for name, source in ship.items():
            try:
                if isinstance(source, Archive):
                    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                        source.unpack(Path(folder, name))
                        archive.dereference = False
                        archive.add(Path(folder, name), name, filter=executable)
                        archive.dereference = True
                else:
                    archive.add(source, name, filter=executable)
            except OSError as error:
                raise EngineError(f"Cannot give {source} to the job's tasks: {error}.") from error
