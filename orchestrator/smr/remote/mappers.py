"""The mappers of smr-ec2: on the user's own machines, or on new instances."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError

from floodmark.common.errors import SettingsError
from floodmark.jobs.smr.children import Declared, JobFile
from floodmark.jobs.smr.neighbours import files_of
from floodmark.jobs.smr.tasks import Mapper, SmrTask
from floodmark.storage.s3 import S3Storage
from smr.config import Config
from smr.inputs import several
from smr.remote import instances, ssh
from smr.remote.bundle import Bundle
from smr.remote.machines import Machine, RemoteMapper, Setup

_WHERE_S3_IS = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")


@contextmanager
def remote_mappers(
    config: Config, job: JobFile, declared: Declared, tasks: Sequence[SmrTask]
) -> Iterator[tuple[list[Mapper], Callable[[], object]]]:
    _set_log_level(config.paramiko_log_level)
    s3 = any(isinstance(task.storage, S3Storage) for task in tasks)
    bundle = Bundle(job.file, files_of(job.file, map(Path, config.files)), declared.requirements, s3=s3)
    session = _session(config) if s3 or not config.hosts else None
    environment = _aws_environment(session, config) if s3 else dict
    commands = config.aws_ec2_initialization_commands
    commands = [commands] if isinstance(commands, str) else commands
    with ExitStack() as stack:
        if config.hosts:
            user = vars(config).get("aws_ec2_ssh_username")
            hosts = [
                ssh.own_host(each, user, config.ssh_key, config.known_hosts) for each in several(config.hosts)
            ]
            setup = Setup(bundle, config.remote_python, commands or (), environment, job.log)
        else:
            count = min(config.count("aws_ec2_workers", declared.instances), len(tasks))
            hosts = stack.enter_context(instances.launched(session, config, count, job.file.name, job.log))
            commands = instances.SETUP_COMMANDS if commands is None else commands
            boot = instances.BOOT_SECONDS, instances.ALIVE_FILE
            setup = Setup(bundle, config.remote_python, commands, environment, job.log, *boot)
        machines = [Machine(host, setup) for host in hosts]

        def hang_up() -> None:
            for machine in machines:
                machine.close()

        stack.callback(hang_up)
        each = min(config.count("workers", declared.workers), len(tasks))
        yield [RemoteMapper(machine) for _ in range(each) for machine in machines], hang_up


def _session(config: Config) -> Any:
    try:
        return boto3.Session(config.aws_access_key, config.aws_secret_key)
    except BotoCoreError as error:
        raise SettingsError(f"Cannot use AWS: {error}.") from error


def _aws_environment(session: Any, config: Config) -> Callable[[], dict[str, str]]:
    """A function to call for each file, since temporary credentials expire. They are sent over SSH."""
    where = {name: os.environ[name] for name in _WHERE_S3_IS if name in os.environ}
    credentials = None if config.aws_iam_profile else session.get_credentials()

    def environment() -> dict[str, str]:
        if not credentials:
            return where
        now = credentials.get_frozen_credentials()
        keys = {"AWS_ACCESS_KEY_ID": now.access_key, "AWS_SECRET_ACCESS_KEY": now.secret_key}
        return where | keys | ({"AWS_SESSION_TOKEN": now.token} if now.token else {})

    return environment


def _set_log_level(level: str) -> None:
    """Show paramiko's log only at info or debug: it prints a traceback whenever a booting machine refuses."""
    logger = logging.getLogger("paramiko")
    logger.setLevel(level.upper())
    if not logger.handlers:
        logger.addHandler(
            logging.StreamHandler() if logger.level < logging.WARNING else logging.NullHandler()
        )
