"""What the settings say of a job of the user's own commands, whatever output it runs on."""

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec

from floodmark.common.errors import SettingsError
from floodmark.engines import properties as names
from floodmark.engines.base import StreamingJob
from floodmark.jobs.base import fingerprint_of, named
from floodmark.jobs.results import DeclaredResults
from floodmark.jobs.scripts.commands import Shipment
from floodmark.jobs.scripts.map_output import Halves
from floodmark.jobs.scripts.mapper_needs import asks_for_its_file, reads_a_header
from floodmark.jobs.scripts.separators import rejoins_of
from floodmark.jobs.scripts.spec import AGGREGATE, IDENTITY_REDUCER, is_hadoops, read_spec
from floodmark.jobs.scripts.totals import merged_by, partitioning_of
from floodmark.jobs.scripts.upgrade import later_keys
from floodmark.jobs.ways import ScriptWay


class ScriptResults(DeclaredResults):
    rejects_counter = "rejected lines"


class Script:
    def __init__(
        self,
        spec: Mapping[str, object],
        options: Mapping[str, object],
        base: Path,
        hadoop_properties: Mapping[str, str],
    ) -> None:
        checked = read_spec(spec, base)
        self.encoding = codecs.lookup(checked.encoding).name
        aggregates = is_hadoops(checked.reducer, AGGREGATE, base)
        identity = checked.reducer == IDENTITY_REDUCER
        properties = names.current(hadoop_properties) | checked.properties
        properties.pop(names.REDUCES, None)
        lenient = properties.pop(names.EXIT_IS_FAILURE, "").strip().lower() == "false"
        shipment = Shipment(base, checked.files, checked.archives)
        partitioning = partitioning_of(
            checked.partition_by,
            checked.buckets,
            checked.merge is not None,
            checked.columns,
            names.separator(properties, names.KEY_SEPARATOR),
        )
        self.shape = partitioning.shape if partitioning else ""

        def runnable(role: str, command: str | None) -> str | None:
            if command is None or (role == "reducer" and (aggregates or identity)):
                return "cat" if command == IDENTITY_REDUCER else command
            command = shipment.add_command(role, command)
            return f"( {command}\n) || true" if lenient and role != "merge" else command

        mapper, reducer, merge, combiner = (
            runnable(role, getattr(checked, role)) for role in ("mapper", "reducer", "merge", "combiner")
        )
        assert mapper
        ship, variables = shipment.shipped(), _variables(options) | checked.environment
        try:
            pack, self.split = checked.pack, checked.split
            if not pack and reads_a_header(mapper, shipment.files):
                pack, self.split = False, bool(checked.split)
            elif pack is None:
                pack = not asks_for_its_file(mapper, shipment.files)
            definition = [mapper, reducer, merge, variables, checked.reducers, pack, self.encoding]
            later = later_keys(checked, combiner, identity, self.shape)
            self.fingerprint = fingerprint_of([*definition, *later], shipment.files | shipment.archives)
        except OSError as error:
            raise SettingsError(f"job: cannot read {error.filename}: {error.strerror}.") from error
        keys = ("mapper", "combiner", "reducer", "merge", "reducers", "pack", "partition_by", "buckets")
        self.parts = {
            **named("the key", {key: getattr(checked, key) for key in keys} | {"encoding": self.encoding}),
            **named("the option", msgspec.to_builtins(options)),
            **named("the variable", checked.environment),
            **named(
                "the property",
                {key: each for key, each in checked.properties.items() if not names.only_tunes(key, each)},
            ),
            **named("the file", shipment.files | shipment.archives),
        }
        # Python would otherwise read stdin by the locale, which differs between a terminal, cron and YARN.
        environment = {"PYTHONUTF8": "1", **variables}
        for_merge = names.variables(properties) | environment
        self.merged = (
            None
            if merge is None
            else merged_by(merge, ship, for_merge, partitioning, checked.merge_on_cluster)
        )
        # A property such as another record delimiter takes effect only where Hadoop reads the input.
        self.needs_hadoop = any(names.needs_hadoop(*each) for each in properties.items())
        self.spec = checked
        stand_in = {AGGREGATE: Path(__file__).with_name("aggregate.py")} if aggregates else {}
        self.job = StreamingJob(
            mapper,
            reducer,
            ship | stand_in,
            environment,
            checked.reducers,
            self.encoding,
            pack=pack,
            combiner=combiner,
            aggregates=aggregates,
            properties=properties,
        )
        self.rejoins = rejoins_of(self.job, identity=identity)
        self.results = ScriptResults(checked.columns, self.rejoins[-1].fields.keys if self.rejoins else 0)
        self.commands = {
            "mapper": mapper,
            "combiner": combiner,
            "reducer": None if aggregates else reducer,
            "merge": merge,
        }
        is_alone = reducer is None or (identity if checked.per_batch is None else checked.per_batch)
        self.way = (
            ScriptWay.MERGED if merge is not None else ScriptWay.ALONE if is_alone else ScriptWay.REDUCED
        )
        self.halves = Halves(self.job, identity=identity) if self.way is ScriptWay.REDUCED else None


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
