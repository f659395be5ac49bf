"""Finds what a query reads, for engines that open files and look frames up by themselves."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from rivers.pickling.reach import tables_named
from rivers.steps.contacts import Contacts

_TOKENS = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'(?P<text>(?:[^']|'')*)'|"(?P<name>[^"]*)"|(?P<word>[\w./*-]+|\S)""",
    re.S,
)
_BEFORE_A_PATH = {"from", "join", "to", "attach", "database", "(", "[", ","}
_LIKE_A_PATH = re.compile(r"[^\n]*(\.[A-Za-z]\w*|/[^\n]*\*)|\w+://\w[^\n]*")
_MOST_PATHS = 10_000


def _paths_in(query: str) -> Iterator[tuple[str, str]]:
    """Each with the word before it."""
    before = "from"
    for token in _TOKENS.finditer(query):
        if token.lastgroup is None:
            continue  # A comment.
        text = token[token.lastgroup].replace("''", "'")
        is_bare = token.lastgroup == "word"
        is_placed = before in (("from", "join") if is_bare else _BEFORE_A_PATH)
        if is_placed and (
            _LIKE_A_PATH.fullmatch(text)
            or (not is_bare and (before == "to" or os.path.isfile(text)))
        ):
            yield before, text
        before = text.lower() if is_bare else ""


def note_query(contacts: Contacts, query: str, callers_globals: dict[str, Any]) -> None:
    """Also for a parameter, or a path given to a method, which is a query of one word."""
    is_one_path = os.path.isfile(query) or (" " not in query and _LIKE_A_PATH.fullmatch(query))
    for before, path in islice([("", query)] if is_one_path else _paths_in(query), _MOST_PATHS):
        if before == "to":
            contacts.native_write(path)
        else:
            contacts.native(path, "database" if before in ("attach", "database") else "read")
    for name in tables_named(callers_globals, query):
        if name not in contacts.foresight.globals:
            contacts.unchecked(f"a query that it builds reads the global `{name}`")


def note_catalog(contacts: Contacts, connection: Any, *, is_shared: bool) -> None:
    """A view may read files, and the default connection may hold tables that a cell made."""
    with suppress(Exception):  # Whatever is wrong with it, the step's own query will say.
        cursor = connection.cursor()
        views = cursor.execute("SELECT sql FROM duckdb_views() WHERE NOT internal").fetchall()
        for (definition,) in views:
            note_query(contacts, definition, {})
        if is_shared and (views or cursor.execute("FROM duckdb_tables() LIMIT 1").fetchall()):
            contacts.unchecked("DuckDB's default connection holds tables from before it ran")
        cursor.close()
