"""What `doctor` tries on the cluster. No job is submitted."""

import os
import re
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

from floodmark.common.errors import EngineError
from floodmark.common.findings import Finding
from floodmark.engines.hadoop import yarn
from floodmark.engines.hadoop.commands import Commands

_FRAMEWORK = "mapreduce.framework.name"


def findings(commands: Commands, *, streaming: bool) -> Iterator[Finding]:
    version = _try("hadoop", lambda: _version(commands))
    yield version
    if not version.ok:
        return
    if streaming:
        yield _try("streaming jar", lambda: _streaming_jar(commands))
    yield _try("MapReduce", lambda: _framework(commands))
    yield _try("NameNode", lambda: _namenode(commands))
    yield _try("YARN", lambda: _nodes(commands))


def _try(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, check())
    except EngineError as error:
        return Finding(subject, False, str(error))


def _version(commands: Commands) -> str:
    version = re.search(r"^Hadoop \S+", commands.ask(commands.hadoop, "version"), re.MULTILINE)
    if not version:
        raise EngineError(f"`{commands.hadoop} version` names no Hadoop. Set `hadoop` to Hadoop's command.")
    return f"{version[0]}, at {commands.hadoop}"


def _streaming_jar(commands: Commands) -> str:
    jar = commands.streaming_jar
    try:
        commands.ask(commands.hadoop, "jar", jar, "-help")
    except EngineError as error:
        raise EngineError(f"{error} `streaming_jar` must be a path that `hadoop` sees.") from error
    return jar


def _framework(commands: Commands) -> str:
    if (commands.properties.get(_FRAMEWORK) or _site_framework(commands) or "local") == "local":
        raise EngineError(
            f"{_FRAMEWORK} is not yarn, so Hadoop would run jobs on this machine alone. "
            "Set it in mapred-site.xml, or point HADOOP_CONF_DIR at the cluster's settings."
        )
    return "jobs go to the cluster"


def _site_framework(commands: Commands) -> str | None:
    """From the first mapred-site.xml on the classpath, which is the one that Hadoop reads."""
    for entry in commands.ask(commands.hadoop, "classpath").strip().split(os.pathsep):
        if not entry.startswith("/") or entry.endswith(("*", ".jar")):
            continue
        site = f"{entry}/mapred-site.xml"
        if (text := _read(commands, site)) is not None:
            try:
                value = ElementTree.fromstring(text).findtext(f"property[name='{_FRAMEWORK}']/value")
            except ElementTree.ParseError as error:
                raise EngineError(f"Cannot read {site}: {error}.") from error
            return value and value.strip()
    return None


def _read(commands: Commands, path: str) -> str | None:
    """Hadoop does the reading, because the file may exist only in its container."""
    pattern = re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)
    try:
        return commands.ask(commands.hadoop, "fs", "-cat", f"file://{pattern}")
    except EngineError as error:
        if "No such file or directory" in str(error):
            return None
        raise


def _namenode(commands: Commands) -> str:
    commands.fs("-test", "-d", "/")
    return "`hadoop fs` gets an answer"


def _nodes(commands: Commands) -> str:
    count = yarn.running_nodes(commands)
    if not count:
        raise EngineError("The ResourceManager has no running node, so jobs would wait. Start a NodeManager.")
    return f"{count} running node{'s' * (count > 1)}"
