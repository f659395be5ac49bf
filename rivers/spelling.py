"""Names and text in messages: suggestions for what was nearly right, and a bound on length."""

import difflib
from collections.abc import Iterable

_LISTED = 8


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the close names, or else lists the first few known ones."""
    by_folded = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(name.casefold(), by_folded):
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in close)}?"
    if not by_folded:
        return "None is defined."
    names = sorted(by_folded.values())
    return f"Choose from: {', '.join(names[:_LISTED])}{', …' if len(names) > _LISTED else '.'}"


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
