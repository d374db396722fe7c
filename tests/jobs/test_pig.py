"""The `load` job and users' Pig scripts."""

import itertools
import os
import shutil
import subprocess
import sys

import happybase
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark import Pipeline
from floodmark.common.errors import SettingsError
from floodmark.engines.base import Source, Work
from floodmark.engines.hadoop import HadoopEngine
from floodmark.engines.local import LocalEngine
from floodmark.jobs.load import LoadJob
from floodmark.jobs.load.rows import PigRows
from floodmark.jobs.load.schema import read_schema
from floodmark.jobs.pig import PigScriptJob
from floodmark.log.records import Summary
from floodmark.storage.local import LocalStorage
from floodmark_streaming.lines import normalise
from floodmark_streaming.table.schema import BAD, ROW, Layout
from tests.support.cluster import BIN, THRIFT_PORT, WEBHDFS

PIG = str(BIN / "pig")
CLEAN = "1;Ann\n2;Zoë O'Neil\n"
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff1;Ann\r\n2;Zoë O'Neil",
    "header": "ID;Name\n" + CLEAN,
    "other header": "user id;full name\n" + CLEAN,
    "title": "People, exported 2024;;\n\nid;name;\n1;Ann;\n;;\n2;Zoë O'Neil;\n\n",
    "commas": "id,name\n1,Ann\n2,Zoë O'Neil\n",
    "tabs": "1\tAnn\n2\tZoë O'Neil\n",
    "quotes": '"1";"Ann"\n 2 ; "Zoë O\'Neil" \n',
    "joined": "id;name\n1;Ann\nid;name\n2;Zoë O'Neil\n",
    "other order": "name,id\nAnn,1\nZoë O'Neil,2\n",
    "more columns": "id;town;name\n1;Oslo;Ann\nid;name\n2;Zoë O'Neil\n",
    "quoted whole": '"id,name"\n"1,Ann"\n"2,Zoë O\'Neil"\n',
    "ids with a point": "1.0;Ann\n2.00;Zoë O'Neil\n",
}


def examine(job, stored):
    return job.examine(b"".join(normalise([stored])), True)


@pytest.fixture
def run(tmp_path):
    """Gives the lines of the result by subfolder, and the counters."""
    numbers = itertools.count()

    def run(job, files, engine=None, output=None):
        folder = tmp_path / str(next(numbers))
        (folder / "scratch").mkdir(parents=True)
        storage, sources = LocalStorage(folder / "in"), []
        for name, text in files.items():
            stored = text.encode(errors="surrogateescape")
            storage.write(name, [stored])
            verdict = examine(job, stored)
            assert not verdict.fault
            layout = "" if verdict.changes_layout else verdict.layout
            sources.append(Source(name, len(stored), len(stored), layout))
        work = Work(storage, sources, output or LocalStorage(folder / "out"), folder.name, folder / "scratch")
        outcome = job.run(engine or LocalEngine(pig=PIG), work)
        lines = {}
        for part in outcome.parts:
            with part.storage.open(part.path) as stream:
                lines.setdefault(part.subfolder, []).extend(stream.read(1 << 20).decode().splitlines())
        return lines, outcome.counters

    return run


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_saved_in_a_usual_way_has_the_clean_rows(text, tmp_path):
    verdict = examine(LoadJob({}, tmp_path), text.encode())
    reader = PigRows(
        read_schema("id:long, name:chararray"), Layout.loads(verdict.layout).delimiter, ";", keyed=False
    )

    reading = list(reader.read(normalise([text.encode()])))

    assert "".join(stretch.text for stretch in reading if stretch.kind == ROW) == CLEAN
    assert BAD not in {stretch.kind for stretch in reading}


@pytest.mark.parametrize(
    ("options", "stored", "option"),
    [
        ({}, b"1:Ann\n2:Bob\n", "delimiter"),
        ({"delimiter": ";"}, b"1,Ann\n2,Bob\n", "delimiter"),
        ({}, b"1;Ann;Oslo\n", "schema"),
        ({}, b"x;Ann\n", "schema"),
        ({}, "1;Zoë\n".encode("cp1252"), "encoding"),
        ({}, CLEAN.encode("utf-16"), "encoding"),
    ],
)
def test_a_file_of_another_shape_names_the_option(options, stored, option, tmp_path):
    assert f"`{option}`" in examine(LoadJob(options, tmp_path), stored).fault


@pytest.mark.parametrize("first", ["NaN;Cy", "n/a;Cy", "about 3;Cy", "void;Cy", "key;label"])
def test_a_first_line_that_may_be_a_row_is_rejected_and_not_dropped_as_a_header(first, tmp_path):
    stored = f"{first}\n1;Ann\n".encode()
    reader = PigRows(read_schema("id:long, name:chararray"), ";", ";", keyed=False)

    assert not examine(LoadJob({}, tmp_path), stored).fault
    assert [stretch.kind for stretch in reader.read([stored])] == [BAD, ROW]


def test_a_file_with_no_fitting_row_is_explained_by_its_own_delimiter(tmp_path):
    job = LoadJob({"schema": "id:long, day:datetime"}, tmp_path)
    assert "day is not of type datetime" in examine(job, b"1,25/03/2024\n2,26/03/2024\n").fault


@pytest.mark.parametrize("stored", [b"", b"\n;\n", b"id;name\n", b"People\nid,name\n"])
def test_a_file_with_no_rows_is_blank(stored, tmp_path):
    verdict = examine(LoadJob({}, tmp_path), stored)
    assert (verdict.blank, verdict.fault) == (True, "")


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.sampled_from(["id:int, name", "a:double, b:boolean", "a, b"]),
    st.lists(st.sampled_from([*'1-.;" \t\xa0\ufeff\0abé\udcff', "true", "9" * 9]), max_size=7).map("".join),
)
@pytest.mark.slow
def test_the_quick_way_through_a_line_agrees_with_the_careful_one(schema, line):
    reader = PigRows(read_schema(schema), ";", ";", keyed=True)
    stored = f"{line}\n".encode(errors="surrogateescape")
    assert list(reader.read([stored])) == list(reader.read([stored], fast=False))


@pytest.mark.parametrize(
    "options",
    [
        {"schema": "id:int); sh touch x; --"},
        {"schema": "id:integer"},
        {"schema": "id, id"},
        {"delimiter": "'); --"},
        {"encoding": "utf-9"},
        {"encoding": "undefined"},
        {"encoding": "utf\0"},
        {"hbase_table": "a' USING x"},
        {"hbase_table": "people", "schema": "id"},
        {"delimeter": ","},
    ],
)
def test_a_wrong_option_is_named(options, tmp_path):
    with pytest.raises(SettingsError, match=next(iter(options))):
        LoadJob(options, tmp_path)


@pytest.mark.cluster
def test_load_gives_the_clean_rows_and_keeps_those_that_do_not_fit(run, tmp_path):
    misfits = '3;Cy\nx;Di\n1.5;Ed\n4;Flo;Oslo\n5;"a;b"\n6;\udce9\n7;\n8;G\n9;H\n10;I\n'

    lines, counters = run(LoadJob({}, tmp_path), {**SAVED, "mis\tfits": misfits})

    assert lines[""] == [*CLEAN.splitlines() * len(SAVED), "3;Cy", "7;", "8;G", "9;H", "10;I"]
    assert [line.split("\t") for line in lines["rejected"]] == [
        ["mis\\tfits", "id is not of type long", "x;Di"],
        ["mis\\tfits", "id is not of type long", "1.5;Ed"],
        ["mis\\tfits", "it has 3 fields, not 2", "4;Flo;Oslo"],
        ["mis\\tfits", "name holds ';', which PigStorage cannot quote", '5;"a;b"'],
        ["mis\\tfits", "it is not UTF-8", "6;\\udce9"],
    ]
    assert counters == {"lines": {"loaded": 31, "passed over as headings": 11, "rejected": 5}}


@pytest.mark.cluster
def test_pig_keeps_every_value_that_the_schema_accepts(run, tmp_path):
    schema = "order:int, b:long, c:biginteger, d:float, e:double, f:bigdecimal, g:boolean, h:datetime, i"
    row = "+07\t-9223372036854775808\t+99999999999999999999\t.5\t1e3\t1.10\tTRUE\t2024-02-29T10:00Z\ta;b\n"

    lines, _ = run(LoadJob({"delimiter": "tab", "schema": schema}, tmp_path), {"f": row})

    numbers = "7\t-9223372036854775808\t99999999999999999999\t0.5\t1000.0\t1.10"
    assert lines == {"": [f"{numbers}\ttrue\t2024-02-29T10:00:00.000Z\ta;b"]}


@pytest.mark.cluster
def test_rows_reach_hbase_by_id_once_the_table_exists(run, hbase_table, hdfs, tmp_path):
    def connect():
        # The gateway drops a connection that idles for as long as a job can take.
        return happybase.Connection("localhost", THRIFT_PORT, timeout=60_000)

    table = hbase_table
    job = LoadJob({"hbase_table": table}, tmp_path)
    engine = HadoopEngine(hadoop=str(BIN / "hadoop"), pig=PIG)
    with pytest.raises(SettingsError, match=f"create '{table}', 'cf'"):
        run(job, {"f": CLEAN}, engine, hdfs)
    connect().create_table(table, {"cf": {}})

    on_yarn, _ = run(job, {"f": CLEAN}, engine, hdfs)
    repeated, _ = run(job, {"f": CLEAN})

    assert on_yarn == repeated == {"": CLEAN.splitlines()}
    assert dict(connect().table(table).scan()) == {
        b"1": {b"cf:name": b"Ann"},
        b"2": {b"cf:name": "Zoë O'Neil".encode()},
    }


def test_a_scripts_fingerprint_follows_its_text_files_and_options(tmp_path):
    def fingerprint(script, shipped, options):
        (tmp_path / "mine.pig").write_text(script)
        (tmp_path / "udf.py").write_text(shipped)
        return PigScriptJob({"pig": "mine.pig", "files": ["udf.py"]}, options, tmp_path).fingerprint

    same = fingerprint("a", "b", {"n": 1})
    assert same == fingerprint("a", "b", {"n": "1"})
    assert same not in {
        fingerprint("A", "b", {"n": 1}),
        fingerprint("a", "B", {"n": 1}),
        fingerprint("a", "b", {}),
    }


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ({"pig": "gone.pig"}, {}, "no Pig script"),
        ({"pig": "mine.pig", "files": ["gone"]}, {}, "Correct `files`"),
        ({"pig": "mine.pig"}, {"n": [1]}, "`n` becomes a Pig parameter"),
    ],
)
def test_a_wrong_script_job_says_what_to_correct(spec, options, message, tmp_path):
    (tmp_path / "mine.pig").write_text("")
    with pytest.raises(SettingsError, match=message):
        PigScriptJob(spec, options, tmp_path)


@pytest.mark.cluster
def test_a_scripts_options_are_its_parameters(run, tmp_path):
    script = (
        "\ufeffa = LOAD '$input' USING PigStorage(';');\r\n"
        "b = FILTER a BY $1 == '$who';\r\n"
        "STORE b INTO '$output';"
    )
    (tmp_path / "mine.pig").write_text(script)

    lines, _ = run(PigScriptJob({"pig": "mine.pig"}, {"who": "Zoë O'Neil"}, tmp_path), {"f": CLEAN})

    assert lines == {"": ["2\tZoë O'Neil"]}


@pytest.mark.parametrize(
    ("statement", "sees_all"),
    [
        ("b = GROUP a BY $0;", True),
        ("b = foreach (group a all) generate COUNT(a);", True),
        ("b =\n  Distinct a;", True),
        ("b = LIMIT (FILTER a BY $0 > 1) 10;", True),
        ("b = JOIN a BY $0, other BY $0;", True),
        ("b = summed(a);", True),
        ("=> GROUP @ ALL;", True),
        ("b = NATIVE 'count.jar' STORE a INTO 'in' LOAD 'out';", True),
        ("b = FILTER a BY $0 == '= GROUP a'; -- c = ORDER b BY $0;", False),
        ("/* b = GROUP a ALL;\n */ grouped = FOREACH a GENERATE $0 AS order_id, $1 AS ranking;", False),
    ],
)
def test_a_script_whose_rows_depend_on_each_other_runs_over_all_batches(statement, sees_all, tmp_path):
    (tmp_path / "s.pig").write_text(f"a = LOAD '$input';\n{statement}")
    (tmp_path / "m.macro").write_text("DEFINE summed(x) RETURNS y { $y = GROUP $x ALL; };")
    spec = {"pig": "s.pig", "files": ["m.macro"] if "summed" in statement else []}

    assert (PigScriptJob(spec, {}, tmp_path).totals is not None) is sees_all
    assert PigScriptJob(spec | {"per_batch": True}, {}, tmp_path).totals is None
    assert PigScriptJob(spec, {}, tmp_path).for_output(Summary(groups=1)).totals is None


@pytest.mark.parametrize("is_shipped", [True, False])
def test_an_imported_macro_that_groups_is_found_whatever_its_name(is_shipped, tmp_path):
    (macros := tmp_path / "macros.txt").write_text("DEFINE summed(x) RETURNS y { $y = GROUP $x ALL; };")
    (tmp_path / "s.pig").write_text(f"IMPORT '{macros.name if is_shipped else macros}'; b = summed(a);")

    assert PigScriptJob({"pig": "s.pig", "files": [macros.name] * is_shipped}, {}, tmp_path).totals


def test_a_script_that_groups_and_tells_its_files_apart_must_ask_for_each_batchs_result(landing):
    (landing.folder / "s.pig").write_text(
        "a = LOAD '$input' USING PigStorage(',', '-tagFile'); b = GROUP a ALL;"
    )
    landing.put("a", "1\n")
    with pytest.raises(SettingsError, match="per_batch = true"):
        landing.run(job={"pig": "s.pig"})


GROUPS = """
rows = LOAD '$input' USING TextLoader() AS (line:chararray);
lines = FOREACH (GROUP rows BY line) GENERATE CONCAT('<', group, '>'), COUNT_STAR(rows);
STORE lines INTO '$output/lines';
"""


@pytest.mark.cluster
@pytest.mark.parametrize("where", ["local", "hadoop", "nodes"])
def test_a_script_that_groups_gives_what_it_would_over_all_the_files(where, landing, hdfs_folder):
    (landing.folder / "s.pig").write_text(GROUPS)
    output = str(landing.output) if where == "local" else f"hdfs://{hdfs_folder}/out"
    cluster = {"engine": "hadoop", "hadoop": str(BIN / "hadoop"), "webhdfs": WEBHDFS}
    settings = {"local": {}, "hadoop": cluster, "nodes": cluster | {"max_copy": 1}}[where]
    pipeline = Pipeline(
        {"pig": "s.pig"},
        landing.input,
        output,
        base=landing.folder,
        pig=PIG,
        options={"encoding": "cp1252"},
        ledger="ledger.db",
        **settings,
    )
    landing.put("a", "zoë\nkey\t\n\nkey\n".encode("cp1252"))
    pipeline.run()
    landing.remove("a")
    landing.put("b", "zoë\r\nkey\t".encode("cp1252"))
    pipeline.run()

    lines = b"".join(pipeline.read_result("lines/part-00000")).decode().splitlines()
    assert sorted(lines) == ["<>\t1", "<key\t>\t2", "<key>\t1", "<zoë>\t2"]


def test_a_row_at_the_end_of_a_block_stays_whole_on_the_systems_python_too():
    """Debian 12 has Python 3.11.2, where a possessive repeat of a group can end in the middle of one."""
    program = """
from floodmark.jobs.load.rows import PigRows
from floodmark.jobs.load.schema import read_schema
text = "".join(f"ann;{number};some words\\n" for number in range(20_000))
reading = list(PigRows(read_schema("a, b:int, c"), ";", ";", keyed=False).read([text.encode()]))
assert "".join(each.text for each in reading if each.kind == "row" and each.text.endswith("\\n")) == text
"""
    system = shutil.which("python{}.{}".format(*sys.version_info), path=os.defpath)
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([system or sys.executable, "-c", program], env=environment).returncode == 0
