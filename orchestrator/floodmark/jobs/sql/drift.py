"""Notice a file that lacks a column in use and brings an unknown one, which may be its new name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from msgspec.structs import replace

from floodmark.jobs.sql.columns import Learning
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.state import Column

_SHOWN = 40


@dataclass(frozen=True)
class Drift:
    found: Found
    learning: Learning
    recorded: Sequence[Column]
    renamed: Collection[str]

    def check(self, columns: Sequence[Column]) -> tuple[Column, ...]:
        """Holds such files, and returns the columns with `always` as it now is."""
        # A column that no counted file has had cannot have been renamed.
        unseen = {each.step for each in self.recorded if each.awaited}
        unseen.update(path[0] for path in self.learning.arrivals if len(path) == 1)
        wanted = (each for each in columns if self.learning.wants((each.step,)))
        used = [each for each in wanted if not (each.of_path or each.step in unseen)]
        self._note_strangers([each.step for each in used if each.step not in self.found.folders])
        always = {each.name: self._is_always_there(each) for each in used}
        return tuple(replace(each, always=always.get(each.name, False)) for each in columns)

    def _known(self, key: str) -> set[str]:
        """Until a batch has recorded the columns, those are known that come with this one."""
        learning, known = self.learning, {*map(str.lower, self.renamed), *self.found.folders}
        # A new name often comes beside the old one for a while, before it takes that one's place. So
        # a late column that is not in use is known only if it came before this one.
        known.update(each.step for each in self.recorded if not each.late or learning.wants((each.step,)))
        known.update(takewhile(key.__ne__, (each.step for each in self.recorded)))
        if learning.open:
            known.update(each for each in self.found.fields if learning.wants((each,)))
            known.update(*{names for each in self.found.names.values() for names in each if key in names})
        return known

    def _note_strangers(self, used: list[str]) -> None:
        """A header that has nothing in common with the others is plainly not that of this job's input."""
        found, known = self.found, set[str]()
        headers = {slot: each for slot, each in found.names.items() if slot not in found.json_slots}
        if used and any({*used}.isdisjoint(names) for each in headers.values() for names in each):
            known = known.union(*map(self._known, used))
        for slot, names in ((slot, names) for slot, each in headers.items() for names in each if known):
            if known.isdisjoint(names):
                own = ", ".join(names)[: 5 * _SHOWN]
                self.learning.faults[slot] = (
                    f"it has none of the columns {', '.join(used[:_SHOWN])}, but {own!r}. Check its header, "
                    "give its columns their usual names with `rename`, or name it in `exclude`"
                )

    def _is_always_there(self, column: Column) -> bool:
        """Events of many kinds may share a JSON file, so there a key is missed only if every row had it."""
        found, key, learning = self.found, column.step, self.learning
        slots, known = sorted(found.names), None
        first = next((found.names[slot][0] for slot in slots if slot in found.json_slots), ())
        always = key in first if learning.open else column.always
        for slot in slots:
            lacking = [names for names in found.names[slot] if key not in names]
            is_json = slot in found.json_slots
            if not lacking or key in found.folders or (is_json and not always):
                continue
            known = known or self._known(key)
            unknown = next((each for names in lacking for each in names if each not in known), "")
            is_mixed = len(lacking) < len(found.names[slot]) or slot in found.usual_slots
            if unknown and not (is_json and learning.open and is_mixed):
                learning.mismatches.setdefault(slot, _renamed(column.name, found.spelling(unknown)))
            elif is_json:
                always = False
        return always


def _renamed(old: str, new: str) -> str:
    return (
        f"it lacks the column {old}, and has the unknown column {new}. If that is its new name, set "
        f'`rename = {{ "{new}" = "{old}" }}` in `job`. If it is another column, set '
        f'`rename = {{ "{new}" = "{new}" }}`, and {old} is then NULL.'
    )
