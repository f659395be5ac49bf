"""A storage's folder: the history, the values, and the upkeep that keeps the two in step."""

import json
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from rivers.exceptions import StorageError
from rivers.fingerprints.past import Stored
from rivers.history.database import Database
from rivers.history.presence import Presence
from rivers.io_handlers.page_cache import LARGE
from rivers.io_handlers.value_store import ValueStore
from rivers.pickling.blobs import Blob

SHARED_EVIDENCE = "(evidence)"
OUTPUT_COLUMNS = "name, version, data_version, is_handled, size, inline, file"


def as_stored(row: Any) -> Stored:
    name, version, data_version, is_handled, size, inline, file = row
    blob = None if size is None else Blob(size, inline, file)
    return Stored(name, blob, version, data_version, bool(is_handled))


class Store:
    def __init__(self, folder: Path | None, pipeline: str, limit: int) -> None:
        self.pipeline, self.is_lasting = pipeline, folder is not None
        self.limit = limit
        """The bytes of superseded values to keep."""
        self.unexamined = limit
        """The bytes written since the limit was last checked."""
        self.abandoned: set[int] = set()
        with ExitStack() as undo:
            try:
                self.folder = folder or Path(tempfile.mkdtemp(prefix="rivers-"))
                if folder is None:
                    undo.callback(shutil.rmtree, self.folder, ignore_errors=True)
                elif not folder.exists() or not any(folder.iterdir()):
                    # A folder that holds other things is not ours to hide from git.
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                    (folder / ".gitignore").write_text("*\n")
                file = folder and folder / "history.sqlite"
                if file and not file.exists():
                    file.touch(mode=0o600)
                self.database = Database(file)
                undo.callback(self.database.close)
                (self.folder / "values").mkdir(mode=0o700, exist_ok=True)
                self.presence = Presence(self.folder / "owners")
                undo.callback(self.presence.close)
            except OSError as error:
                raise StorageError(
                    f"{folder} cannot hold a store ({error.strerror}). "
                    "Choose a folder that you may write to."
                ) from None
            self.close = weakref.finalize(self, undo.pop_all().close)
        self.values = ValueStore(str(self.folder / "values"))
        self.recover()

    def latest(self, names: Iterable[str]) -> dict[str, Stored]:
        query = (
            f"SELECT {OUTPUT_COLUMNS} FROM latest JOIN outputs USING (run, step, name) "
            "WHERE pipeline = ? AND name IN (SELECT value FROM json_each(?))"
        )
        listed = json.dumps(list(names))
        rows = self.database.rows(query, (self.pipeline, listed)) if listed != "[]" else ()
        return {row[0]: as_stored(row) for row in rows}

    def large_files(self, names: Iterable[str]) -> dict[str, str]:
        """Those of the latest values under these names."""
        query = (
            "SELECT name, file FROM latest JOIN outputs USING (run, step, name) "
            "WHERE pipeline = ? AND name IN (SELECT value FROM json_each(?)) AND size >= ?"
        )
        return dict(self.database.rows(query, (self.pipeline, json.dumps(list(names)), LARGE)))

    def recorded_keys(self, name: str, table: str = "latest") -> list[str]:
        """An output's partitions that have a value or, in `failures`, a step's that failed."""
        column = "name" if table == "latest" else "step"
        query = f"SELECT {column} FROM {table} WHERE pipeline = ? AND {column} > ? AND {column} < ?"
        rows = self.database.rows(query, (self.pipeline, f"{name}@", f"{name}A"))
        return [stored_as[len(name) + 1 :] for (stored_as,) in rows]

    def dynamic_keys(self, name: str) -> list[str]:
        query = "SELECT key FROM dynamic_keys WHERE pipeline = ? AND name = ? ORDER BY rowid"
        return [key for (key,) in self.database.rows(query, (self.pipeline, name))]

    def outputs_of(self, run: int, step: str) -> list[Stored]:
        query = f"SELECT {OUTPUT_COLUMNS} FROM outputs WHERE run = ? AND step = ? ORDER BY rowid"
        return [as_stored(row) for row in self.database.rows(query, (run, step))]

    def last_run_of(self, step: str, output: str | None = None) -> str | None:
        """The last run that started the step or, given an output, that made its latest value."""
        if output is None:
            query = (
                "SELECT runs.id FROM events CROSS JOIN runs ON number = run WHERE pipeline = ? "
                "AND step = ? AND type IN ('StepStart', 'StepFailure', 'Partitioned') "
                "AND body NOT LIKE '%\"instances\":{}%' ORDER BY run DESC LIMIT 1"
            )
        else:
            query = (
                "SELECT id FROM latest JOIN runs ON number = run "
                "WHERE latest.pipeline = ? AND name = ?"
            )
        rows = self.database.rows(query, (self.pipeline, output or step))
        return rows[0][0] if rows else None

    def run_ids_from(self, prefix: str) -> list[str]:
        """Two at most, which is enough to tell whether the prefix is unique."""
        query = "SELECT id FROM runs WHERE id >= ? AND id < ? AND parent IS NULL LIMIT 2"
        return [row[0] for row in self.database.rows(query, (prefix, prefix + "\U0010ffff"))]

    def is_on_disk(self) -> bool:
        """Deleting the folder is a natural way to start afresh."""
        return (self.folder / "owners" / self.presence.name).exists()

    def recover(self) -> None:
        """Ends the runs whose process has died, and deletes files that have lost their records."""
        running = self.database.rows(
            "SELECT number, owner FROM runs WHERE status = 'Running' AND parent IS NULL"
        )
        for run, owner in running:
            if run in self.abandoned or self.presence.is_gone(owner):
                with self.database.transaction() as connection:
                    # A run from the queue that had not started a step goes back into it.
                    connection.execute(
                        "UPDATE runs SET status = 'Queued' WHERE number = ? AND owner = ? "
                        "AND status = 'Running' AND request IS NOT NULL "
                        "AND NOT EXISTS (SELECT 1 FROM events WHERE run = number)",
                        (run, owner),
                    )
                    ended = connection.execute(
                        "UPDATE runs SET status = 'Failure', end_time = ? "
                        "WHERE status = 'Running' AND ? IN (number, parent) AND owner = ?",
                        (time.time_ns(), run, owner),
                    )
                    if ended.rowcount:
                        connection.execute("DELETE FROM slots WHERE run = ?", (run,))
                        connection.execute("REPLACE INTO unswept VALUES (?)", (run,))
                self.abandoned.discard(run)
        # A run that was resumed meanwhile is writing files that it has yet to record.
        due = "SELECT run FROM unswept CROSS JOIN runs ON number = run WHERE status != 'Running'"
        if self.database.rows(due):
            with self.database.transaction() as connection:
                for (run,) in connection.execute(due).fetchall():
                    self.sweep(run)
                    connection.execute("DELETE FROM unswept WHERE run = ?", (run,))

    def sweep(self, run: int) -> None:
        """Deletes the files that a run wrote and did not record."""
        folder = Path(self.values.folder, str(run))
        if folder.exists():
            rows = self.database.rows("SELECT file FROM outputs WHERE run = ?", (run,))
            recorded = {file for (file,) in rows}
            with suppress(OSError):
                for path in list(folder.iterdir()):
                    if f"{run}/{path.name}" not in recorded:
                        path.unlink()
                folder.rmdir()
