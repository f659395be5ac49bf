"""Tells whether the process that owns a run is still there.

Each holds a lock on a file of its own, and the system drops the lock however the process ends.
SQLite does the locking, since it does so on every platform.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path


class Presence:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self.name = os.urandom(8).hex()
        self._lock = self._take(self.name)

    def _take(self, name: str) -> sqlite3.Connection:
        lock = sqlite3.connect(self._folder / name, timeout=0, check_same_thread=False)
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error:
            lock.close()
            raise
        return lock

    def is_gone(self, owner: str) -> bool:
        if owner == self.name:
            return False
        try:
            with closing(self._take(owner)):
                pass
        except sqlite3.OperationalError:
            return False
        (self._folder / owner).unlink(missing_ok=True)
        return True

    def close(self) -> None:
        self._lock.close()
        with suppress(OSError):
            (self._folder / self.name).unlink()
