"""The outputs that store_gone.py stored carry on in every later version, though their input has gone."""

from datetime import date

import polars
import pytest

from floodmark import load
from floodmark.log.records import FORMAT
from tests.promises.store_gone import deliver
from tests.support.samples import unpack
from tests.support.sql import rows_in

pytestmark = pytest.mark.slow


@pytest.fixture(params=range(3, FORMAT + 1))
def sample(request, tmp_path):
    return unpack("gone", request.param, tmp_path)


def test_they_add_withdraw_and_follow_a_changed_lookup(sample):
    deliver(sample, "new.csv", "2014-01-01,b,6")
    (sample / "shops.csv").write_text("shop,region\na,east\nb,south\n")

    for pipeline in load(sample / "floodmark.toml").values():
        assert pipeline.run().processed == ["new.csv"]
        pipeline.forget("two.csv")
        assert pipeline.verify(deep=True).ok

    assert rows_in(sample / "kept/results") == [("a", 1), ("b", 8)]
    assert sorted(polars.read_delta(str(sample / "lake")).rows()) == [("a", 1), ("b", 8)]
    assert sorted(polars.read_delta(str(sample / "lake"), version=1).rows()) == [("a", 41), ("b", 2)]
    assert rows_in(sample / "joined/results") == [("east", 1), ("south", 8)]
    assert rows_in(sample / "days/results") == [(date(2014, 1, 1), 3.5), (date(2014, 2, 1), 2)]
    assert (sample / "mean/results/part-00000").read_text() == "3\n"
    assert (sample / "smr/results/part-00000").read_text() == "1 2 6\n"


def test_the_kept_input_answers_a_new_question(sample):
    settings = sample / "floodmark.toml"
    settings.write_text(settings.read_text().replace("select shop, sum(n)", "select shop, max(day), max(n)"))

    load(settings)["kept"].redo(everything=True)

    assert rows_in(sample / "kept/results") == [("a", date(2014, 1, 1), 40), ("b", date(2014, 2, 1), 2)]
