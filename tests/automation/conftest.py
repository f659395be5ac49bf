from datetime import datetime

import pytest

import rivers as rs
from rivers.repository import handle


class World:
    """A storage and a clock. Each `start` is a new daemon, as after a restart."""

    def __init__(self):
        self.storage, self.daemon = rs.Storage.embedded("store"), None
        self.set("2024-01-10T12:00Z")

    def set(self, moment):
        self.now = datetime.fromisoformat(moment).timestamp()

    def start(self, assets, *lists, **settings):
        if self.daemon:
            self.daemon.stop()
        self.repo = rs.CodeRepository(
            assets, *lists, default_executor=rs.Executor.in_process(), **settings
        )
        self.daemon = rs.AutomationDaemon(self.repo, self.storage, clock=lambda: self.now)

    def advance(self, seconds=30):
        """One round, to the end of its runs. Gives those runs, oldest first."""
        before = len(self.storage.get_runs(-1))
        self.now += seconds
        self.daemon.poll()
        for run in list(handle.active):
            run.wait()
        return self.storage.get_runs(-1)[::-1][before:]

    def ran(self, seconds=30):
        events = (
            e for run in self.advance(seconds) for e in self.storage.get_events_for_run(run.run_id)
        )
        return [
            f"{e.asset_key} {e.partition_key or ''}".strip()
            for e in events
            if e.event_type == "StepStart"
        ]


@pytest.fixture
def world():
    made = World()
    yield made
    if made.daemon:
        made.daemon.stop()
