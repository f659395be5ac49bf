"""Frees superseded values. What is current in any pipeline is never touched."""

from rivers.history.store import Store

# Not `NOT IN`: for a pair that is absent, SQLite would read the whole list again.
_SUPERSEDED = """
    SELECT run, step, total(size) FROM (
        SELECT run, step FROM outputs WHERE {0} EXCEPT SELECT run, step FROM latest
    ) CROSS JOIN outputs USING (run, step)
    WHERE {0} GROUP BY run, step ORDER BY run DESC
"""


def evict(
    store: Store, keep: int, *, files_only: bool = True, forget_current: bool = False
) -> int | None:
    """Keeps the newest `keep` bytes, and says how many it freed.

    It does nothing, and gives None, while a run is going: that run may be reading any of them.
    """
    store.recover()
    with store.database.transaction() as connection:
        if connection.execute("SELECT 1 FROM runs WHERE status = 'Running'").fetchone():
            return None
        for table in ("latest", "failures") if forget_current else ():
            connection.execute(f"DELETE FROM {table} WHERE pipeline = ?", (store.pipeline,))
        doomed, freed = [], 0
        query = _SUPERSEDED.format("file IS NOT NULL" if files_only else "TRUE")
        for run, step, size in connection.execute(query):
            keep -= size
            if keep < 0 or not files_only:
                doomed.append((run, step))
                freed += int(size)
        for table in ("results", "outputs"):
            connection.executemany(f"DELETE FROM {table} WHERE run = ? AND step = ?", doomed)
        connection.executemany("REPLACE INTO unswept VALUES (?)", {(run,) for run, _ in doomed})
    # The records went first, so that none is ever left without its file.
    store.recover()
    return freed


def keep_within_limit(store: Store, written: int) -> None:
    """Looks only now and then, so that a long history does not slow each run."""
    store.unexamined += written
    if written and store.unexamined > store.limit / 20 and evict(store, store.limit) is not None:
        store.unexamined = 0
