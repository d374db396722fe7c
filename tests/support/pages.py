"""Read a report page without a browser."""

import html
import json
import re


class Page:
    def __init__(self, file):
        self.file = file
        self.source = file.read_text(encoding="utf-8")
        markup = re.sub(r"<(script|style)\b.*?</\1>", "", self.source, flags=re.DOTALL)
        self.text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())

    def data(self, name):
        """What a chart is drawn from."""
        return json.loads(re.search(rf'id="{name}-data">(.*?)</script>', self.source)[1])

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
