"""Start EC2 instances that cannot outlive the run."""

import io
import json
import secrets
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paramiko
from botocore.config import Config as ClientConfig
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError
from botocore.parsers import ResponseParserError
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from floodmark.common.errors import EngineError
from floodmark.jobs.smr.tasks import Log
from floodmark_tasks import tries
from smr.config import Config
from smr.remote.ssh import Host
from smr.signals import undisturbed

ALIVE_FILE = "/run/smr-alive"
BOOT_SECONDS = 600.0
ABANDONED_SECONDS = 900
SETUP_COMMANDS = (
    "cloud-init status --wait; sudo apt-get -qq -o DPkg::Lock::Timeout=300 update",
    "sudo DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "
    "install python3-venv python3-dev build-essential git",
)
_AWS_ERRORS = (BotoCoreError, ClientError, ResponseParserError)
_CANONICAL = "099720109477"
_IMAGES = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-*"


@contextmanager
def launched(session: Any, config: Config, count: int, job: str, log: Log) -> Iterator[list[Host]]:
    """The instances, running but perhaps still booting. However the block ends, they are terminated."""
    run, ids = secrets.token_hex(16), []
    (key, _), (host_key, host_secret) = _new_key(), _new_key()
    tags = {"Name": "smr-worker", "job": job, "smr-run": run}
    with _aws_errors():
        retries = ClientConfig(retries={"mode": "standard", "max_attempts": 5})
        ec2 = session.client("ec2", region_name=config.aws_ec2_region, config=retries)
        request = _request(ec2, config) | {
            "MinCount": count,
            "MaxCount": count,
            "ClientToken": run,
            "UserData": _user_data(key, host_key, host_secret),
            "InstanceInitiatedShutdownBehavior": "terminate",
            "TagSpecifications": [
                {"ResourceType": "instance", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
            ],
        }
    try:
        with _aws_errors():
            with undisturbed():
                ids += [each["InstanceId"] for each in ec2.run_instances(**request)["Instances"]]
            log(f"smr: started {' '.join(ids)}")
            addresses = map(address_of, _running(ec2, run, ids, log))
        yield [Host(*each, config.aws_ec2_ssh_username, host_key, key=key) for each in addresses]
    finally:
        with undisturbed():
            _terminate(ec2, run, ids, log)


def address_of(instance: dict[str, Any]) -> tuple[str, int]:
    return instance.get("PublicIpAddress") or instance["PrivateIpAddress"], 22


def until_abandoned(file: str, seconds: int) -> str:
    """Shell that ends once the file has not been touched for that long."""
    file = shlex.quote(file)
    age = f"$(($(date +%s) - $(stat -c %Y {file})))"
    return f"touch {file}; chmod 666 {file}; while [ {age} -lt {seconds} ]; do sleep 1; done"


def _user_data(key: paramiko.PKey, host_key: paramiko.PKey, host_secret: str) -> str:
    """For cloud-init, whose YAML includes JSON. The host key is made here, so it is known beforehand."""
    watchdog = f"{until_abandoned(ALIVE_FILE, ABANDONED_SECONDS)}; shutdown -h now"
    script = "/run/smr-watchdog"
    settings = {
        "ssh_authorized_keys": [_public(key)],
        "ssh_keys": {"ed25519_private": host_secret, "ed25519_public": _public(host_key)},
        # The watchdog goes in a file, because systemd expands $ and % in a command line.
        "bootcmd": [
            f"printf '%s\\n' {shlex.quote(watchdog)} > {script}",
            f"systemd-run --no-block --unit=smr-watchdog sh {script}",
        ],
    }
    return f"#cloud-config\n{json.dumps(settings, indent=1)}\n"


def _request(ec2: Any, config: Config) -> dict[str, Any]:
    given = config.aws_ec2_security_group
    groups = [given] if isinstance(given, str) else given or ()
    profile = config.aws_iam_profile
    request = {
        "ImageId": config.aws_ec2_ami or _newest_image(ec2, config.aws_ec2_instance_type),
        "InstanceType": config.aws_ec2_instance_type,
        "SecurityGroupIds": [group for group in groups if group.startswith("sg-")],
        "SecurityGroups": [group for group in groups if not group.startswith("sg-")],
        "IamInstanceProfile": profile and {"Arn" if profile.startswith("arn:") else "Name": profile},
    }
    return {name: value for name, value in request.items() if value}


def _newest_image(ec2: Any, instance_type: str) -> str:
    (kind,) = ec2.describe_instance_types(InstanceTypes=[instance_type])["InstanceTypes"]
    name = _IMAGES.format("arm64" if "arm64" in kind["ProcessorInfo"]["SupportedArchitectures"] else "amd64")
    images = ec2.describe_images(Owners=[_CANONICAL], Filters=[{"Name": "name", "Values": [name]}])["Images"]
    if not images:
        raise EngineError(f"This region has no image {name} by Canonical. Give --aws-ec2-ami.")
    return str(max(images, key=lambda image: image["Name"])["ImageId"])


def _of_run(ec2: Any, run: str) -> list[dict[str, Any]]:
    """Find the run's instances by tag, since EC2 may not yet know the id of one that it has just made."""
    pages = ec2.get_paginator("describe_instances").paginate(
        Filters=[{"Name": "tag:smr-run", "Values": [run]}]
    )
    return list(pages.search("Reservations[].Instances[]"))


def _running(ec2: Any, run: str, ids: list[str], log: Log) -> list[dict[str, Any]]:
    for _ in tries(BOOT_SECONDS, pause=3):
        settled = [each for each in _of_run(ec2, run) if each["State"]["Name"] != "pending"]
        if len(settled) == len(ids):
            break
    running = [each for each in settled if each["State"]["Name"] == "running"]
    if not running:
        raise EngineError("No instance came up. The EC2 console shows why.")
    if len(running) < len(ids):
        log(f"smr: only {len(running)} of {len(ids)} instances came up")
    return running


def _terminate(ec2: Any, run: str, ids: list[str], log: Log) -> None:
    """Terminate the run's instances. A failure is logged and not raised, so that the results are kept.

    With no ids they are looked up, since the launch may have worked and only its reply been lost.
    """
    for attempt in range(4):
        time.sleep(attempt)
        try:
            if ids := ids or [each["InstanceId"] for each in _of_run(ec2, run)]:
                ec2.terminate_instances(InstanceIds=ids)
                log(f"smr: terminated {' '.join(ids)}")
            return
        except _AWS_ERRORS as error:
            if not ids and isinstance(error, NoCredentialsError):
                return
            failure = error
    log(
        f"smr: cannot terminate {' '.join(ids) or f'the instances tagged smr-run={run}'}: {failure}\n"
        f"They should shut themselves down in {ABANDONED_SECONDS // 60} minutes. Check the EC2 console."
    )


def _new_key() -> tuple[paramiko.PKey, str]:
    secret = Ed25519PrivateKey.generate().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    return paramiko.Ed25519Key.from_private_key(io.StringIO(secret.decode())), secret.decode()


def _public(key: paramiko.PKey) -> str:
    return f"{key.get_name()} {key.get_base64()}"


@contextmanager
def _aws_errors() -> Iterator[None]:
    try:
        yield
    except _AWS_ERRORS as error:
        raise EngineError(
            f"Cannot start instances: {str(error).rstrip('.')}. Check the credentials and the --aws flags."
        ) from error
