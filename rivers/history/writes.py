"""The statements that a run writes history with."""

import itertools
import sqlite3
from collections.abc import Sequence
from typing import Any

WRITES = {
    "events": "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
    "legs": """
        INSERT INTO runs (
            id, status, start_time, end_time, nodes, part, details,
            parent, pipeline, job, owner, tags, action, priority, launched_by
        ) SELECT ?, ?, ?, ?, ?, ?, ?, number, pipeline, job, owner, tags, action, priority,
            'backfill:' || id FROM runs WHERE number = ?
        ON CONFLICT (id) DO UPDATE
        SET status = excluded.status, end_time = excluded.end_time, details = excluded.details
    """,
    "deletions": "REPLACE INTO deletions VALUES (?, ?, ?)",
    "versions": """
        UPDATE outputs SET version = ?, data_version = ?
        WHERE (run, step, name) =
            (SELECT run, step, name FROM latest WHERE pipeline = ? AND name = ?)
    """,
    "renewals": "UPDATE latest SET renewed_in = ?, renewed_by = ? WHERE pipeline = ? AND name = ?",
    "evidence": "UPDATE results SET evidence = ? WHERE run = ? AND step = ?",
    "outputs": "REPLACE INTO outputs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
    "latest": "REPLACE INTO latest (pipeline, name, run, step) VALUES (?, ?, ?, ?)",
    "gone": "DELETE FROM latest WHERE pipeline = ? AND name = ?",
    "results": "REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?)",
    "disowned": "UPDATE results SET recipe = NULL WHERE run = ? AND step = ?",
    "texts": "INSERT OR IGNORE INTO texts VALUES (?, ?, ?)",
    "rewrites": "REPLACE INTO rewrites VALUES (?, ?, ?)",
    "failures": "REPLACE INTO failures VALUES (?, ?, ?, ?, ?)",
    "recoveries": "DELETE FROM failures WHERE pipeline = ? AND step = ?",
    "ends": "UPDATE runs SET status = ?, end_time = ? WHERE number = ?",
    "loose legs": """
        UPDATE runs SET status = 'Failure', end_time = ? WHERE parent = ? AND end_time IS NULL
    """,
    "slots": "DELETE FROM slots WHERE run = ?",
}

_MOST_ROWS = 128


def write(connection: sqlite3.Connection, name: str, rows: Sequence[tuple[Any, ...]]) -> None:
    """Many rows to a statement, since after each one a busy step can hold this thread up."""
    statement = WRITES[name]
    _, _, marks = statement.partition(" VALUES ")
    if not marks:
        connection.executemany(statement, rows)
        return
    at = 0
    while left := len(rows) - at:
        # Powers of two, so that SQLite has few statements to compile and to keep.
        count = min(1 << (left.bit_length() - 1), _MOST_ROWS)
        values = [*itertools.chain.from_iterable(rows[at : at + count])]
        connection.execute(statement + f", {marks}" * (count - 1), values)
        at += count
