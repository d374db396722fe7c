"""Keep secrets out of the page, which travels further than a terminal's output does.

An error quotes the job's command and what the script wrote to stderr, and either may hold one.
"""

import os
import re
from dataclasses import replace

from floodmark.common.logs import SECRET_NAME, without_secrets, without_values
from floodmark.common.remedies import WRITTEN
from floodmark.settings.address import Address

# PWD and OLDPWD are the shell's folders.
_SECRET_VARIABLE = re.compile(rf"(?!(?:OLD)?PWD$).*(?:{SECRET_NAME}|key$)", re.IGNORECASE)
_SHORTEST_SECRET = 6
_MORE_SECRETS = re.compile(
    rf"""(  https?://[^/?\s]+[/?]                           # A webhook's secret is its path.
          | (?:{SECRET_NAME}|_key\w*)\ =\ ["']              # A traceback quotes lines of source.
          | (?:\ -u|--user)[\ =]["']?[^\s:]+:
          | \bbearer\ (?=\S)
        )   (?:(?<=["'])[^"']+|[^\s'"`]+)""",
    re.IGNORECASE | re.VERBOSE,
)
# All that follows a secret's name is hidden, so a text is cut at each line's end and after each quoted
# command. floodmark's own remedies stay whole, since a path such as key=1/a.log is no secret.
_BORDER = re.compile(rf"(\n|{WRITTEN.pattern}|`(?= (?:failed|was killed|died|found|wrote) ))")
# The advice after a bad line stays too. The line may hold quotes, so it is taken to reach the last one.
_UP_TO_A_BAD_LINE = re.compile(r"""(.*(?:are bad \(.*\)|do not fit), such as b?['"].*)(?=['"][.:] )""")


def for_others(address: Address) -> Address:
    """The address for a page or a hook, whose reader is in another folder and may not know the secrets."""
    return replace(address, far=True, is_secret=lambda value: redacted(value) != value)


def redacted(text: str) -> str:
    values = (value for name, value in os.environ.items() if _SECRET_VARIABLE.match(name))
    pieces = _BORDER.split(without_values(text, (each for each in values if len(each) >= _SHORTEST_SECRET)))
    pieces[::2] = map(_without_secrets, pieces[::2])
    return "".join(pieces)


def _without_secrets(piece: str) -> str:
    end = found.end() if (found := _UP_TO_A_BAD_LINE.match(piece)) else 0
    return "".join(_MORE_SECRETS.sub(r"\1***", without_secrets(part)) for part in (piece[:end], piece[end:]))
