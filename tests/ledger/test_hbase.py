import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from floodmark.common.errors import Busy, LedgerError, SettingsError
from floodmark.ledger.hbase import HBaseLedger
from floodmark.ledger.hbase_address import HBaseAddress
from floodmark.log.records import LastRun
from tests.support.cluster import LEDGER, THRIFT, THRIFT_PORT, WEBHDFS_PORT
from tests.support.ledger_samples import entry, head
from tests.support.proxy import Fault, Proxy, closed_port

cluster = pytest.mark.cluster
TABLE = HBaseAddress.parse(LEDGER).table


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def direct(name):
    """A ledger whose table and row exist."""
    ledger = HBaseLedger(LEDGER, name)
    ledger.note_run(LastRun(1, 0, 1))
    yield ledger
    ledger.close()


@pytest.fixture
def proxy():
    with Proxy(THRIFT_PORT) as proxy:
        yield proxy


@pytest.fixture
def proxied(proxy, name, direct):
    return lambda **options: HBaseLedger(f"hbase://{proxy.address}/{TABLE}", name, **options)


def is_free(ledger):
    try:
        with ledger.lock():
            return True
    except Busy:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_url_has_defaults_and_options():
    assert HBaseLedger("hbase://gateway", "p").url == "hbase://gateway:9090/processedHistory"
    parsed = HBaseAddress.parse("hbase://gateway:1/ns:t/?transport=Framed&protocol=compact")
    assert parsed == HBaseAddress("gateway", 1, "ns:t", "framed", "compact")
    secured = HBaseAddress.parse("hbase://gateway/t?auth=Kerberos&service=Thrift")
    assert (secured.auth, secured.service) == ("kerberos", "Thrift")


@pytest.mark.parametrize(
    "rest",
    [
        *(
            "",
            "/t",
            "h:port/t",
            "h:99999",
            "h/a/b",
            "h/a b",
            "u:p@h/t",
            "h/t?transport=http",
            "h?framed",
            "[h",
        ),
        *("h?auth=ldap", "h?auth=kerberos&transport=framed"),
    ],
)
def test_a_wrong_url_is_a_settings_error(rest):
    with pytest.raises(SettingsError, match="An example: hbase://"):
        HBaseLedger(f"hbase://{rest}", "p")


def test_no_pipeline_may_take_the_scripts_row():
    with pytest.raises(SettingsError, match="Rename the pipeline"):
        HBaseLedger(LEDGER, "checkRaw")


def test_a_gateway_that_is_down_gives_one_line():
    ledger = HBaseLedger(f"hbase://127.0.0.1:{closed_port()}", "p")
    with pytest.raises(LedgerError, match=r"^Cannot reach .*: Connection refused\. Start it.*\Z"):
        ledger.head()
    assert not next(ledger.check()).ok


@cluster
@pytest.mark.parametrize(
    "url", [f"{LEDGER}?transport=framed", f"{LEDGER}?protocol=compact", f"hbase://localhost:{WEBHDFS_PORT}"]
)
def test_a_wrong_port_or_wire_format_names_the_options(url):
    with pytest.raises(LedgerError, match=r"port of `hbase thrift`.*transport=framed"):
        HBaseLedger(url, "p", timeout=2).head()


@cluster
def test_the_table_is_made_by_racing_first_writes_and_not_by_reads(hbase, hbase_table):
    ledgers = [HBaseLedger(f"hbase://{THRIFT}/{hbase_table}", name) for name in "abcd"]
    first = ledgers[0]
    assert first.head() is first.script_watermark() is None
    assert first.scan("out", "", "", 10**6) == first.get("out", ["a"]) == []
    assert next(first.check()).ok
    assert hbase_table.encode() not in hbase.tables()
    start = threading.Barrier(4)

    def first_write(ledger, delay):
        start.wait(60)
        time.sleep(delay)
        return ledger.advance(None, head(1))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(first_write, ledgers, (0, 0, 0.2, 0.5)))
    assert hbase.table(hbase_table).families()[b"cf"]["max_versions"] == 1


@cluster
def test_a_watermark_scripts_table_is_used_and_its_rows_are_left_alone(hbase, hbase_table):
    hbase.create_table(hbase_table, {"cf": {}})
    table, url = hbase.table(hbase_table), f"hbase://{THRIFT}/{hbase_table}"
    theirs = {b"cf:processedTime": b"1600000000"}
    for key in (b"checkRaw", b"clicks"):
        table.put(key, theirs)
    ledger = HBaseLedger(url, "calls")
    with ledger.lock():
        assert ledger.advance(None, head(1, watermark_ms=1_700_000_000_123))
    assert table.row(b"calls")[b"cf:processedTime"] == b"1700000000123"
    assert ledger.script_watermark() == ledger.script_watermark("clicks") == 1_600_000_000_000
    with pytest.raises(LedgerError, match="another program's watermark"):
        HBaseLedger(url, "clicks").advance(None, head(1))
    assert table.row(b"checkRaw") == table.row(b"clicks") == theirs


@cluster
@pytest.mark.parametrize(
    ("families", "message"),
    [({"other": {}}, "no column family cf"), ({"cf": {"time_to_live": 60}}, "expire")],
)
def test_check_finds_an_unfit_table(hbase, hbase_table, families, message):
    hbase.create_table(hbase_table, families)
    (finding,) = HBaseLedger(f"hbase://{THRIFT}/{hbase_table}", "p").check()
    assert not finding.ok
    assert message in finding.detail


@cluster
def test_a_missing_namespace_names_the_remedy():
    with pytest.raises(LedgerError, match=r"^.*create_namespace 'nowhere'\Z"):
        HBaseLedger(f"hbase://{THRIFT}/nowhere:t", "p").advance(None, head(1))


@cluster
@pytest.mark.parametrize(
    ("cell", "message"), [({b"cf:format": b"3"}, "Upgrade floodmark"), ({b"cf:head": b"{"}, "loses nothing")]
)
def test_a_row_that_cannot_be_understood_is_refused(hbase, direct, name, cell, message):
    hbase.table(TABLE).put(name, cell)
    with pytest.raises(LedgerError, match=message):
        direct.head()


@cluster
def test_a_stalled_run_cannot_lower_the_watermark(hbase, direct, name):
    direct.advance(None, head(1, watermark_ms=10))
    direct.advance(head(1, watermark_ms=10), head(2, watermark_ms=20))
    assert not direct.advance(None, head(1, watermark_ms=10))
    assert hbase.table(TABLE).row(name)[b"cf:processedTime"] == b"20"


@cluster
def test_a_dropped_idle_connection_goes_unnoticed(proxy, proxied, direct):
    ledger = proxied()
    with ledger.lock():
        proxy.drop_connections()
        ledger.put("out", [entry("a")])
        proxy.drop_connections()
        assert ledger.advance(None, head(1))
    assert (direct.head(), direct.scan("out", "", "", 10**6), is_free(direct)) == (
        head(1),
        [entry("a")],
        True,
    )


@cluster
@pytest.mark.parametrize("fault", Fault)
def test_the_outcome_of_a_lost_swap_is_found_out(proxy, proxied, direct, fault):
    ledger = proxied(timeout=3)
    proxy.fail(fault, b'"pid_space"')
    with ledger.lock():
        assert not is_free(direct)
        assert ledger.advance(None, head(1))
        proxy.fail(fault, b'"batch":2')
        assert ledger.advance(head(1), head(2))
    assert (direct.head(), proxy.faults_left) == (head(2), 0)


@cluster
def test_a_swap_that_never_arrives_is_an_error(proxy, proxied, direct):
    proxy.fail(Fault.LOSE_REQUEST, b'"batch":1', times=2)
    with pytest.raises(LedgerError, match="hung up"):
        proxied().advance(None, head(1))
    assert direct.head() is None


@cluster
def test_an_interrupted_scan_starts_over(proxy, proxied, direct):
    direct.put("out", [entry("a"), entry("b")])
    proxy.fail(Fault.LOSE_REPLY, b"scannerGetList")
    assert proxied().scan("out", "", "", 10**6) == [entry("a"), entry("b")]
    assert proxy.faults_left == 0


@cluster
def test_a_silent_gateway_times_out_and_the_next_call_starts_afresh(proxy, proxied):
    ledger = proxied(timeout=2)
    proxy.silent = True
    with pytest.raises(LedgerError, match=r"no answer within `server_timeout` \(2 s\)"):
        ledger.head()
    proxy.silent = False
    assert ledger.last_run() == LastRun(1, 0, 1)
    assert proxy.connections == 2


@cluster
def test_ten_thousand_paths_take_a_few_round_trips(proxy, proxied):
    assert proxied().get("out", [f"2024/01/31/part-{n:05}.csv" for n in range(10_000)]) == []
    assert 1 <= proxy.sent.count(b"getRows") <= 3


@cluster
def test_a_lease_is_renewed_then_lapses_and_its_loss_is_harmless(hbase, proxy, proxied, direct, name):
    def written_ms():
        return hbase.table(TABLE).row(name, include_timestamp=True)[b"cf:lease"][1]

    cut_off = proxied(lease=3)
    with ExitStack() as first:
        first.enter_context(cut_off.lock())
        taken_ms = written_ms()
        eventually(lambda: written_ms() > taken_ms + 3000)
        assert not is_free(direct)
        proxy.down = True
        eventually(lambda: is_free(direct))
        with direct.lock():
            proxy.down = False
            assert cut_off.advance(None, head(1))
            first.close()
            assert not is_free(cut_off)


@cluster
def test_a_holder_on_another_machine_is_not_taken_for_dead(hbase, direct, name):
    lease = b'{"token":"t","host":"edge2","pid":4194000,"pid_space":"elsewhere","seconds":600}'
    hbase.table(TABLE).put(name, {b"cf:lease": lease})
    with pytest.raises(Busy, match="process 4194000 on edge2"), direct.lock():
        pass
