"""Users' text as a page shows it."""

NAME = 200
"""The most characters of a name that are shown."""

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_SPELLED = {code: ascii(chr(code))[1:-1] for code in (*_CONTROLS, *range(0xD800, 0xE000))}


def visible(text: str, most: int = NAME) -> str:
    """Spell out what would hide or reorder other text. Cut in the middle, as names may differ at the end."""
    if len(text) > most:
        text = f"{text[: most * 3 // 4]}…{text[1 - most // 4 :]}"
    return text.translate(_SPELLED)
