"""Read a report page without a browser."""

import base64
import gzip
import html
import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import accumulate
from pathlib import Path


def _text_of(source):
    markup = re.sub(r"<(script|style)\b.*?</\1>|</?code>", "", source, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def unpacked(source):
    """With the charts' data as plain JSON, so that a search for a secret sees those too."""
    packed = r'(data-section="\w+">)([^<]*)'
    return re.sub(packed, lambda data: data[1] + gzip.decompress(base64.b64decode(data[2])).decode(), source)


class Page:
    def __init__(self, file):
        self.file = file
        written = file.read_text(encoding="utf-8")
        self.source, self.text = unpacked(written), _text_of(written)

    @property
    def verdict(self):
        """The text of the first one."""
        return _text_of(re.search(r'<section class="verdict.*?</section>', self.source, re.DOTALL)[0])

    def data(self, name):
        """What a chart is drawn from."""
        return json.JSONDecoder().raw_decode(self.source.partition(f'data-section="{name}">')[2])[0]

    def over_time(self, figure):
        return sum(bar[figure] for bar in self.data("timeline")["bars"])


def report(landing, pipeline=None, **flags):
    (pipeline or landing.pipeline()).write_report(landing.folder / "report.html", **flags)
    return Page(landing.folder / "report.html")


def reviewed(landing, rows):
    """A reviews pipeline that has run on rows of product, price and comment."""
    lines = ("\t".join(row) + "\n" for row in [("product", "price", "comment"), *rows])
    landing.put("reviews.tsv", "".join(lines))
    pipeline = landing.pipeline("reviews", options={"classifier": "words"})
    assert pipeline.run().exit_code == 0
    return pipeline


def by_day(series, days):
    """The counts of a pair or a person, from the steps and counts in which the page holds them."""
    return Counter({days[at]: n for at, n in zip(accumulate(series[::2]), series[1::2], strict=True)})


def declared(landing, rows, **columns):
    """A pipeline that has run, and whose results are these rows."""
    landing.put("rows.tsv", "".join("\t".join(map(str, row)) + "\n" for row in rows))
    pipeline = landing.pipeline({"mapper": "cat", "columns": columns})
    assert pipeline.run().exit_code == 0
    return pipeline


def pasted(command):
    """What a command on a page prints, when it is pasted into a shell in another folder."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = ["bash", "-c", command]
    done = subprocess.run(shell, cwd="/", env=os.environ | {"PATH": path}, capture_output=True, check=False)
    assert done.returncode == 0, f"{command}\n{done.stderr.decode()}"
    return done.stdout.decode()
