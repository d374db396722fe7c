"""The connection to S3. boto3's standard chain finds the credentials, at the first request."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from floodmark.common import logs
from floodmark.common.errors import SettingsError, StorageError, missing_extra

DENIED = "AccessDenied"
FAILED_CONDITION = "PreconditionFailed"
CONFLICT = "ConditionalRequestConflict"
"""Another request for the same key was under way, and this one may be tried again."""
_CREDENTIALS = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
_NOT_S3 = "NotS3"
_REMEDIES = {
    _NOT_S3: "Check AWS_ENDPOINT_URL, which must name the port of the API and not that of a web console.",
    "NoSuchBucket": "Check the bucket's name.",
    "NoCredentialsError": _CREDENTIALS,
    "InvalidAccessKeyId": _CREDENTIALS,
    "SignatureDoesNotMatch": _CREDENTIALS,
}
_RIGHTS = {
    "read": (
        "Allow s3:ListBucket and s3:GetObject, or set AWS_PROFILE to an identity that has them. "
        "A requester-pays bucket needs `requester_pays = true`."
    ),
    "write": (
        "Allow s3:PutObject, s3:GetObject and s3:DeleteObject, and also kms:GenerateDataKey and kms:Decrypt "
        "if the bucket has a KMS key."
    ),
}
_connecting = threading.Lock()


class Refused(StorageError):
    def __init__(self, verb: str, url: str, code: str, error: object) -> None:
        usual = _RIGHTS[verb] if code == DENIED else "Check the network and the AWS settings, then run again."
        cause = " ".join(str(error).split()).rstrip(".")
        super().__init__(f"Cannot {verb} {url}: {cause}. {_REMEDIES.get(code, usual)}")
        self.code = code


@dataclass
class Connection:
    access_key: str | None = field(repr=False)
    secret_key: str | None = field(repr=False)
    timeout: float
    requester_pays: bool
    _clients: dict[int, Any] = field(default_factory=dict)
    """By process, since a forked one must not share its parent's sockets."""

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_clients": {}}

    @contextmanager
    def client(self, verb: str, url: str) -> Iterator[Any]:
        """boto3's client. Its errors become Refused, which says that `url` cannot be read, or written."""
        try:
            from botocore.exceptions import BotoCoreError, ClientError
            from botocore.parsers import ResponseParserError
        except ImportError:
            raise missing_extra("s3", "S3") from None
        try:
            yield self._connect()
        except ClientError as error:
            code = error.response["Error"]["Code"]
            # The answer to a HEAD has no body, and so only a number.
            raise Refused(verb, url, DENIED if code == "403" else code, error) from error
        except BotoCoreError as error:
            raise Refused(verb, url, type(error).__name__, error) from error
        except ResponseParserError as error:
            raise Refused(verb, url, _NOT_S3, "the reply is not that of an S3 server") from error

    def _connect(self) -> Any:
        with _connecting:
            if os.getpid() not in self._clients:
                self._clients[os.getpid()] = self._new_client()
        return self._clients[os.getpid()]

    def _new_client(self) -> Any:
        try:
            import boto3
            from botocore.config import Config
            from botocore.session import get_session
        except ImportError:
            raise missing_extra("s3", "S3") from None
        config = Config(retries={"mode": "standard"}, connect_timeout=self.timeout, read_timeout=self.timeout)
        core = get_session()
        session = boto3.Session(self.access_key, self.secret_key, botocore_session=core)
        core.register_component("data_loader", _loader())
        try:
            client = session.client("s3", config=config)
        except ValueError as error:
            raise SettingsError(
                f"boto3 refuses one of the AWS settings: {str(error).rstrip('.')}. Check the AWS_ variables "
                "and your profile. AWS_ENDPOINT_URL has to start with http:// or https://."
            ) from error
        client.meta.events.register("after-call.s3.ListObjectsV2", _require_listing)
        client.meta.events.register("before-send.s3", _log_request)
        if self.requester_pays:
            client.meta.events.register("before-sign.s3", _agree_to_pay)
        return client


@cache
def _loader() -> Any:
    """It keeps the description of S3's API, which takes a tenth of a second to read for each client."""
    from botocore.loaders import create_loader

    return create_loader(os.environ.get("AWS_DATA_PATH"))


def _log_request(request: Any, **_: object) -> None:
    address, _mark, query = request.url.partition("?")
    logs.outside("S3", request.method, address, *filter(None, query.split("&")))


def _require_listing(parsed: dict[str, Any], **_: object) -> None:
    """botocore reads any well-formed page as an empty listing, which would mean that all files have gone."""
    from botocore.parsers import ResponseParserError

    if parsed.keys().isdisjoint({"Name", "IsTruncated", "KeyCount", "Contents", "CommonPrefixes", "Error"}):
        raise ResponseParserError


def _agree_to_pay(request: Any, **_: object) -> None:
    request.headers["x-amz-request-payer"] = "requester"
