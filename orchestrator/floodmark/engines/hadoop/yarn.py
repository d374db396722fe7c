"""Ask YARN about applications, and kill them."""

import re
from contextlib import suppress

from floodmark.common.errors import EngineError
from floodmark.engines.hadoop.commands import Commands
from floodmark_tasks import tries

_APPLICATION = re.compile(r"^\s*(application_\d+_\d+)\s", re.MULTILINE)
_UNFINISHED = "NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING"
_LOG_SECONDS = 30
_END_OF_STDERR = ("-log_files", "stderr", "-size", "-32000")


def kill_tagged(commands: Commands, tag: str) -> None:
    """By tag, because a client can be stopped after it submits and before it says the id."""
    listing = commands.ask_yarn("application", "-list", "-appStates", _UNFINISHED, "-appTags", tag)
    if applications := _APPLICATION.findall(listing):
        commands.ask_yarn("application", "-kill", *applications)


def search_logs(commands: Commands, application: str, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """Look in the end of each task's stderr. YARN takes a moment to gather the logs of a job that ended."""
    for _ in tries(_LOG_SECONDS, pause=1):
        with suppress(EngineError):
            # Unlike its siblings, `yarn logs` refuses -D, so it goes without the user's properties.
            logs = commands.ask(commands.yarn, "logs", "-applicationId", application, *_END_OF_STDERR)
            if found := pattern.search(logs):
                return found
    return None


def running_nodes(commands: Commands) -> int:
    total = re.search(r"Total Nodes:\s*(\d+)", commands.ask_yarn("node", "-list"))
    return int(total[1]) if total else 0
