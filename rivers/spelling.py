"""Suggestions for names that were nearly right."""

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
