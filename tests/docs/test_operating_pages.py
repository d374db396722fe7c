"""The examples of the pages on watching, hooks and clearing away input."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.landing import counts_in
from tests.support.manual import blocks, shell
from tests.support.programs import program

pytestmark = pytest.mark.slow


@pytest.fixture
def webhook():
    """Its URL, and the messages that were posted to it."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", messages
        server.shutdown()


def test_watch_counts_a_file_and_ends_well(tmp_path):
    script = "".join(blocks("docs/watch.md"))
    assert "\nann;bob;1;0;" in shell('timeout 300 bash -ec "$SCRIPT"', tmp_path, SCRIPT=script)


def test_the_api_watches_until_the_loop_is_left(tmp_path):
    (tmp_path / "landing").mkdir()
    (tmp_path / "landing/end-of-day.log").write_text("ann;bob;2014-02-01\n")
    shell('timeout 300 python -c "$EXAMPLE"', tmp_path, EXAMPLE=blocks("docs/api.md", "python")[1])
    assert counts_in(tmp_path / "out/results").total() == 1


def test_only_the_counted_file_is_deleted(tmp_path):
    assert shell("".join(blocks("docs/files.md")), tmp_path).endswith("/input/late.log\n")
    assert [file.name for file in (tmp_path / "input").iterdir()] == ["late.log"]


def test_the_webhook_and_a_commit_get_the_fields_that_are_shown(tmp_path, webhook):
    program("curl")
    url, messages = webhook
    (tmp_path / "floodmark.toml").write_text(
        blocks("docs/hooks.md", "toml")[0] + 'after_commit = "cat > heard"\n'
    )
    story = """
        floodmark run || mkdir input
        echo 'ann;bob;2014-02-01' > input/monday.log && floodmark run
        echo 'ann;eve;2014-02-01' > input/monday.log && floodmark run || test $? = 3
    """
    shell(story, tmp_path, WEBHOOK_URL=url, no_proxy="127.0.0.1")
    commit, attention = map(json.loads, blocks("docs/hooks.md", "json"))
    assert json.loads((tmp_path / "heard").read_text()).keys() == commit.keys()
    failed, held = messages
    assert failed.keys() == attention.keys()
    assert failed["failures"][0].keys() == attention["failures"][0].keys()
    assert held["held"][0].keys() == attention["held"][0].keys()


def test_the_hive_hook_names_the_days_that_a_sql_job_wrote(tmp_path):
    (tmp_path / "add_partitions.py").write_text(blocks("docs/hooks.md", "python")[0])
    (tmp_path / "beeline").write_text('#!/bin/sh\necho "$4" >> statements\n')
    (tmp_path / "beeline").chmod(0o755)
    (tmp_path / "input").mkdir()
    (tmp_path / "input/a.csv").write_text("day,page\n2014-02-01,home\n2014-02-02,help\n")
    (tmp_path / "floodmark.toml").write_text(
        '[pipelines.hits]\ninput = "input"\noutput = "output"\n'
        'job = { sql = "SELECT day, count(*) AS hits FROM input GROUP BY day", partition_by = "day" }\n'
        f'after_commit = "{sys.executable} add_partitions.py"\n'
    )
    shell('PATH="$PWD:$PATH" floodmark run', tmp_path)
    assert (tmp_path / "statements").read_text() == (
        "ALTER TABLE hits ADD IF NOT EXISTS "
        "PARTITION (by_day='2014-02-01') PARTITION (by_day='2014-02-02');\n"
    )
