"""Turn settings into checked values, or say what is wrong with them."""

from collections.abc import Collection, Mapping
from typing import TypeVar

import msgspec

from floodmark.common.errors import SettingsError

T = TypeVar("T", bound=msgspec.Struct)


def validated(table: Mapping[str, object], model: type[T], where: str) -> T:
    """Numbers and booleans may be given as text, since flags give nothing else."""
    for key in table:
        if key not in model.__struct_fields__:
            raise SettingsError(f"{where}: {unknown('key', key, model.__struct_fields__)}")
    try:
        return msgspec.convert(table, model, strict=False)
    except msgspec.ValidationError as error:
        raise SettingsError(f"{where}: {str(error).replace('`$.', '`')}") from None


def check_encoding(name: str, where: str) -> None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise SettingsError(
            f"{where}: unknown `encoding` {name!r}. Use a name such as utf-8, cp1252 or utf-16."
        ) from None


def unknown(kind: str, name: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower(), known, n=1)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known) or 'none'}."
    return f"unknown {kind} {name!r}. {hint}"


def flat(value: object) -> object:
    """TOML reads `a.b = 1` as a table in a table, where Hadoop means the one name `a.b`."""
    if not isinstance(value, dict):
        return value
    flattened: dict[str, str] = {}
    for key, inner in value.items():
        if isinstance(nested := flat(inner), dict):
            flattened |= {f"{key}.{name}": text for name, text in nested.items()}
        else:
            flattened[key] = str(inner).lower() if isinstance(inner, bool) else str(inner)
    return flattened
