"""Find the user's `hadoop` and `yarn` commands and the Streaming jar, and run the short commands."""

import glob
import os
import shutil
import time
from functools import cached_property
from pathlib import Path

from floodmark.common.errors import EngineError, TimedOut
from floodmark.common.kerberos import Login
from floodmark.engines import java

_SECONDS = 60
_JAR = "hadoop-streaming*.jar"
_JAR_FOLDERS = ("share/hadoop/tools/lib", "../hadoop-mapreduce", ".")


class Commands:
    def __init__(
        self,
        hadoop: str | None,
        streaming_jar: str | None,
        properties: dict[str, str],
        login: Login | None = None,
    ) -> None:
        self._hadoop = hadoop
        self._streaming_jar = streaming_jar
        self.login = login
        self.properties = properties
        """The user's. They may say where the servers are, so every command that can gets them."""

    @cached_property
    def hadoop(self) -> str:
        if found := java.find("hadoop", self._hadoop, "HADOOP_HOME"):
            return found
        where = f"at {self._hadoop!r}" if self._hadoop else "on PATH or in HADOOP_HOME"
        raise EngineError(f'There is no `hadoop` command {where}. Set `hadoop = "/path/to/bin/hadoop"`.')

    @cached_property
    def yarn(self) -> str:
        hadoop = Path(self.hadoop)
        for candidate in (hadoop.with_name("yarn"), hadoop.resolve().with_name("yarn")):
            if shutil.which(candidate):
                return str(candidate)
        # PATH is not searched, since JavaScript's package manager has the same name.
        raise EngineError(
            f"There is no `yarn` command beside {hadoop}, and floodmark needs it to stop jobs and read "
            "their logs. Set `hadoop` to the command in Hadoop's own bin folder."
        )

    @cached_property
    def streaming_jar(self) -> str:
        """A path for `hadoop`, which may run in a container. It need not exist on this machine."""
        if self._streaming_jar:
            return os.path.abspath(self._streaming_jar)
        jar = (
            _jar_under(str(Path(self.hadoop).resolve().parents[1]))
            or _first_jar(self.ask(self.hadoop, "classpath", "--glob").strip().split(os.pathsep))
            # This comes last, because it may belong to another Hadoop than the command does.
            or _jar_under(os.environ.get("HADOOP_HOME"))
        )
        if not jar:
            raise EngineError(
                f"There is no {_JAR} in HADOOP_HOME or in `hadoop classpath`. Set `streaming_jar`."
            )
        return jar

    def require(self) -> None:
        """No job is submitted that could not be stopped."""
        _ = self.yarn

    def fs(self, *arguments: str, deadline: float | None = None) -> None:
        """Takes as long as it needs, since it may copy much."""
        command = [self.hadoop, "fs", *java.definitions(self.properties), *arguments]
        self._run(command, deadline)

    def ask_yarn(self, command: str, *arguments: str) -> str:
        try:
            return self.ask(self.yarn, command, *java.definitions(self.properties), *arguments)
        except EngineError as error:
            # Hadoop 2's `yarn application` takes no properties.
            if "Unrecognized option: -D" not in str(error):
                raise
        return self.ask(self.yarn, command, *arguments)

    def ask(self, *command: str) -> str:
        """What a command that should be quick prints."""
        try:
            return self._run(list(command), time.monotonic() + _SECONDS)
        except TimedOut:
            raise EngineError(
                f"`{_name(list(command))}` gave no answer in {_SECONDS} s. Check that the cluster is up."
            ) from None

    def _run(self, command: list[str], deadline: float | None) -> str:
        finished = java.run(command, self.login, deadline=deadline, on_line=java.Watch())
        if finished.status:
            reason = java.cause(finished.stderr or finished.stdout)
            raise EngineError(
                f"`{_name(command)}` failed: {reason}. Check the cluster and Hadoop's settings."
            )
        return finished.stdout


def _name(command: list[str]) -> str:
    return f"{os.path.basename(command[0])} {command[1]}"


def _jar_under(home: str | None) -> str | None:
    if not home:
        return None
    patterns = (os.path.join(glob.escape(home), folder, _JAR) for folder in _JAR_FOLDERS)
    return _first_jar([file for pattern in patterns for file in sorted(glob.glob(pattern))])


def _first_jar(paths: list[str]) -> str | None:
    files = map(Path, paths)
    jars = (file for file in files if file.match(_JAR) and not file.stem.endswith(("sources", "tests")))
    return next((str(jar.absolute()) for jar in jars), None)
