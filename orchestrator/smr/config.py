"""The flags, which the four commands share, and the object that holds their values."""

import argparse
import os
from collections.abc import Callable, Sequence
from datetime import date, datetime

from smr import __version__


class Config(argparse.Namespace):
    """The class holds the defaults, so that a value on the object is one that the user chose."""

    config: str | os.PathLike[str] | None = None
    workers: int = 8
    retries: int = 3
    output_filename: str | os.PathLike[str] | None = None
    output_job_progress: bool = True
    screen_refresh_interval: float = 1.0
    start_date: date | str | None = None
    end_date: date | str | None = None
    date_range: int | None = None
    webhdfs: Sequence[str] = ()
    hdfs_user: str | None = None
    kerberos: bool = False
    aws_access_key: str | None = None
    aws_secret_key: str | None = None
    aws_iam_profile: str | None = None
    aws_ec2_region: str = "us-east-1"
    aws_ec2_ami: str | None = None
    aws_ec2_instance_type: str = "m6i.large"
    aws_ec2_security_group: Sequence[str] = ("default",)
    aws_ec2_ssh_username: str = "ubuntu"
    aws_ec2_workers: int = 1
    aws_ec2_initialization_commands: Sequence[str] | None = None
    hosts: Sequence[str] = ()
    ssh_key: str | None = None
    known_hosts: str | None = None
    remote_python: str = "python3"
    files: Sequence[str] = ()
    paramiko_log_level: str = "warning"
    cpu_usage_interval: float = 0.1
    aws_ec2_remote_config_path: str = "/tmp/smr_config.py"

    def count(self, name: str, in_job_file: int | None) -> int:
        """`workers` or `aws_ec2_workers`: a flag beats the job file, which beats the default."""
        return int(getattr(self, name) if name in vars(self) or in_job_file is None else in_job_file)


def get_default_config() -> Config:
    return Config()


def get_config(args: Sequence[str] | None = None) -> Config:
    return Config(**vars(parser().parse_args(args)))


def parser() -> argparse.ArgumentParser:
    # Unlike click, argparse takes the original smr's shortened flags, and several values after one flag.
    flags = argparse.ArgumentParser(
        description="Run a map-reduce job that is one Python file.", argument_default=argparse.SUPPRESS
    )
    add = flags.add_argument
    add("config", help="the job file")
    add("-v", "--version", action="version", version=f"SMR {__version__}")
    add("-w", "--workers", type=_at_least(1), metavar="N", help="mappers on each machine (NUM_WORKERS, or 8)")
    add("--retries", type=_at_least(0), metavar="N", help="further attempts at a file that fails (3)")
    add("--output-filename", metavar="FILE", help="- for stdout (results/<job file>.<time>.out)")
    add("--output-job-progress", action=argparse.BooleanOptionalAction, help="show progress on a terminal")
    add("--screen-refresh-interval", type=float, metavar="SECONDS", help="how often to redraw it (1)")
    add("--cpu-usage-interval", type=float, metavar="SECONDS", help="has no effect")

    add = flags.add_argument_group("input").add_argument
    add("--start-date", type=day, metavar="YYYY-MM-DD", help="the first day for {year}, {month} and {day}")
    add("--end-date", type=day, metavar="YYYY-MM-DD", help="the last day (today in UTC)")
    add("--date-range", type=_at_least(1), metavar="N", help="N days up to the last; beats --start-date")
    add("--webhdfs", action="append", metavar="URL", help="the NameNode, for hdfs:// ($SMR_WEBHDFS)")
    add("--hdfs-user", metavar="NAME", help="whom to act as in HDFS")
    add("--kerberos", action="store_true", help="authenticate to WebHDFS with the current ticket")
    add("--aws-access-key", metavar="KEY", help="better left to AWS_ACCESS_KEY_ID or a profile")
    add("--aws-secret-key", metavar="KEY", help="better left to AWS_SECRET_ACCESS_KEY or a profile")

    add = flags.add_argument_group("smr-ec2").add_argument
    add("--aws-ec2-workers", type=_at_least(1), metavar="N", help="instances (AWS_EC2_WORKERS, or 1)")
    add("--aws-ec2-region", metavar="REGION", help=f"({Config.aws_ec2_region})")
    add("--aws-ec2-ami", metavar="ID", help="(the newest Ubuntu 24.04)")
    add("--aws-ec2-instance-type", metavar="TYPE", help=f"({Config.aws_ec2_instance_type})")
    add("--aws-ec2-security-group", nargs="*", metavar="GROUP", help="names or ids that let SSH in (default)")
    add("--aws-ec2-ssh-username", metavar="NAME", help=f"({Config.aws_ec2_ssh_username})")
    add("--aws-ec2-initialization-commands", nargs="+", metavar="COMMAND", help="run first on each machine")
    add("--aws-ec2-remote-config-path", metavar="FILE", help="has no effect")
    add("--aws-iam-profile", metavar="NAME", help="the instances' profile; they then get no keys")
    add("--hosts", nargs="+", action="extend", metavar="[USER@]HOST[:PORT]", help="use these, and not EC2")
    add("--ssh-key", metavar="FILE", help="the private key for --hosts (the agent's, and those in ~/.ssh)")
    add("--known-hosts", metavar="FILE", help="the host keys for --hosts (~/.ssh/known_hosts)")
    add("--remote-python", metavar="COMMAND", help="Python 3.11 or later on the machines (python3)")
    add("--files", nargs="+", action="extend", metavar="PATH", help="more to put beside the job file")
    add("--paramiko-log-level", type=str.lower, choices=["critical", "error", "warning", "info", "debug"])
    return flags


def day(text: str) -> date:
    try:
        return datetime.strptime(text.strip(), "%Y-%m-%d").date()
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2014-01-31") from None


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"give {least} or more")
        return int(text)

    return number
