"""The SQLite file, its schema and its format version."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rivers.exceptions import StorageError

# One script a format version. A released script never changes: the next one migrates from it.
MIGRATIONS = [
    """
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, pipeline TEXT NOT NULL, job TEXT,
        status TEXT NOT NULL, start_time INTEGER NOT NULL, end_time INTEGER, owner TEXT NOT NULL,
        cancel_requested INTEGER NOT NULL DEFAULT 0, tags TEXT NOT NULL, nodes TEXT NOT NULL
    );
    CREATE INDEX runs_by_pipeline ON runs (pipeline);
    CREATE INDEX runs_by_status ON runs (status);
    CREATE TABLE events (
        id INTEGER PRIMARY KEY, run INTEGER NOT NULL, type TEXT NOT NULL, step TEXT, asset TEXT,
        body TEXT NOT NULL
    );
    CREATE INDEX events_by_run ON events (run);
    CREATE INDEX events_by_step ON events (step, run);
    CREATE TABLE assets (
        pipeline TEXT, name TEXT, step TEXT NOT NULL, settings TEXT NOT NULL,
        PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
    CREATE TABLE outputs (
        run INTEGER NOT NULL, step TEXT NOT NULL, name TEXT NOT NULL, version TEXT NOT NULL,
        data_version TEXT, is_handled INTEGER NOT NULL, size INTEGER, file TEXT, inline BLOB,
        UNIQUE (run, step, name)
    );
    CREATE TABLE latest (
        pipeline TEXT, name TEXT, run INTEGER NOT NULL, step TEXT NOT NULL,
        PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
    CREATE INDEX outputs_in_files ON outputs (run, step, size) WHERE file IS NOT NULL;
    CREATE TABLE results (
        run INTEGER NOT NULL, step TEXT NOT NULL, time INTEGER NOT NULL, recipe TEXT,
        evidence TEXT NOT NULL, makeup TEXT NOT NULL, UNIQUE (run, step)
    );
    CREATE INDEX results_by_recipe ON results (recipe, run);
    CREATE TABLE failures (
        pipeline TEXT, step TEXT, recipe TEXT NOT NULL, error TEXT NOT NULL,
        PRIMARY KEY (pipeline, step)
    ) WITHOUT ROWID;
    CREATE TABLE texts (label TEXT, digest TEXT, text TEXT NOT NULL, UNIQUE (label, digest));
    CREATE TABLE files (path TEXT PRIMARY KEY, signature TEXT NOT NULL, hash TEXT NOT NULL);
    CREATE TABLE rewrites (
        path TEXT, after INTEGER, before INTEGER, PRIMARY KEY (path, after, before)
    ) WITHOUT ROWID;
    CREATE TABLE unswept (run INTEGER PRIMARY KEY);
    CREATE TABLE slots (
        pool TEXT NOT NULL, amount INTEGER NOT NULL, run INTEGER NOT NULL, step TEXT NOT NULL
    );
    """,
    """
    ALTER TABLE runs ADD parent INTEGER;
    ALTER TABLE runs ADD action TEXT;
    ALTER TABLE runs ADD part TEXT;
    ALTER TABLE runs ADD priority INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD launched_by TEXT NOT NULL DEFAULT 'manual';
    ALTER TABLE runs ADD details TEXT;
    CREATE INDEX runs_by_parent ON runs (parent) WHERE parent IS NOT NULL;
    ALTER TABLE events ADD leg TEXT;
    ALTER TABLE events ADD part TEXT;
    CREATE INDEX events_by_leg ON events (leg) WHERE leg IS NOT NULL;
    ALTER TABLE latest ADD renewed_in INTEGER;
    ALTER TABLE latest ADD renewed_by TEXT;
    CREATE TABLE deletions (
        pipeline TEXT, name TEXT, time INTEGER NOT NULL, PRIMARY KEY (pipeline, name)
    ) WITHOUT ROWID;
    CREATE TABLE dynamic_keys (
        pipeline TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, UNIQUE (pipeline, name, key)
    );
    ALTER TABLE failures ADD evidence TEXT;
    ALTER TABLE slots ADD part TEXT;
    ALTER TABLE runs ADD request TEXT;
    CREATE TABLE daemons (pipeline TEXT PRIMARY KEY, owner TEXT NOT NULL);
    CREATE TABLE automations (
        pipeline TEXT, name TEXT, is_on INTEGER, last_time REAL, cursor TEXT,
        PRIMARY KEY (pipeline, name)
    );
    CREATE TABLE ticks (
        id INTEGER PRIMARY KEY, pipeline TEXT NOT NULL, name TEXT NOT NULL, time INTEGER NOT NULL,
        status TEXT NOT NULL, message TEXT NOT NULL, runs TEXT NOT NULL, logs TEXT NOT NULL
    );
    CREATE INDEX ticks_by_name ON ticks (pipeline, name);
    CREATE TABLE run_keys (
        pipeline TEXT, name TEXT, key TEXT, PRIMARY KEY (pipeline, name, key)
    ) WITHOUT ROWID;
    """,
]
_BUSY_SECONDS = 60


class Database:
    """One connection that any thread may use."""

    def __init__(self, file: Path | None) -> None:
        self._name = str(file or "the history in memory")
        self._lock = threading.RLock()
        with self._explained():
            self._connection = sqlite3.connect(
                file or ":memory:",
                timeout=_BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def _migrate(self) -> None:
        if self._version() < len(MIGRATIONS):
            with self.transaction() as connection:
                for script in MIGRATIONS[self._version() :]:
                    for statement in script.split(";"):
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        self._use_write_ahead_log()
        self.rows("PRAGMA synchronous = NORMAL")
        self.rows("PRAGMA cache_size = -32000")

    def _version(self) -> int:
        version: int = self.rows("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise StorageError(
                f"{self._name} has format {version}, and this rivers reads up to "
                f"{len(MIGRATIONS)}. It was left untouched. Upgrade rivers, or use another folder."
            )
        return version

    def _use_write_ahead_log(self) -> None:
        with self._explained():
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                # SQLite does not wait for this one. Whoever opened the file with us switches it.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise

    def rows(
        self, query: str, parameters: Sequence[object] | Mapping[str, object] = ()
    ) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _explain(self, error: sqlite3.Error) -> StorageError:
        return StorageError(
            f"{self._name} cannot be used: {error}. Check that its disk has room, that you "
            "may write to it, and that the storage is still open."
        )

    def close(self) -> None:
        with self._lock:
            self._connection.close()
