"""Pig in its local mode and on YARN. Both need the cluster's jars, so both carry its mark."""

import gzip

import pytest

from floodmark.common.errors import EngineError, JobFailed, SettingsError
from floodmark.engines.base import PigJob
from floodmark.engines.hadoop import text_input
from floodmark.engines.local import LocalEngine
from floodmark.engines.pig import Pig
from floodmark.engines.pig.parameters import require_harmless
from tests.support.cluster import BIN

LOAD = "rows = LOAD '$input' USING PigStorage(';') AS (id:int, name:chararray);\n"


@pytest.fixture
def here(local):
    local.engine = LocalEngine(pig=str(BIN / "pig"))
    return local


@pytest.fixture(params=["here", "hadoop"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def job(tmp_path):
    def make(text, **changes):
        (tmp_path / "mine.pig").write_text(text)
        return PigJob(tmp_path / "mine.pig", **changes)

    return make


def stored(bench, outcome):
    found = {}
    for part, content in zip(outcome.parts, bench.parts(outcome), strict=True):
        found[part.subfolder] = sorted(found.get(part.subfolder, []) + content.decode().splitlines())
    return found


def test_a_missing_pig_says_how_to_get_it(local, job, tmp_path):
    pig = Pig(str(tmp_path / "pig"))

    with pytest.raises(EngineError, match="Install Java and Pig"):
        pig.run_local(job(LOAD), local.work({"f": b"1;a\n"}))
    assert [finding.ok for finding in pig.check()] == [False]


@pytest.mark.parametrize(
    "script",
    [
        "b = LIMIT a $n;",
        "b = LIMIT a ${n}; -- it's",
        "-- it's\nb = LIMIT a $n; c = FILTER b BY x == 'y';",
        "b = STREAM a THROUGH `grep '$n'`;",
        "%declare m '$n'",
        "a = LOAD 'x'; sh echo '$n'",
    ],
)
def test_a_value_that_would_be_code_is_refused(script):
    require_harmless({"n": "-1.5"}, [script])
    with pytest.raises(SettingsError, match=r"\$n outside a quoted string"):
        require_harmless({"n": "1; sh touch x"}, [script])


@pytest.mark.parametrize("name", ["input", "output", "two words", "a='b'\nc"])
def test_a_name_that_cannot_be_a_parameter_is_refused(name):
    with pytest.raises(SettingsError, match="option"):
        require_harmless({name: "x"}, [])


@pytest.mark.cluster
def test_files_and_values_stay_data_and_each_store_comes_back(either, job, monkeypatch, tmp_path):
    monkeypatch.setattr(text_input, "LARGE", 15)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "low.macro").write_text("DEFINE low(a) RETURNS b { $b = FILTER $a BY id < 10; };")
    value = "it's \\'; `id` $input \"é\" 😀 \\u0027 -- \\"
    script = f"""IMPORT 'low.macro';
        {LOAD}
        few = low(rows);
        STORE few INTO '$output/low' USING PigStorage(';');
        last = FILTER rows BY id == $top;
        noted = FOREACH last GENERATE '$note', SIZE('$lines');
        STORE noted INTO '$output/deep/note';"""
    files = {
        "direct": b"\xef\xbb\xbf1;a\r\n2;b\r3;unended",
        "'); sh touch x; --": b"\xef\xbb\xbf4;d",
        "a,{b}[1]*$x.gz": gzip.compress("5;é\r\n".encode()),
        "empty": b"",
    }
    parameters = {"note": value, "top": "5", "lines": "a\nb\tc"}

    outcome = either.engine.pig(
        job(script, parameters=parameters, ship={"low.macro": tmp_path / "low.macro"}), either.work(files)
    )

    assert stored(either, outcome) == {
        "low": ["1;a", "2;b", "3;unended", "4;d", "5;é"],
        "deep/note": [f"{value}\t5"],
    }
    assert not list(tmp_path.rglob("pig_*.log"))


@pytest.mark.cluster
def test_thousands_of_recoded_files_keep_their_names_for_a_script_that_asks(here, job):
    files = {f"day {number}.txt": "é\r\n".encode("utf-16") for number in range(2000)}
    script = "rows = LOAD '$input' USING PigStorage(';', '-tagFile'); STORE rows INTO '$output';"

    outcome = here.engine.pig(job(script, encoding="utf-16"), here.work(files))

    assert stored(here, outcome) == {"": sorted(f"day_{number}.txt\té" for number in range(2000))}


@pytest.mark.cluster
def test_a_script_that_partly_fails_gives_pigs_error(either, job):
    script = f"""{LOAD}
        STORE rows INTO '$output/fine';
        exec;
        ASSERT rows BY id > 1, 'ids start at two';
        STORE rows INTO '$output/checked';"""

    with pytest.raises(JobFailed, match="ids start at two"):
        either.engine.pig(job(script), either.work({"f": b"1;a\n"}))


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("script", "message"),
    [
        (LOAD, "mine.pig stored nothing"),
        (LOAD + "STORE nope INTO '$output';", "file mine.pig, line 2.*Undefined alias: nope"),
        (LOAD + "STORE rows INTO '$output/$where';", "Undefined parameter : where"),
    ],
)
def test_a_script_that_is_wrong_says_where(here, job, script, message):
    with pytest.raises(JobFailed, match=f"(?s){message}"):
        here.engine.pig(job(script), here.work({"f": b"1;a\n"}))
