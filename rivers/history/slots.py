"""The places in pools that a run holds. Its end, or its process's, gives back any that are left."""

from collections.abc import Mapping
from typing import NamedTuple

from rivers.history.database import Database


class Slots(NamedTuple):
    database: Database
    run: int

    def claim(
        self,
        step: str,
        needs: Mapping[str, int],
        limits: Mapping[str, int],
        parts: Mapping[str, str],
    ) -> str | None:
        """Takes slots, in competition with every run on this storage, or names a full pool.

        Claims on different `parts` of a pool do not compete. One with no part competes with all.
        """
        held = "SELECT total(amount) FROM slots WHERE pool = ? AND coalesce(part = ?, TRUE)"
        with self.database.transaction() as connection:
            for pool, amount in needs.items():
                (taken,) = connection.execute(held, (pool, parts.get(pool))).fetchone()
                if taken + amount > limits[pool]:
                    return pool
            rows = [(pool, n, self.run, step, parts.get(pool)) for pool, n in needs.items()]
            connection.executemany("INSERT INTO slots VALUES (?, ?, ?, ?, ?)", rows)
        return None

    def release(self, step: str) -> None:
        self.database.rows("DELETE FROM slots WHERE run = ? AND step = ?", (self.run, step))
