"""Whatever happens between two exports, the table then has the rows of the results."""

import random

import pytest

from floodmark.results.export.delta import plan
from tests.support import delta


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_table_follows_any_history(sql_site, monkeypatch, seed):
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 3)
    monkeypatch.setattr(plan, "_RUN_BYTES", 1000)
    chance, counted, table = random.Random(seed), {}, sql_site.folder / "hits"
    pipeline = sql_site.job("from input where n > 0", **{"partition_by": "k"} if seed % 2 else {}).pipeline()

    def put(name, step):
        rows = [(chance.choice("ab"), chance.choice([step, step, -step])) for _ in range(2)]
        sql_site.put(name, "k,n\n" + "".join(f"{k},{n}\n" for k, n in rows))
        counted[name] = [row for row in rows if row[1] > 0]

    for step in range(1, 26):
        action = chance.choice([*["add"] * 5, "forget", "redo", "fold"]) if counted else "add"
        name = f"{step}.csv" if action == "add" else chance.choice(sorted(counted))
        if action == "add":
            put(name, step)
            pipeline.run()
        elif action == "redo":
            put(name, step)
            pipeline.redo(name)
        elif action == "forget":
            del counted[name]
            pipeline.forget(name)
        else:
            pipeline.prune(fold=True)
        if chance.random() < 0.7:
            pipeline.export("delta:hits")
            assert delta.rows(table) == sorted((row for rows in counted.values() for row in rows), key=repr)


def test_a_batch_with_no_rows_may_come_when_a_merge_is_due(sql_site, monkeypatch):
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 3)
    pipeline = sql_site.job("from input").pipeline(export="delta:hits")
    for number, text in enumerate(["n\n0\n", "n\n1\n", "n\n2\n", "", "n\n3\n"]):
        sql_site.put(f"{number}.csv", text)
        pipeline.run()

    assert delta.rows(sql_site.folder / "hits") == [(0,), (1,), (2,), (3,)]
    assert len(delta.live_files(sql_site.folder / "hits")) == 2
    pipeline.forget("0.csv", "1.csv", "2.csv", "4.csv")
    assert delta.rows(sql_site.folder / "hits") == []
