"""What a refusal by HDFS means, and what to do about it."""

import re

from floodmark.common.errors import StorageError

WANTS_KERBEROS = "For Kerberos, set `keytab`, or set `kerberos = true` and run kinit."

_TOKEN = re.compile(r"[Tt]oken \(.*\)|\bdelegation=[\w%-]+")
_PASSING = re.compile("StandbyException|RetriableException|ObserverRetryOnActiveException")
_UNKNOWN_OPERATION = ("IllegalArgumentException", "UnsupportedOperationException", "QueryParamException")
_REMEDIES = {
    "AccessControlException": "Grant that user access, or set `hdfs_user` to another.",
    "SecurityException": f"Check `hdfs_user`. {WANTS_KERBEROS}",
    "SafeModeException": "Run again once the NameNode has left safe mode.",
    "RetriableException": "Run again shortly.",
    "StandbyException": "List the URL of every NameNode in `webhdfs`.",
    "DSQuotaExceededException": "Free some space or raise the quota, then run again.",
    "NSQuotaExceededException": "Delete some files or raise the quota, then run again.",
}


class Refused(StorageError):
    """HDFS answered with a Java exception."""

    def __init__(self, operation: str, path: str, exception: str, message: str) -> None:
        self.exception = exception
        self.cause = _TOKEN.sub("token", message.strip().partition("\n")[0]).rstrip(". ")
        self.file_in_the_way = exception == "ParentNotDirectoryException" or self.cause.endswith(
            "(is not a directory)"
        )
        remedy = _REMEDIES.get(exception, "If the cause is not plain, see the NameNode's log.")
        if self.file_in_the_way:
            remedy = "A file is in the place of a folder: move it, or name another folder."
        super().__init__(f"HDFS refused {operation} of {path!r}: {self.cause or exception}. {remedy}")

    def __reduce__(self) -> tuple[type[StorageError], tuple[str]]:
        return StorageError, (str(self),)

    @property
    def missing(self) -> bool:
        return self.exception == "FileNotFoundException" or self.file_in_the_way

    @property
    def denied(self) -> bool:
        return self.exception == "AccessControlException" and "Permission denied" in self.cause

    @property
    def passing(self) -> bool:
        """Another NameNode may answer, or this one soon. One that checks a token wraps the cause."""
        return bool(_PASSING.search(self.cause if self.exception == "SecurityException" else self.exception))

    @property
    def bad_token(self) -> bool:
        return self.exception == "InvalidToken" or (
            self.exception == "SecurityException" and "InvalidToken" in self.cause
        )

    @property
    def unknown_operation(self) -> bool:
        return self.exception in _UNKNOWN_OPERATION


class Unreachable(StorageError):
    """The server gave no answer."""
