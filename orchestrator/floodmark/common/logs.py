"""What floodmark tells the logger `floodmark`: stages at INFO, and outside commands and requests at DEBUG.

Secrets are removed here and not by a handler, so they stay out of a calling program's log too.
"""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("floodmark")

# A password may hold an unescaped / or @, so it is taken to reach the last @.
URL_USER = re.compile(r"(?<=://)(?:[^/:]*:.*|[^/]*)@", re.DOTALL)
# "pass" and "auth" count only where a word ends, as in DB_PASS or authHeader, and not in passenger or author.
_WORD_END = r"(?:(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"
SECRET_NAME = (
    r"(?:passw|passphrase|pwd|secret(?!ar)|token(?!i[sz])|credential|delegation|signature|account\.key"
    rf"|(?<!\bby)(?<!\bcom)pass(?:code|file|in|out|key)?{_WORD_END}"
    rf"|auth(?:ori[sz]ation|entication|code|key)?{_WORD_END})[\w.-]*"
)
"""A pattern for a secret's name, from the word that gives it away to its end. Match it ignoring case."""
# Most Hadoop properties with "key" inside their name are about sort keys, and are worth seeing.
_SECRET_OR_KEY = rf"(?:{SECRET_NAME}|key)"
_SECRET_FLAG = re.compile(rf"(?<!\S)-[\w.-]*?{_SECRET_OR_KEY}(?=\s|$)", re.IGNORECASE)
_SECRET_VALUE = re.compile(
    rf"""({_SECRET_OR_KEY}(?:=|\\?["']?:\s|\\?":)|{_SECRET_FLAG.pattern}\s).*""", re.IGNORECASE | re.DOTALL
)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Log that a stage of the work begins, and then how long it took."""
    logger.info("%s: started", name)
    began, outcome = time.monotonic(), "failed after"
    try:
        yield
        outcome = "done in"
    finally:
        logger.info("%s: %s %.3f s", name, outcome, time.monotonic() - began)


def outside(system: str, *words: object) -> None:
    """Log a request or a command. Call it before sending, so that the last line names the one that hangs."""
    if logger.isEnabledFor(logging.DEBUG):
        texts = list(map(str, words))
        shown = (
            "***" if _SECRET_FLAG.fullmatch(before) else without_secrets(text)
            for before, text in zip(["", *texts], texts, strict=False)
        )
        logger.debug("%s: %s", system, " ".join(shown))


def without_secrets(text: str) -> str:
    """Hide a URL's user and password, and all that follows a name such as `password=` or `--token`."""
    return _SECRET_VALUE.sub(r"\1***", URL_USER.sub("***@", text))


def without_values(text: str, secrets: Iterable[str | None]) -> str:
    """Hide secrets that are known. The longest goes first, since it may contain another."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
