"""The daemon inside a kernel, where it follows the notebook's definitions."""

import threading
import time
from contextlib import AbstractContextManager

from rivers import AutomationDaemon, CodeRepository
from rivers.automation.daemon import switch
from rivers.automation.evaluation import conditioned
from rivers.automation.ticking import is_on, next_time
from rivers.engine.stream import Listener
from rivers.exceptions import ConfigurationError
from rivers.history.agenda import CONDITIONS, Agenda, Position, TickRecord
from rivers.repository import handle
from rivers.spelling import suggest
from rivers_jupyter.notebook.pipeline import Pipeline
from rivers_jupyter.render.automations import Automation, Overview, overview_report, tick_words
from rivers_jupyter.render.words import count_of
from rivers_jupyter.widgets.live_run import LiveRun
from rivers_jupyter.widgets.screen import Screen

VERBS = ("start", "stop", "status", "on", "off")


class _Daemon(AutomationDaemon):
    def __init__(self, pipeline: Pipeline, screen: Screen, interval: str) -> None:
        super().__init__(pipeline.current(), None, interval)
        self._pipeline, self._screen, self.storage = pipeline, screen, pipeline.storage
        self.interval = interval
        self._cells_seen = screen.cells_run

    def current_repo(self) -> CodeRepository:
        if self._cells_seen != self._screen.cells_run:
            self._cells_seen, self.fingerprints = self._screen.cells_run, {}
        latest = self._pipeline.latest
        if latest.bound_storage is not self.storage:
            latest.resolve(self.storage)
        return latest

    def may_check(self) -> bool:
        """Halfway through a cell, the globals may be what nobody meant to run with."""
        return not self._screen.is_in_cell

    def watch(self) -> AbstractContextManager[Listener]:
        return LiveRun(self._screen, self.storage, in_cell=self._screen.is_quiet)

    def on_tick(self, tick: TickRecord) -> None:
        if self._screen.bench:
            self._screen.bench.show_automations()
        if self._screen.is_quiet and tick.status != "Skipped":
            print(f"{tick.name} {tick_words(tick)}", flush=True)


class Automating:
    def __init__(self, pipeline: Pipeline, screen: Screen) -> None:
        self._pipeline, self._screen = pipeline, screen
        self.daemon: _Daemon | None = None

    def obey(self, verb: str, names: tuple[str, ...], interval: str | None) -> None:
        if verb not in VERBS:
            raise ConfigurationError(f"The daemon has no {verb!r}. {suggest(verb, VERBS)}")
        if bool(names) != (verb in ("on", "off")) or (interval and verb != "start"):
            raise ConfigurationError("Give names only to on and off, and --interval only to start.")
        for name in names:
            switch(self._pipeline.current(), name, verb == "on")
        if verb == "start":
            self.start(interval)
        elif verb == "stop":
            if self.daemon is None and self.overview().daemon != "off":
                raise ConfigurationError("The daemon is in another process. Stop it there.")
            self.stop()
        self._pipeline.revision += 1
        self._screen.show(overview_report(self.overview()))
        if verb == "start" and self._screen.is_quiet:
            self._serve()

    def _serve(self) -> None:
        """In a terminal, until it is interrupted."""
        try:
            threading.Event().wait()
        finally:
            self.stop()
            handle.cancel_all()

    def start(self, interval: str | None = None) -> None:
        self._pipeline.current().check_automations()
        daemon = _Daemon(
            self._pipeline, self._screen, interval or ("30s" if self._screen.is_quiet else "2s")
        )
        self.stop()
        self.daemon = daemon
        daemon.start()

    def stop(self) -> None:
        daemon, self.daemon = self.daemon, None
        if daemon:
            daemon.stop()

    def overview(self) -> Overview:
        repo, storage, now = self._pipeline.latest, self._pipeline.storage, time.time()
        agenda = Agenda(storage.store)
        state = "on in another process" if agenda.active_daemon() else "off"
        if self.daemon:
            state = "on" if self.daemon.is_active else "standing by"
        positions, automations = agenda.positions(), []
        for trigger in (*repo.schedules, *repo.sensors):
            position = positions.get(trigger.name, Position())
            due = None if state == "off" else next_time(trigger, position, now)
            rule = " · ".join(filter(None, [trigger.rule, trigger.description]))
            automations.append(Automation(trigger.name, rule, is_on(trigger, position), due, None))
        if count := len(conditioned(repo)):
            are_on = positions.get(CONDITIONS, Position()).is_on is not False
            automations.append(
                Automation(CONDITIONS, f"of {count_of(count, 'asset')}", are_on, None, None)
            )
        return Overview(
            state,
            [a._replace(last_tick=next(iter(agenda.ticks(a.name, 1)), None)) for a in automations],
            sorted(storage.get_runs(-1, "Queued"), key=lambda run: (-run.priority, run.start_time)),
        )
