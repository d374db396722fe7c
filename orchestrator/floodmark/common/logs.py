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
# A name with "pass" or "auth" is a secret's unless it is an ordinary word, so that an unforeseen spelling
# such as passhash stays hidden. Such words go on with a vowel, as passenger does, or are listed here.
_NEXT_WORD = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_PASS = (
    r"(?<!\bby)(?<!\bcom)(?<!\bencom)(?<!\bsur)(?<!\btres)(?<!\bover)(?<!\bunder)"
    rf"pass(?:{_NEXT_WORD}|(?:in|out|env|arg)(?![a-z])|(?![aeiou]|port|thr))"
)
_AUTH = rf"auth(?:{_NEXT_WORD}|ori[sz]ation|enticat(?!ed)|(?!or|entic|\.log))"
SECRET_NAME = (
    r"(?:passw|passphrase|pwd|secret(?!ar)|token(?!i[sz])|credential|delegation|signature|account\.key"
    rf"|{_PASS}|{_AUTH})[\w.-]*"
)
"""A pattern for a secret's name, from the word that gives it away to its end. Match it ignoring case."""
# Most Hadoop properties with "key" inside their name are about sort keys, and are worth seeing.
_SECRET_OR_KEY = rf"(?:{SECRET_NAME}|(?<!\btur)(?<!\bmon)(?<!\bdon)(?<!\bhoc)(?<!\bjoc)(?<!\bwhis)key)"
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
