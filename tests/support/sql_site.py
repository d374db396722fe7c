"""A landing folder with a SQL job."""

import pytest

from tests.support import sql
from tests.support.landing import Landing


class SqlSite(Landing):
    def job(self, query, *, options=None, **keys):
        self.keys, self.options = {"sql": query, **keys}, options or {}
        return self

    def pipeline(self, job=None, **settings):
        return super().pipeline(job or self.keys, **{"options": self.options} | settings)

    def rows(self):
        return sql.rows_in(self.results())

    def types(self):
        return sql.types_in(self.results())

    def rejected(self):
        """The file, the reason and the line of each."""
        files = sorted(self.output.glob("batches/*/rejected.tsv"))
        return [tuple(line.split("\t")) for file in files for line in file.read_text().splitlines()]

    def way(self):
        return self.pipeline().status().job_notes[0]


@pytest.fixture
def sql_site(tmp_path):
    return SqlSite(tmp_path)


@pytest.fixture(params=["copied", "in place"])
def any_reader(request, monkeypatch):
    """DuckDB reads only a large file where it lies, unless this lowers the limit."""
    if request.param == "in place":
        monkeypatch.setattr("floodmark.jobs.sql.input.lines.SMALL", 0)
