"""Compare the places that settings give: paths and URLs."""

from pathlib import Path
from urllib.parse import unquote

from floodmark.common.errors import SettingsError
from floodmark.settings.model import scheme_of


def local_path(place: str) -> Path:
    scheme = scheme_of(place)
    if not scheme:
        return Path(place)
    if scheme != "file":
        raise SettingsError(
            f"floodmark cannot use {scheme}:// here. Give a path, file:///…, hdfs:///… or s3://…."
        )
    path = place[len("file:") :]
    if path.startswith("//"):
        host, slash, rest = path[2:].partition("/")
        if host not in ("", "localhost") or not slash:
            raise SettingsError(
                f"{place} names a host. A local path takes three slashes: file:///data/calls."
            )
        path = slash + rest
    return Path(unquote(path))


def inside(url: str, folder: str) -> bool:
    """Whether a place is the folder or lies in it. One HDFS has many host names, so they are ignored."""
    inner, outer = (without_host(each).rstrip("/") + "/" for each in (url, folder))
    return inner.startswith(outer)


def without_host(url: str) -> str:
    return "hdfs:/" + url.split("/", 3)[-1] if url.startswith("hdfs://") else url
