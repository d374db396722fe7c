from floodmark.records import Content, Group, Head, Row, Share, State
from floodmark.storage.base import FileInfo


def head(batch, token="token", watermark_ms=None):
    return Head("out", batch, token, watermark_ms or 1_700_000_000_000 + batch)


def row(path, batch=1, digest=None):
    share = Share(Content(digest, 3, "start", 1), Group(batch, 0)) if digest else None
    return Row(path, batch, State.COUNTED if share else State.HELD, FileInfo(path, 3, 4, 5, "stamp"), share)
