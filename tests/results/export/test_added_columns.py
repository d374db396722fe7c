"""A column that arrives in the SQL job's results arrives in a database too."""

import pytest


@pytest.mark.slow
def test_a_table_gains_the_column_with_null_in_the_earlier_rows(sql_site, database):
    job = sql_site.job("from input").pipeline()
    for name, text in [("a.csv", "k,n\na,1\n"), ("b.csv", "k,Unit Price,n\nb,2.5,2\n")]:
        sql_site.put(name, text)
        job.run()
        job.export(database.url)

    assert database.sql('select k, n, "Unit Price" from result order by k') == [("a", 1, None), ("b", 2, 2.5)]
