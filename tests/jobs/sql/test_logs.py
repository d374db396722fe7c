"""Web servers' logs in their own formats, and patterns."""

from datetime import date, datetime

import pytest

from floodmark import SettingsError

pytestmark = pytest.mark.slow

REST = '[17/Jan/2024:10:00:00 +0100] "GET /a HTTP/1.1" 200 12 "-" "curl/8"\n'


def test_the_client_is_the_address_whatever_stands_before_it(sql_site, any_reader):
    starts = {
        "192.0.2.1 - - ": ("192.0.2.1", None, None),
        "www.example.org:443 192.0.2.2 - ann ": ("192.0.2.2", "ann", "www.example.org:443"),
        "Jan 17 10:00:00 web1 nginx[7]: 192.0.2.3 - - ": ("192.0.2.3", None, None),
        "2024-01-17T10:00:00+01:00 web1 apache: example.org 192.0.2.4 - - ": (
            "192.0.2.4",
            None,
            "example.org",
        ),
        "192.0.2.5, 10.0.0.1,10.0.0.2 - - ": ("192.0.2.5", None, None),
        "2001:db8::6 - Ann Lee ": ("2001:db8::6", "Ann Lee", None),
        "host.example.org me ann ": ("host.example.org", "ann", None),
    }
    sql_site.job("select client, user, vhost from input", format="combined")
    sql_site.put("access.log", "".join(start + REST for start in [*starts, "web_1 | 192.0.2.9 - - "]))
    sql_site.run()

    assert (sql_site.rows(), len(sql_site.rejected())) == (list(starts.values()), 1)


@pytest.mark.parametrize("column", ["status", "agent"])
def test_a_line_that_is_cut_short_is_rejected(sql_site, column):
    line = f"192.0.2.1 - - {REST}"
    sql_site.job(f"select count({column}) from input", format="combined")
    sql_site.put("access.log", line * 200 + f"{line[:-4]}\n{line[:-8]}\n{line[:-1]} 0.003\n")
    sql_site.run()

    assert (sql_site.rows(), len(sql_site.rejected())) == ([(201,)], 2)


@pytest.mark.parametrize(
    ("form", "line", "took"),
    [
        (
            'nginx:$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
            "$request_time",
            '192.0.2.1 - - [17/Jan/2024:10:00:00 +0100] "GET /a HTTP/1.1" 200 12 0.250',
            "request_time",
        ),
        (
            """NGINX:log_format main '$time_iso8601|$remote_addr|$upstream_addr '
                '$status "$request" rt=${request_time}';""",
            '2024-01-17T10:00:00+01:00|192.0.2.1|10.0.0.1:80, 10.0.0.2:80 200 "GET /a HTTP/2.0" rt=0.250',
            "request_time",
        ),
        (
            'apache:%v:%p %h %l %u %t "%r" %>s %O "%{User-Agent}i" %D',
            'example.org:443 192.0.2.1 - - [17/Jan/2024:10:00:00 +0100] "GET /a HTTP/1.1" 200 12 '
            '"a \\"b\\"" 250000',
            "microseconds / 1e6",
        ),
        (
            r'apache:LogFormat "%a %{sec}t \"%m %U%q\" %s %{X-Took}o" mine',
            '192.0.2.1 1705482000 "GET /a?b=1" 200 0.25',
            "x_took",
        ),
    ],
    ids=["nginx", "nginx directive", "apache", "apache directive"],
)
def test_a_servers_own_format_can_be_pasted(sql_site, form, line, took):
    sql_site.job(f"select client, time, method, path, status, {took} from input", format=form)
    sql_site.put("access.log", f"{line}\nnonsense\n")
    sql_site.run()

    assert sql_site.rows() == [("192.0.2.1", datetime(2024, 1, 17, 9), "GET", "/a", 200, 0.25)]
    assert [line for *_, line in sql_site.rejected()] == ["nonsense"]


def test_w3c_columns_follow_each_line_that_names_them(sql_site):
    query = 'select date, "cs-uri-stem", sum("sc-bytes") from input group by all'
    sql_site.job(query, format="w3c")
    sql_site.put("iis.log", "#Software: IIS\r\n#Fields: date cs-uri-stem sc-bytes\r\n2024-01-17 /a 1\r\n")
    sql_site.put(
        "cloudfront",
        "#Version: 1.0\n#Fields: date sc-bytes cs-uri-stem\n2024-01-17\t2\t/a\n2024-01-17\t-\t/a b\n",
    )
    sql_site.run()
    sql_site.append("iis.log", "2024-01-17 /a 4\r\n")
    sql_site.run()
    sql_site.append("iis.log", "#Fields: sc-bytes date cs-uri-stem\r\n8 2024-01-17 /a\r\n")
    sql_site.run()

    assert sql_site.rows() == [(date(2024, 1, 17), "/a", 15), (date(2024, 1, 17), "/a b", None)]
    assert sql_site.rejected() == []


@pytest.mark.parametrize(
    ("pattern", "line", "found"),
    [
        (r"in (?P<v>\w+)", "in Zürich today", "Zürich"),
        (r"(?a)in (?P<v>\w+)", "in Zürich today", "Z"),
        (r"(?i)(a|b)(?P<v>[\w.\u00e9]{,3})\Z", "Bé.é", "é.é"),
        (r"^(?P<v>[^]]+)\] (?P<unused>.*)", "a[b] c", "a[b"),
        (r"^(?P<v>\S+ \S+) ", "2024-01-17 10:00:00,747 INFO", datetime(2024, 1, 17, 10, 0, 0, 747000)),
    ],
)
def test_a_pattern_means_what_it_does_in_python(sql_site, pattern, line, found):
    sql_site.job("select v from input", pattern=pattern).put("app.log", f"{line}\n")
    sql_site.run()

    assert sql_site.rows() == [(found,)]


@pytest.mark.parametrize("pattern", [r"(?P<v>a)(?=b)", r"(?<!a)(?P<v>b)", r"(?P<v>a)\1", r"(?P<v>a++)"])
def test_a_pattern_that_duckdb_cannot_run_is_refused_with_the_way_out(sql_site, pattern):
    with pytest.raises(SettingsError, match=r"regular expressions lack.*--accept-change"):
        sql_site.job("select v from input", pattern=pattern).run()


def test_a_byte_that_is_not_utf8_costs_its_line_only_in_a_column_in_use(sql_site, any_reader):
    line = f"192.0.2.1 - - {REST}".encode()
    sql_site.job("select path, count(*) from input group by 1", format="combined")
    sql_site.put("access.log", line + line.replace(b"curl", b"\xe9\x01") + line.replace(b"/a", b"/\xe9"))
    sql_site.run()

    assert sql_site.rows() == [("/a", 2)]
    assert [(reason, r"/\xe9" in line) for _, reason, line in sql_site.rejected()] == [("not UTF-8", True)]
