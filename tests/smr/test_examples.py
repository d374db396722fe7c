"""The examples give equal results by every way of running them, and the manual's commands run."""

import gzip
import shlex
import shutil

import pytest

from floodmark import Pipeline
from smr.config import parser
from tests.support.manual import ROOT, blocks, shell


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(
        ROOT / "examples/smr", tmp_path / "examples/smr", ignore=lambda *_: ["output", "results"]
    )


def wet(*pages):
    """As Common Crawl writes it: a warcinfo record, then one for each page, each compressed on its own."""
    records = [("warcinfo", "", "isPartOf: a test\r\n")]
    records += [("conversion", f"WARC-Target-URI: {url}\r\n", text) for url, text in pages]
    return b"".join(
        gzip.compress(
            f"WARC/1.0\r\nWARC-Type: {kind}\r\n{target}WARC-Date: 2014-01-17T10:00:00Z\r\n"
            f"Content-Type: text/plain\r\nContent-Length: {len(text.encode())}\r\n\r\n{text}\r\n\r\n".encode()
        )
        for kind, target, text in records
    )


def by_every_way(examples, job, names, place, cloud):
    ec2 = shlex.join(map(str, [*cloud.command, job, *cloud.flags, "--aws-ec2-workers", 2, "-w", 1]))
    pipeline = Pipeline({"smr": job, "merge": "add_up.py"}, place, "output", base=examples, max_files=1)
    pipeline.run()
    assert pipeline.status().batches == 2
    return [
        shell(f"smr {job} --output-filename -", examples),
        shell(f"printf '%s\\n' {shlex.join(names)} | smr-map {job} | smr-reduce {job}", examples),
        shell(f"{ec2} --output-filename -", examples),
        (examples / "output/results/part-total").read_text(),
    ]


def test_the_word_count(examples, cloud):
    found = by_every_way(examples, "word_count.py", ["input/monday.txt", "input/tuesday.txt"], "input", cloud)
    assert found == ["bridge\t1\nfell\t1\nheld\t1\nriver\t2\nrose\t1\nthe\t3\n"] * 4


def test_common_crawl(examples, cloud, bucket, monkeypatch):
    files = {
        "a.warc.wet.gz": wet(("http://a.example.org/", "één twee\ndrie"), ("https://B.EXAMPLE:8/x.y", "one")),
        "b.warc.wet.gz": wet(("http://example.org", "quotes\r\n\r\nWARC/1.0\r\n"), ("http://192.0.2.1/", "")),
    }
    for name, content in files.items():
        bucket.put_object(Key=f"wet/{name}", Body=content)
    place = f"s3://{bucket.name}/wet/"
    monkeypatch.setenv("WET_FILES", place)
    found = by_every_way(examples, "common_crawl.py", [place + name for name in files], place, cloud)
    assert found == ["-\t1\t0\nexample\t1\t1\norg\t2\t5\n"] * 4


@pytest.mark.slow
def test_the_manuals_examples_run(examples, tmp_path):
    job, api = blocks("docs/smr.md", "python")
    assert job in (examples / "word_count.py").read_text()
    assert blocks("docs/smr.md", "toml") == [(examples / "floodmark.toml").read_text()]
    assert shell("".join(blocks("docs/smr.md")), tmp_path).count("river\t2\n") == 3
    shell('python -c "$EXAMPLE"', examples, EXAMPLE=api)
    assert (examples / "api.txt").read_text() == (examples / "counts.txt").read_text()
    for line in blocks("docs/smr.md", "console")[0].splitlines():
        assert parser().parse_args(shlex.split(line)[2:]).config


def test_each_flag_is_in_the_manual():
    page = (ROOT / "docs/smr.md").read_text()
    assert [flag for flag in parser()._option_string_actions if flag not in page] == []
