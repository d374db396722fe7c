"""Logs, which DuckDB cuts into fields with a regular expression."""

import re
from collections.abc import Sequence

from floodmark.jobs.sql.connection import text, texts
from floodmark.jobs.sql.input import log_formats, patterns
from floodmark.jobs.sql.input.bad_lines import NO_MATCH, NOT_A_LOG_LINE
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.lines import LINE, ShareFiles
from floodmark.jobs.sql.input.log_formats import CLIENTS, EPOCH, LOCAL_TIME, MADE_OF, REQUEST, LogFormat
from floodmark.jobs.sql.input.raw import Text
from floodmark.jobs.sql.input.relations import Fields

_QUICK_GROUPS = 4
"""With more groups that capture, DuckDB's expressions take their slow way."""
_USUAL_REQUEST = r"^(?P<method>[A-Za-z]+) (?P<path>[^ ]+) (?P<protocol>HTTP/[^ ]*)$"
_REQUEST = r"^(?P<method>[A-Za-z]+) (?P<path>.+?)(?: (?P<protocol>HTTP/[^ ]*))?$"
_USUAL_CLIENTS = r"^(?P<client>[\w.:-]+) - (?P<user>[^ ]+) $"
_SYSLOG = r"(?:<\d+>)?(?:[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT\S+) \S+ \S+: "
_CLIENTS = (
    rf"^(?:{_SYSLOG})?(?:(?P<vhost>[\w.:*\[\]-]+) )??(?P<client>[\w.:%-]+)(?:, ?[\w.:%-]+)* "
    r"(?:- (?P<user>[^-].*|-)|[A-Za-z_]\w* (?P<ident_user>\S+)) $"
)


class LogLines(Fields):
    def __init__(self, files: ShareFiles, form: LogFormat, slots: Sequence[int]) -> None:
        super().__init__(files)
        self._form, self.slots = form, list(slots)
        self.names = form.names
        self.reason = NOT_A_LOG_LINE if form.of_a_server else NO_MATCH
        for slot in slots:
            if not self.lines.link(slot):
                self.lines.add(slot, files.blocks(slot))

    def split(self, layers: Layers, wanted: Sequence[str]) -> tuple[str, dict[str, Text]]:
        form = self._form
        groups = re.compile(form.pattern).groupindex
        needed = [each for each in groups if not {*MADE_OF.get(each, [each])}.isdisjoint(wanted)]
        if form is log_formats.COMBINED:
            sound, found = self._combined(layers, needed)
        else:
            sound, found = self._matched(layers, LINE, form.pattern, needed)
            sound = f"({sound} AND regexp_matches({LINE}, '\\S'))" if re.search(form.pattern, " ") else sound
        if REQUEST in found:
            found |= self._request(layers, found[REQUEST])
        if CLIENTS in found:
            is_known, clients = self._clients(layers, found[CLIENTS])
            sound, found = f"{sound} AND {is_known}", found | clients
        nothing = "'', '-'" if form.of_a_server else "''"
        blank = f"CASE WHEN {{0}} IN ({nothing}) THEN NULL ELSE {{0}} END"
        values = {key: Text(layers.let(blank.format(found[key]))) for key in wanted if key in found}
        return sound, values | self._time(layers, found)

    def _matched(
        self, layers: Layers, value: str, pattern: str, groups: Sequence[str]
    ) -> tuple[str, dict[str, str]]:
        """SQL for whether the value matches, and for each of the groups, which is empty if it does not."""
        is_ascii, found = self.lines.is_ascii or self._form.of_a_server, dict[str, str]()
        for first in range(
            0, len(groups), _QUICK_GROUPS if pattern is not self._form.pattern else len(groups) or 1
        ):
            some = groups[first : first + _QUICK_GROUPS] if pattern is not self._form.pattern else groups
            expression, names = patterns.translated(pattern, some, is_ascii=is_ascii)
            places = [f"group_{place}" for place in range(len(names))]
            step = layers.let(f"regexp_extract({value}, {text(expression)}, {texts(places)})")
            found |= {key: f"{step}.{place}" for key, place in zip(names, places, strict=True)}
        matches = f"regexp_matches({value}, {text(patterns.translated(pattern, (), is_ascii=is_ascii)[0])})"
        some_text = " OR ".join(f"{each} <> ''" for each in found.values()) or "false"
        return layers.let(f"CASE WHEN {some_text} THEN true ELSE coalesce({matches}, false) END"), found

    def _either(
        self,
        layers: Layers,
        value: str,
        usual: tuple[str, dict[str, str]],
        pattern: str,
        groups: Sequence[str],
    ) -> tuple[str, dict[str, str]]:
        """Like `_matched`, but only the values that a quicker pattern has not matched are tried."""
        is_usual, quick = usual
        rest = layers.let(f"CASE WHEN NOT {is_usual} THEN {value} END")
        matches, slow = self._matched(layers, rest, pattern, groups)
        found = {
            key: layers.let(f"CASE WHEN {is_usual} THEN {quick.get(key, 'NULL')} ELSE {slow[key]} END")
            for key in groups
        }
        return f"({is_usual} OR {matches})", found

    def _combined(self, layers: Layers, groups: Sequence[str]) -> tuple[str, dict[str, str]]:
        """Unless the referrer or the agent is wanted, it is enough that their last quote is there."""
        pattern = self._form.pattern
        if {"referrer", "agent"}.isdisjoint(groups):
            starts, found = self._matched(layers, LINE, f'{log_formats.COMBINED_START}(?:$| ")', groups)
            whole = text(patterns.translated(pattern, (), is_ascii=True)[0])
            is_closed = f"""ends_with({LINE}, '"') AND NOT ends_with({LINE}, ' "')"""
            starts = layers.let(
                f"CASE WHEN {is_closed} OR NOT {starts} THEN {starts} "
                f"ELSE regexp_matches({LINE}, {whole}) END"
            )
        else:
            usual = f"{log_formats.COMBINED_START}(?:$|{log_formats.COMBINED_END}(?: |$))"
            starts, found = self._matched(layers, LINE, usual, groups)
        return self._either(layers, LINE, (starts, found), pattern, groups)

    def _request(self, layers: Layers, request: str) -> dict[str, str]:
        """Scanners send what is no request at all. The server still answered, so all of it is the path."""
        parts = MADE_OF[REQUEST]
        usual = self._matched(layers, request, _USUAL_REQUEST, parts)
        matches, found = self._either(layers, request, usual, _REQUEST, parts)
        return found | {"path": f"CASE WHEN {matches} THEN {found['path']} ELSE {request} END"}

    def _clients(self, layers: Layers, start: str) -> tuple[str, dict[str, str]]:
        """Of a list of forwarded addresses, the first is the client."""
        usual = self._matched(layers, start, _USUAL_CLIENTS, ["client", "user"])
        matches, found = self._either(layers, start, usual, _CLIENTS, [*MADE_OF[CLIENTS], "ident_user"])
        return matches, found | {"user": f"concat({found['user']}, {found['ident_user']})"}

    @staticmethod
    def _time(layers: Layers, found: dict[str, str]) -> dict[str, Text]:
        if LOCAL_TIME in found:
            value = found[LOCAL_TIME]
            instant = layers.let(f"try_strptime({value}, '%d/%b/%Y:%H:%M:%S %z')")
            day = f"strftime(try_strptime(left({value}, 11), '%d/%b/%Y'), '%Y-%m-%d')"
            return {
                "time": Text(f"coalesce({day} || ' ' || {value}[13:20] || {value}[22:], {value})", instant)
            }
        if EPOCH in found:
            instant = layers.let(f"try(to_timestamp(try_cast({found[EPOCH]} AS DOUBLE)))")
            return {"time": Text(found[EPOCH], instant)}
        return {}
