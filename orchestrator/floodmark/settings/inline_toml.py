"""A value as TOML on one line, as a flag or a line of the settings file holds it."""

import os
from collections.abc import Mapping

import tomli_w


def inline(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key_of(key)} = {inline(each)}' for key, each in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inline, value))}]"
    plain = os.fspath(value) if isinstance(value, os.PathLike) else value
    return tomli_w.dumps({"value": plain}).removeprefix("value = ").removesuffix("\n")


def key_of(name: str) -> str:
    return tomli_w.dumps({name: 0}).removesuffix(" = 0\n")
