"""Limits that hold for every storage."""

from floodmark.common.errors import StorageError

MAX_DEPTH = 100
"""How many folders may lie between the root and a file."""


def check_depth(url: str, folder: str) -> None:
    if folder.count("/") >= MAX_DEPTH:
        raise StorageError(
            f"{url}/{folder.partition('/')[0]} holds folders nested more than {MAX_DEPTH} deep. "
            "Flatten them, or move them out of the folder."
        )
