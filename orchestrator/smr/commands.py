"""The four commands, which are also the API. Each returns None, or says what failed and exits."""

import json
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from floodmark.common.errors import FloodmarkError, SettingsError, StorageError, Unreadable, missing_extra
from floodmark.engines.processes import ProcessGroup
from floodmark.jobs.smr.children import Declared, JobFile, LocalMapper, Reducer
from floodmark.jobs.smr.pool import attempts, map_reduce, shown
from floodmark.jobs.smr.tasks import BLOCK, MapFailed, Mapper, SmrTask
from smr import output
from smr.config import Config, get_config
from smr.console import Console
from smr.inputs import Inputs, names_in
from smr.signals import Interrupted, interruptible

Mappers = AbstractContextManager[tuple[list[Mapper], Callable[[], object]]]
"""Gives the mappers, and a function that disconnects them."""


def run(config: Config | None = None) -> None:
    """`smr`: map and reduce on this machine. With no config, each of these reads the command line."""
    _run(config or get_config(), _local_mappers)


def run_ec2(config: Config | None = None) -> None:
    """`smr-ec2`: map on new EC2 instances or on `config.hosts`, and reduce on this machine."""
    _run(config or get_config(), _remote_mappers)


def run_map(config: Config | None = None) -> None:
    """`smr-map`: map the files that stdin names, to stdout."""
    config, console = config or get_config(), Console()
    with _started(config, console) as job, closing(LocalMapper(job)) as mapper:
        inputs, declared = Inputs(config), job.declared("MAP_FUNC")
        names: Iterable[tuple[str, str]] = names_in(sys.stdin.buffer)
        if sys.stdin.isatty():
            uris = [task.uri for task in _tasks(job, inputs, declared)]
            names = [(uri if uri.isprintable() else json.dumps(uri), uri) for uri in uris]
        failed = False
        for line, uri in names:
            try:
                task = inputs.named(uri)
                lines = attempts(job, mapper, task, config.retries)
            except (MapFailed, Unreadable, StorageError, SettingsError) as error:
                console.log(f"smr: cannot map {shown(uri)}:\n{error}")
                console.mark(f"!,0,{line}")
                failed = True
                continue
            with lines:
                shutil.copyfileobj(lines, sys.stdout.buffer, BLOCK)
            sys.stdout.buffer.flush()
            console.mark(f"+,{task.size},{line}")
    if failed:
        sys.exit(1)


def run_reduce(config: Config | None = None) -> None:
    """`smr-reduce`: reduce the lines of stdin, to stdout."""
    with _started(config or get_config(), Console()) as job, output.opened("-") as result:
        Reducer(job, result).reduce(sys.stdin.buffer)


def _run(
    config: Config, start_mappers: Callable[[Config, JobFile, Declared, list[SmrTask]], Mappers]
) -> None:
    console = Console()
    with _started(config, console) as job:
        declared = job.declared("MAP_FUNC", "REDUCE_FUNC")
        tasks = _tasks(job, Inputs(config), declared)
        name = os.fspath(config.output_filename or output.default_name(job.file))
        with (
            output.opened(name) as result,
            start_mappers(config, job, declared, tasks) as (mappers, hang_up),
            console.progress(config, tasks) as on_done,
        ):
            map_reduce(
                job,
                tasks,
                mappers,
                Reducer(job, result),
                retries=config.retries,
                on_done=on_done,
                hang_up=hang_up,
            )
    if not config.output_filename:
        console.log(f"smr: the results are in {name}")


def _local_mappers(config: Config, job: JobFile, declared: Declared, tasks: list[SmrTask]) -> Mappers:
    count = min(config.count("workers", declared.workers), len(tasks))
    return nullcontext(([LocalMapper(job) for _ in range(count)], lambda: None))


def _remote_mappers(config: Config, job: JobFile, declared: Declared, tasks: list[SmrTask]) -> Mappers:
    try:
        from smr.remote.mappers import remote_mappers
    except ModuleNotFoundError:
        raise missing_extra("ec2", "smr-ec2") from None
    return remote_mappers(config, job, declared, tasks)


def _tasks(job: JobFile, inputs: Inputs, declared: Declared) -> list[SmrTask]:
    if not declared.inputs:
        raise SettingsError(f"{job.file} has no INPUT_DATA. Set it to a folder or URL, or a list of them.")
    if not (tasks := inputs.listed(declared.inputs)):
        raise SettingsError(f"There are no files in {', '.join(declared.inputs)}. Check it and the dates.")
    return tasks


@contextmanager
def _started(config: Config, console: Console) -> Iterator[JobFile]:
    """Whatever ends the block, it leaves no process and no temporary file."""
    try:
        with (
            interruptible(),
            tempfile.TemporaryDirectory(prefix="smr-", ignore_cleanup_errors=True) as scratch,
            ProcessGroup() as group,
        ):
            yield JobFile(_job_file(config), group, Path(scratch).absolute(), console.log)
    except Interrupted as interruption:
        console.log("smr: interrupted")
        sys.exit(128 + interruption.number)
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python would complain again on flushing stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (FloodmarkError, OSError) as error:
        console.log(f"smr: {error}")
        sys.exit(1)


def _job_file(config: Config) -> Path:
    if not config.config:
        raise SettingsError("Set config.config to the job file.")
    if min(config.workers, config.aws_ec2_workers) < 1:
        raise SettingsError("Set config.workers and config.aws_ec2_workers to 1 or more.")
    file = os.path.abspath(os.path.expanduser(config.config))
    # The original smr imports the job by its module name, so the ending is optional.
    return Path(file if os.path.isfile(file) or not os.path.isfile(f"{file}.py") else f"{file}.py")
