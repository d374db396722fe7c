"""What can go wrong. Each message gives the cause and, where there is one, the remedy."""


class FloodmarkError(Exception):
    """The command failed. Nothing counts twice, and the next run carries on."""

    exit_code = 1


class SettingsError(FloodmarkError):
    """The arguments or settings are wrong, so trying again will not help."""

    exit_code = 2


class Busy(FloodmarkError):
    """Another run holds the pipeline."""

    exit_code = 75


class StorageError(FloodmarkError):
    """The storage as a whole failed: a server is down, a disk is full, a folder cannot be listed."""


class NoFolder(StorageError):
    """A storage's own folder does not exist."""


class Unreadable(FloodmarkError):
    """One file cannot be read, though the storage works. The message is the cause, without the path."""


class Missing(Unreadable):
    """The file is not there."""


class Withheld(Unreadable):
    """The file is in cold storage, or a policy denies it. A listing does not show when that ends."""


class LedgerError(FloodmarkError):
    """The ledger cannot be reached or written."""


class LedgerDamaged(LedgerError):
    """The ledger holds what floodmark did not write."""


class EngineError(FloodmarkError):
    """The job could not be run, through no fault of its scripts or its input."""


class JobFailed(FloodmarkError):
    """A script of the job failed. The message holds the end of what it wrote to stderr."""


class TimedOut(FloodmarkError):
    """The run took longer than the pipeline's `timeout`."""

    def __init__(self) -> None:
        super().__init__(
            "The run timed out and its job was stopped. Raise `timeout`, or lower `max_files` or `max_bytes`."
        )


class Damaged(FloodmarkError):
    """The output folder is not as floodmark left it."""


def missing_extra(extra: str, purpose: str) -> SettingsError:
    return SettingsError(f"{purpose} needs an extra. In floodmark's folder, run: pip install '.[{extra}]'")


def not_text(role: str, command: str | None) -> JobFailed:
    return JobFailed(
        f"The {role} `{command}` wrote binary data, which would be corrupted, since a job's output is taken "
        "for lines of text. Have it write text, such as Base64."
    )
