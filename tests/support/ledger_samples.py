from floodmark.ledger.base import Entry
from floodmark.log.records import Head


def head(batch, token="token", watermark_ms=None, index="index"):
    return Head("out", batch, token, watermark_ms or 1_700_000_000_000 + batch, index)


def entry(key, batch=1, member=""):
    return Entry(key, member, batch, b"as of %d" % batch)
