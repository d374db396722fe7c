"""A job made of the user's own mapper, reducer and merge commands."""

import codecs
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec

from floodmark.engines.base import Engine, Outcome, StreamingJob, Work
from floodmark.errors import SettingsError
from floodmark.jobs.base import Growth, Job, files_in, fingerprint_of
from floodmark.jobs.scripts.commands import Shipment
from floodmark.jobs.scripts.totals import ScriptTotals
from floodmark.storage.blocks import BLOCK
from floodmark.validation import check_encoding, validated


class _Spec(msgspec.Struct, frozen=True):
    mapper: str
    reducer: str | None = None
    merge: str | None = None
    files: tuple[str, ...] = ()
    reducers: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 1
    pack: bool | None = None
    split: bool | None = None
    encoding: str = "utf-8"


class ScriptJob(Job):
    totals: ScriptTotals | None

    def __init__(self, spec: Mapping[str, object], options: Mapping[str, object], base: Path) -> None:
        """Relative paths start at `base`."""
        checked = validated(spec, _Spec, "job")
        check_encoding(checked.encoding, "job")
        self.encoding = codecs.lookup(checked.encoding).name
        shipment = Shipment(base, checked.files)
        mapper = shipment.add_command("mapper", checked.mapper)
        reducer = None if checked.reducer is None else shipment.add_command("reducer", checked.reducer)
        merge = None if checked.merge is None else shipment.add_command("merge", checked.merge)
        ship = shipment.files
        variables = _variables(options)
        try:
            pack = not _asks_for_its_file(mapper, ship) if checked.pack is None else checked.pack
            definition = [mapper, reducer, merge, variables, checked.reducers, pack, self.encoding]
            self.fingerprint = fingerprint_of(definition, ship)
        except OSError as error:
            raise SettingsError(f"job: cannot read {error.filename}: {error.strerror}.") from error
        # Python would otherwise read stdin by the locale, which differs between a terminal, cron and YARN.
        environment = {"PYTHONUTF8": "1", **variables}
        adds_up = pack and (merge is not None or reducer is None)
        self.growth = Growth(adds_up, assumed=True) if checked.split is None else Growth(checked.split)
        self.totals = None if merge is None else ScriptTotals(merge, ship, environment)
        self._job = StreamingJob(
            mapper, reducer, ship, environment, checked.reducers, self.encoding, pack=pack
        )

    def run(self, engine: Engine, work: Work) -> Outcome:
        outcome = engine.streaming(self._job, work)
        if self.totals is None:
            return outcome
        return dataclasses.replace(
            outcome, parts=[self.totals.partial(outcome.parts, work.scratch, work.deadline)]
        )


def _variables(options: Mapping[str, object]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for key, value in options.items():
        name = f"FLOODMARK_OPTION_{re.sub('[^A-Za-z0-9]', '_', key).upper()}"
        plain = msgspec.to_builtins(value)
        text = plain if isinstance(plain, str) else msgspec.json.encode(plain, order="sorted").decode()
        if name in variables:
            raise SettingsError(f"options: {key!r} and another option would both be {name}. Rename one.")
        if "\0" in text or len(text) > 30_000:
            raise SettingsError(
                f"options: {key!r} does not fit in an environment variable, which takes up to 30,000 "
                "characters and no NUL. Put it in a file, and name that in `files`."
            )
        variables[name] = text
    return variables


def _asks_for_its_file(mapper: str, ship: Mapping[str, Path]) -> bool:
    """In a mapper that gets several files, `map_input_file` would be wrong for all but the first."""
    if "map_input_file" in mapper:
        return True
    for top in ship.values():
        for file in files_in(top):
            with file.open("rb") as stream:
                if b"map_input_file" in stream.read(BLOCK):
                    return True
    return False
