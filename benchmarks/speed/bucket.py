"""What a run asks of S3 after 100,000 files, on SeaweedFS. The input is local, so its listing is left out."""

import os
import re
import shutil
from collections.abc import Iterator

import pytest

from benchmarks.speed import data
from benchmarks.speed.measuring import Contender, race
from benchmarks.speed.past import come_and_gone
from benchmarks.speed.runs import Amount, Comparison, agree, execute, floodmark
from floodmark.storage.local import LocalStorage
from floodmark.storage.s3_output import S3Output
from tests.support.proxy import Proxy
from tests.support.s3 import point_at
from tests.support.seaweed import INSTALLED, start_seaweed


def bucket() -> Iterator[Comparison | Amount]:
    yield from in_a_bucket("a cold SQLite ledger")


def in_a_bucket(ledger: str, *flags: object) -> Iterator[Comparison | Amount]:
    import boto3

    site, state = come_and_gone("bucket", 100_000, 1000), data.scratch("bucket-state")
    execute(floodmark(site / "in", site / "out"))
    server, port = start_seaweed(shutil.which("weed") or INSTALLED / "weed", data.scratch("seaweed"))
    try:
        with pytest.MonkeyPatch.context() as patch, Proxy(port) as proxy:
            point_at(proxy.port, patch)
            patch.setenv("XDG_STATE_HOME", str(state))
            boto3.client("s3").create_bucket(Bucket="bench")
            output = S3Output("s3://bench/out")
            for file in LocalStorage(site / "out").walk():
                if not file.path.startswith("ledger"):
                    output.take(site / "out" / file.path, file.path)
            command, days = floodmark(site / "in", output.url, *flags), data.days(9)

            def new_machine() -> None:
                shutil.rmtree(state / "floodmark", ignore_errors=True)
                proxy.sent.clear()
                proxy.received = 0

            def new_file() -> None:
                (site / "in" / f"{(day := next(days))}.log").write_text(data.day_log(day, 10, 10))
                new_machine()

            # These two runs make the checkpoint that the copied batches lack, and fill a ledger in HBase.
            for _ in range(2):
                new_file()
                execute(command)
            costs, counts = [], []
            for reset in (new_file, new_machine):
                costs += race(Contender(command, reset), tries=1)
                requests = len(re.findall(rb"(?:GET|PUT|HEAD|POST|DELETE) /\S* HTTP/1.1", proxy.sent))
                counts.append((requests, proxy.received, len(proxy.sent)))
            agree(len(output.names("batches")), len(os.listdir(site / "out/batches")) + 4)
    finally:
        server.kill()
    yield Comparison(f"In a bucket, with {ledger}: one new file after 100,000", "Nothing new", *costs)
    for what, new, idle in zip(("Requests", "Bytes received", "Bytes sent"), *counts, strict=True):
        yield Amount(what, "Nothing new", new, idle)
