"""What the usual column names say about the columns."""

from __future__ import annotations

import re
from typing import Sequence

from floodmark_streaming.table.objects import letters
from floodmark_streaming.table.schema import ABSENT

SENDER, RECIPIENT, TIME = range(3)

_WORDS = (
    "from src source sender caller calling origin originator author initiator ego von absender",
    "to dst dest destination target tgt recipient recipients receiver callee called alter empfänger",
    "time date datetime timestamp ts day when epoch unixtime unixts created datum zeit fecha",
)
# These say only "the first party" and "the second party".
_WHOLE_NAMES = (
    "a usera user1 node1 id1 person1 partya anumber fromnodeid",
    "b userb user2 node2 id2 person2 partyb bnumber tonodeid",
    "t sentat",
)
_TIME_WORDS = {
    *_WORDS[TIME].split(),
    *["t", "at", "of", "sent", "start", "call", "event", "message", "stamp", "unix", "utc", "ms"],
}
# An object has many keys, so where several could be the parties, the two that go together are.
_PAIRS = (
    "from:to sender:recipient sender:recipients sender:receiver src:dst src:dest source:target "
    "source:destination caller:callee senderid:recipientid senderid:receiverid fromid:toid"
)
_LIKELIEST_TIMES = ("timestamp", "datetime", "date", "day", "time", "ts", "sentat")
_ROLE_OF_WORD = {word: role for role, words in enumerate(_WORDS) for word in words.split()}
_ROLE_OF_NAME = {name: role for role, names in enumerate(_WHOLE_NAMES) for name in names.split()}


def role(name: str) -> int | None:
    """Read `src`, `Sender ID` and `fromUser` alike."""
    if len(name) > 40:
        return None
    words = _words(name)
    joined = "".join(words)
    roles = {_ROLE_OF_WORD[word] for word in (*words, joined) if word in _ROLE_OF_WORD}
    if TIME in roles:
        return TIME
    return roles.pop() if len(roles) == 1 else _ROLE_OF_NAME.get(joined)


def positions(names: Sequence[str]) -> tuple[list[int], list[int], list[int]]:
    """Where the header puts sender, recipient and time; each may be named never or many times."""
    found: tuple[list[int], list[int], list[int]] = ([], [], [])
    for position, name in enumerate(names[:200]):
        meaning = role(name)
        if meaning is not None:
            found[meaning].append(position)
    return found


def keys_in(keys: Sequence[str]) -> tuple[int, int, int, int] | None:
    """Where a JSON object has sender, recipient, time and any separate clock. None if that is not clear."""
    senders, recipients, stamps = positions(keys)
    spelt = list(map(letters, keys))
    pairs = [(sender, recipient) for sender in senders for recipient in recipients]
    if len(pairs) > 1:
        pairs = [(a, b) for a, b in pairs if f"{spelt[a]}:{spelt[b]}" in _PAIRS.split()]
    likeliest = next((name for name in _LIKELIEST_TIMES if name in spelt), None)
    times = [at for at in stamps if spelt[at] == likeliest] or [at for at in stamps if is_time(keys[at])]
    times = times or stamps
    if len(pairs) != 1 or len(times) != 1:
        return None
    clock = spelt.index("time") if likeliest in ("date", "day") and "time" in spelt else ABSENT
    return (*pairs[0], times[0], clock)


def is_header(names: Sequence[str]) -> bool:
    """The fields are plainly column names, unlike `A;B;no date` and unlike a sentence."""
    if len(names) < 3 or any(name[:1].isdigit() for name in names):
        return False
    senders, recipients, times = positions(names)
    if senders and recipients and not {"a", "b"} <= {name.lower() for name in names}:
        return True
    return len(names) <= 4 and any(is_time(names[time]) for time in times)


def is_time(name: str) -> bool:
    """Whether a name with the role of time says nothing else, unlike `wait time` or `no date`."""
    return _TIME_WORDS.issuperset(_words(name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
