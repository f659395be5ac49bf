"""How long steps took, for estimates and for an asset's history."""

from typing import NamedTuple

from rivers.history.store import Store

_LAST_DURATIONS = """
    SELECT step, (time - (
        SELECT json_extract(body, '$.time') FROM events
        WHERE events.step = latest.step AND events.run = latest.run AND type = 'StepStart'
        ORDER BY id DESC LIMIT 1
    )) / 1e9 FROM (
        SELECT DISTINCT run, step FROM latest WHERE pipeline = ? AND NOT instr(name, '@')
    ) AS latest CROSS JOIN results USING (run, step)
"""
_ATTEMPTS = """
    SELECT runs.id, type, json_extract(body, '$.time') FROM events CROSS JOIN runs ON number = run
    WHERE step = ? AND pipeline = ? AND type IN ('StepStart', 'StepSuccess', 'StepFailure')
    ORDER BY run DESC, events.id DESC LIMIT ?
"""


class Attempt(NamedTuple):
    run_id: str
    time: int
    seconds: float | None
    succeeded: bool


def last_durations(store: Store) -> dict[str, float]:
    """In seconds, for each step whose result is the latest."""
    rows = store.database.rows(_LAST_DURATIONS, (store.pipeline,))
    return {step: seconds for step, seconds in rows if seconds is not None}


def attempts_at(store: Store, step: str, limit: int) -> list[Attempt]:
    """The last in each run that carried it out, newest first."""
    found: dict[str, Attempt] = {}
    for run_id, kind, time in store.database.rows(_ATTEMPTS, (step, store.pipeline, 4 * limit)):
        if kind != "StepStart":
            found.setdefault(run_id, Attempt(run_id, time, None, kind == "StepSuccess"))
        elif run_id in found and found[run_id].seconds is None:
            found[run_id] = found[run_id]._replace(seconds=(found[run_id].time - time) / 1e9)
    return list(found.values())[:limit]
