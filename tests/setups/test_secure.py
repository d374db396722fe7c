"""Hadoop and HBase in secure mode, with an MIT KDC. Nobody has run kinit unless a test does."""

import csv
import logging
import os
import re
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hdfs import Client

from floodmark import FloodmarkError
from floodmark.common.errors import JobFailed, LedgerError, StorageError
from floodmark.common.kerberos import Login
from floodmark.ledger.hbase_address import HBaseAddress
from floodmark.ledger.hbase_table import HBaseTable
from floodmark.storage import delegation, hdfs_address
from floodmark.storage.blocks import stored_blocks
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.hdfs_client import _Session
from tests.support.hdfs_landing import HdfsLanding
from tests.support.landing import log, one_off
from tests.support.setups import HOME, ON_YARN, launcher, packed, rows

pytestmark = pytest.mark.secure

KEYS = HOME / "secure/data/keys"
WEBHDFS = "https://localhost:9871"
TABLE = "hbase://localhost/secureTests"
LEDGER = f"{TABLE}?auth=kerberos"
ETL, BRIEF = str(KEYS / "etl.keytab"), str(KEYS / "brief.keytab")
EXPIRED = 27
"""Seconds after which a ticket of `brief` is of no use: it lasts 20, and clocks may differ by 5."""


@pytest.fixture(autouse=True)
def _realm(monkeypatch, tmp_path):
    monkeypatch.setenv("FLOODMARK_CLUSTER_SETUP", "secure")
    monkeypatch.setenv("KRB5_CONFIG", str(HOME / "secure/conf/kerberos/krb5.conf"))
    monkeypatch.setenv("KRB5CCNAME", f"FILE:{tmp_path}/users-tickets")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(KEYS / "server.pem"))


def session(keytab=ETL):
    return _Session(hdfs_address.HdfsAddress(WEBHDFS), Login(keytab))


def site_of(keytab, tmp_path):
    top, client = f"/tmp/{uuid.uuid4().hex}", Client(WEBHDFS, session=session(keytab))
    return HdfsLanding(tmp_path, top, client, webhdfs=WEBHDFS, ledger=LEDGER, keytab=keytab)


@pytest.fixture
def site(tmp_path):
    return site_of(ETL, tmp_path)


def counts(site):
    """Read by floodmark, since the plain client does not follow this session's redirects."""
    text = b"".join(site.pipeline().read_result("interactions-2014-01.csv")).decode()
    return {
        (a, b, "2014-01-17"): int(days[16]) for a, b, *days in csv.reader(text.splitlines(), delimiter=";")
    }


def lines(site):
    results = HdfsStorage(f"{site.output}/results", [WEBHDFS], login=Login(site.servers["keytab"]))
    return sorted(
        b"".join(b for f in results.walk() for b in stored_blocks(results, f.path)).decode().splitlines()
    )


def tokens():
    """How many tokens the NameNode has made, and how many it holds."""

    def bean(name):
        return session().get(f"{WEBHDFS}/jmx", params={"qry": f"Hadoop:service=NameNode,name={name}"}).json()

    made = (HOME / "secure/logs/namenode.log").read_text().count("Creating password for identifier")
    return made, bean("FSNamesystem")["beans"][0]["CurrentTokensCount"]


def test_a_run_needs_only_a_keytab_and_makes_one_token_which_it_cancels(site, tmp_path):
    texts = [log(f"p{number}") for number in range(40)]
    for number, text in enumerate(texts):
        site.put(f"{number % 5}/{number}.log", text)
    delegation._cancel_all()
    made, held = tokens()

    done = site.command("run", *site.flags, "--principal=etl", "-vv", process=True)

    assert done.returncode == 0, done.stderr
    assert tokens() == (made + 1, held)
    assert "delegation=***" in done.stderr
    assert not re.search(r"(delegation|token)=\w", done.stderr)
    assert not (tmp_path / "users-tickets").exists()
    assert counts(site) == one_off(*texts)
    assert all(each.ok for each in site.pipeline(**ON_YARN).doctor())


def test_a_token_reaches_no_log_of_a_calling_program_and_nothing_that_is_stored(site, caplog):
    site.put("a.log", log("ann"))
    with caplog.at_level(logging.DEBUG), delegation.kept():
        site.run()
        [held] = [each.token for each in delegation._held.values()]
    assert len(held) > 50
    assert "delegation=***" in caplog.text
    assert held not in caplog.text
    output = HdfsStorage(site.output, [WEBHDFS], login=Login(ETL))
    assert not any(held.encode() in b"".join(stored_blocks(output, file.path)) for file in output.walk())


def test_a_token_that_is_no_longer_valid_is_replaced(site):
    storage = HdfsStorage(site.input, [WEBHDFS], login=Login(ETL))
    with delegation.kept():
        storage.write("a", [b"1"])
        for held in delegation._held.values():
            held.cancel()
        assert b"".join(stored_blocks(storage, "a")) == b"1"


def test_many_threads_share_a_login_while_its_ticket_is_replaced(tmp_path):
    site = site_of(BRIEF, tmp_path)
    site.put("a", "1")
    end = time.monotonic() + EXPIRED

    def ask(number):
        answers = set()
        while time.monotonic() < end:
            # Each new connection authenticates anew.
            if number % 2:
                answers.add(HdfsStorage(site.input, [WEBHDFS], login=Login(BRIEF)).stat("a").size)
            else:
                table = HBaseTable(HBaseAddress.parse(LEDGER, login=Login(BRIEF)), 30)
                answers.add(1 + len(table.row(b"no such row")))
                table.close()
        return answers

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(8))) == [{1}] * 8


def test_tasks_read_and_merge_with_the_jobs_token(site):
    site.put("a.gz", packed(first := rows(1)))
    site.put("odd #1.log", second := rows(2))
    result = site.run(max_copy="1MB", **ON_YARN)
    assert (result.warnings, len(result.applications) > 0) == ([], True)
    assert counts(site) == one_off(first, second)


def test_a_job_with_a_shuffle_outlives_its_ticket_and_leaves_no_cache(tmp_path):
    site = site_of(BRIEF, tmp_path)
    site.put("a", "y\nx\n")
    caches = set(Path(tempfile.gettempdir()).glob("floodmark-tickets-*"))
    job = {"mapper": f"sleep {EXPIRED + 15}; cat", "reducer": "cat"}
    site.run(job=job, hadoop_properties={"mapreduce.job.ubertask.enable": "false"}, **ON_YARN)
    assert lines(site) == ["x\t", "y\t"]
    assert set(Path(tempfile.gettempdir()).glob("floodmark-tickets-*")) == caches


def test_pig_submits_its_second_job_after_its_first_ticket_has_expired(tmp_path):
    site = site_of(BRIEF, tmp_path)
    site.put("a", "y\nx\nx\n")
    (tmp_path / "slow.pig").write_text(
        "rows = LOAD '$input';"
        f"slow = STREAM rows THROUGH `sh -c 'sleep {EXPIRED}; cat'` AS (name: chararray);"
        "names = DISTINCT slow; together = GROUP names ALL;"
        "counted = FOREACH together GENERATE COUNT(names); STORE counted INTO '$output';"
    )
    # One job stores the input's lines, since the script groups. The other two are Pig's.
    assert len(site.run(job={"pig": "slow.pig"}, **ON_YARN).applications) == 3
    assert lines(site) == ["2"]


def test_a_scripts_error_is_quoted_from_the_logs(site):
    site.put("a", "y\nx\n")
    with pytest.raises(JobFailed, match="the script's own words"):
        site.run(job={"mapper": 'echo "the script\'s own words" >&2; exit 3'}, **ON_YARN)


def test_pig_runs_and_a_local_output_is_fetched(site, tmp_path):
    site.put("a", "y\nx\n")
    site.output = tmp_path / "out"
    (tmp_path / "copy.pig").write_text("rows = LOAD '$input'; STORE rows INTO '$output';")
    site.run(job={"pig": "copy.pig"}, **ON_YARN)
    assert [file.read_text() for file in (site.output / "results").iterdir()] == ["y\nx\n"]


def test_the_current_ticket_serves_until_it_expires(tmp_path):
    site = site_of(BRIEF, tmp_path)
    site.put("a.log", log("ann"))
    site.servers |= {"keytab": "", "kerberos": True}
    subprocess.run(["kinit", "-k", "-t", BRIEF, "brief"], check=True)
    assert site.run().batches == [1]

    time.sleep(EXPIRED)

    with pytest.raises(LedgerError, match=r"^There is no valid Kerberos ticket: .*expired\. Run kinit.*\Z"):
        site.run()
    assert [(each.subject, each.ok) for each in site.pipeline().doctor()] == [("Kerberos", False)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keytab": ""}, "There is no valid Kerberos ticket: .* Run kinit, or set `keytab`"),
        ({"keytab": "", "ledger": "", "kerberos": True}, "There is no valid Kerberos ticket: .* Run kinit"),
        ({"keytab": "", "ledger": ""}, "wants authentication. For Kerberos, set `keytab`"),
        ({"principal": "nobody"}, "no ticket for nobody in .*etl.keytab: .* Check `principal`"),
        ({"ledger": TABLE, "server_timeout": 3}, r"\?auth=kerberos"),
        ({"ledger": f"{LEDGER}&service=thrift"}, "no ticket for thrift/localhost: .*not found"),
        ({"ledger": f"{LEDGER}&service=hadoop"}, "did not accept Kerberos"),
        ({"webhdfs": "https://127.0.0.1:9871"}, "check the host's name"),
    ],
)
def test_a_wrong_setting_gives_one_line_with_the_remedy_and_doctor_finds_it(site, settings, message):
    site.put("a.log", log("ann"))
    with pytest.raises(FloodmarkError, match=rf"^.*{message}.*\Z"):
        site.run(**settings)
    assert any(re.search(message, each.detail) for each in site.pipeline(**settings).doctor() if not each.ok)


@pytest.mark.parametrize("job", [{"mapper": "cat"}, {"pig": "copy.pig"}])
def test_a_client_without_a_ticket_gives_one_line_and_blames_no_file(landing, job):
    landing.put("a", "y\nx\n")
    (landing.folder / "copy.pig").write_text("rows = LOAD '$input'; STORE rows INTO '$output';")
    with pytest.raises(FloodmarkError, match=r"^`\w+` has no valid Kerberos ticket\. Run kinit.*\Z"):
        landing.run(job=job, on_error="isolate", **ON_YARN)
    assert landing.run(job=job, keytab=ETL, **ON_YARN).batches == [1]


def test_an_unknown_authority_is_named(site, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(StorageError, match="Set REQUESTS_CA_BUNDLE"):
        site.run()


@pytest.mark.parametrize("protection", ["authentication", "integrity", "privacy"])
def test_the_gateway_may_ask_for_any_protection(site, protection):
    launcher("stop", "thrift")
    launcher("start", "thrift", FLOODMARK_CLUSTER_QOP=protection)
    name = f"t{uuid.uuid4().hex}"
    table = HBaseTable(HBaseAddress.parse(f"hbase://localhost/{name}?auth=kerberos", login=Login(ETL)), 60)
    table.ensure("cf")
    values = {b"%04d" % number: os.urandom(1000) for number in range(3000)}
    table.put((key, {b"cf:v": value}) for key, value in values.items())
    assert {key: row[b"cf:v"].value for key, row in table.scan(b"0", b"9").items()} == values

    site.put("a.log", log("ann"))
    assert site.run(export=[f"hbase://localhost/{name}Export?auth=kerberos"]).batches == [1]
