"""The SQL jobs, the chain and the hook that store_sql.py stored carry on in every later version."""

import json

import pytest

from floodmark import load
from floodmark.log.records import FORMAT
from tests.support.samples import unpack
from tests.support.sql import rows_in


@pytest.mark.slow
@pytest.mark.parametrize("version", range(2, FORMAT + 1))
def test_they_withdraw_add_and_widen(tmp_path, version):
    unpack("sql", version, tmp_path)
    (tmp_path / "heard").unlink()
    for name in ("one", "two", "three"):
        (tmp_path / f"in/{name}.csv").unlink()
    (tmp_path / "in/new.csv").write_text("k,n\na,2.0\n")

    for name, pipeline in load(tmp_path / "floodmark.toml").items():
        assert pipeline.run().held == (name != "chained")
        if name != "chained":
            pipeline.forget("two.csv")
        assert pipeline.verify(deep=True).ok

    assert rows_in(tmp_path / "rows/results") == [("a", 1.0), ("a", 2.0), ("a", 3.0)]
    assert rows_in(tmp_path / "groups/results") == [("a", 6.0, 2.0, pytest.approx((2 / 3) ** 0.5), 3, "a")]
    assert rows_in(tmp_path / "recompute/results") == [("a", 2.0)]
    assert rows_in(tmp_path / "chained/results") == [(6.0,)]
    heard = [json.loads(line)["batches"] for line in (tmp_path / "heard").read_text().splitlines()]
    # The upgrade takes a batch number.
    assert heard == ([[4], [5]] if version == FORMAT else [[4, 5], [6]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "first", "later", "column"),
    [
        ("b.csv", "k,n\na,1\n", "k,n,m\nb,2,7\n", "m"),
        ("b.jsonl", '{"o": {"a": 1}}\n', '{"o": {"a": 2}}\n' * 3000 + '{"o": {"a": 3, "b": 7}}\n', "o.b"),
    ],
    ids=["csv", "json"],
)
def test_a_file_whose_column_the_last_release_left_out_is_not_offered_for_deletion(
    tmp_path, release_2, name, first, later, column
):
    (tmp_path / "in").mkdir()
    settings = '[pipelines.p]\ninput = "in"\noutput = "out"\nsettle = 0\njob = { sql = "from input" }\n'
    (tmp_path / "floodmark.toml").write_text(settings)
    for file, text in ((f"a{name}", first), (name, later)):
        (tmp_path / "in" / file).write_text(text)
        release_2("run", cwd=tmp_path)
    pipeline = load(tmp_path / "floodmark.toml")["p"]

    whole, lacking = pipeline.files()
    assert (whole.state, lacking.state) == ("counted", "left-out")
    assert f"left out its column {column}. Run `floodmark redo " in lacking.reason

    pipeline.redo(name)
    assert [each.state for each in pipeline.files()] == ["counted", "counted"]
    assert "7" in str(rows_in(tmp_path / "out/results"))
