"""From a path as an operator types it to the path that the ledger knows."""

import os
import posixpath

from floodmark.common.errors import SettingsError
from floodmark.run.wiring import local_path
from floodmark.settings.model import scheme_of
from floodmark.storage.base import InputStorage
from floodmark.storage.local_names import from_os


def input_path(storage: InputStorage, typed: str) -> str:
    """`typed` is a URL, an absolute path, or relative to the current folder or else to the input."""
    absolute = typed.startswith("/") or bool(scheme_of(typed))
    found = _remote(storage, typed) if storage.local_path("") is None else _local(storage, typed)
    if absolute and found is not None:
        return found
    plain = from_os(posixpath.normpath(typed))
    if not absolute and plain.partition("/")[0] != "..":
        plain = "" if plain == "." else plain
        # Messages give paths relative to the input, so those must work from any folder.
        if found is None or (plain and not os.path.lexists(typed) and storage.stat(plain)):
            return plain
    if found is None:
        raise SettingsError(f"{typed} is not in the input folder {storage.url}.")
    return found


def _local(storage: InputStorage, typed: str) -> str | None:
    if scheme_of(typed) not in ("", "file"):
        return None
    path = local_path(typed).absolute()
    # Links on the way to the input are resolved, as in its URL. Those inside it are part of a file's path.
    for folder in [*reversed(path.parents), path]:
        found = _below(
            from_os(os.path.normpath(os.path.realpath(folder) / path.relative_to(folder))), storage.url
        )
        if found is not None:
            return found
    return None


def _remote(storage: InputStorage, typed: str) -> str | None:
    if scheme_of(typed) not in ("", scheme_of(storage.url)):
        return None
    path = _after_host(typed) if scheme_of(typed) else typed
    return _below(posixpath.normpath(path), _after_host(storage.url))


def _after_host(url: str) -> str:
    return "/" + url.partition("://")[2].partition("/")[2]


def _below(path: str, folder: str) -> str | None:
    prefix = folder.rstrip("/") + "/"
    return f"{path}/".removeprefix(prefix).rstrip("/") if f"{path}/".startswith(prefix) else None
