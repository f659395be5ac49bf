"""Decides what is due, records each tick, and starts the runs whose turn has come."""

import functools
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from rivers.automation.evaluation import Explanation, conditioned, evaluate
from rivers.automation.launches import order_from
from rivers.automation.queue import startable
from rivers.automation.ticking import Result, Ticking, ask, explained, is_on, next_time
from rivers.definitions.triggers import Schedule, Trigger, interval_seconds
from rivers.engine.stream import Listener, watchers
from rivers.exceptions import (
    AssetDefinitionError,
    ConfigurationError,
    GraphValidationError,
    NodeNotFoundError,
)
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.history.agenda import CONDITIONS, Agenda, Position, TickRecord, Waiting
from rivers.history.presence import Presence
from rivers.history.storage import Storage
from rivers.repository.handle import RunHandle
from rivers.repository.repository import CodeRepository
from rivers.spelling import suggest
from rivers.steps.scope import THREAD_PREFIX

PATIENCE = 300
"""The seconds after which a tick that has not returned is recorded as failed."""
_ROUND_SECONDS, _QUEUE_SECONDS = 1.0, 0.1
# Reading the queue takes time in proportion to its length.
_REST_PER_RUN = 0.0001
# Checking may hash large values, and is kept to this share of the time.
_MOST_BUSY = 0.02


class AutomationDaemon:
    def __init__(
        self,
        repo: CodeRepository,
        storage: Storage | None = None,
        condition_eval_interval: str | float = "30s",
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        try:
            self._interval = interval_seconds(condition_eval_interval)
        except ValueError as problem:
            raise ConfigurationError(str(problem)) from None
        repo.resolve(storage)
        self._repo, self._clock = repo, clock
        self._agenda = Agenda(repo.storage.store)
        self.is_active = False
        """False while it is stopped, or standing by for another daemon."""
        self.explanations: dict[str, Explanation] = {}
        """By asset: why its condition did or did not hold, when it was last evaluated."""
        self.fingerprints: dict[str, Fingerprint] = {}
        self._presence: Presence | None = None
        self._ticking: dict[str, Ticking] = {}
        self._held_up: dict[str, CodeRepository] = {}
        """By run: the definitions that it could not start with. A cell may yet mend them."""
        self._next_check = 0.0
        self._wake, self._wake_queue = threading.Event(), threading.Event()
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._ticks_lock, self._queue_lock = threading.RLock(), threading.RLock()

    def start(self) -> None:
        if not self._threads:
            self._stopping.clear()
            self._take_ticks()
            for job in (self._take_ticks, self._wake), (self._drain_queue, self._wake_queue):
                name = f"{THREAD_PREFIX}daemon"
                self._threads.append(threading.Thread(None, self._repeat, name, job, daemon=True))
                self._threads[-1].start()

    def stop(self) -> None:
        """Runs that have started go on. Those in the queue wait for the next daemon."""
        for event in (self._stopping, self._wake, self._wake_queue):
            event.set()
        while self._threads:
            self._threads.pop().join()
        self._ticking.clear()
        if self._presence:
            self._presence.close()
        self._presence, self.is_active = None, False

    def poll(self, timeout: float = 30) -> None:
        """One round, here and now, in place of `start`. It waits that long for the ticks."""
        self._take_ticks()
        deadline = time.monotonic() + timeout
        for ticking in list(self._ticking.values()):
            ticking.ended.wait(0 if ticking.is_given_up else max(deadline - time.monotonic(), 0))
        self._record_ticks()
        self._serve_queue()

    def switch(self, name: str, is_on: bool) -> None:
        """For a schedule, a sensor or `conditions`. It lasts, and overrides `default_status`."""
        switch(self.current_repo(), name, is_on)
        self._wake.set()

    def current_repo(self) -> CodeRepository:
        return self._repo

    def may_check(self) -> bool:
        return True

    def watch(self) -> AbstractContextManager[Listener]:
        return watchers[-1](self._repo.storage)

    def on_tick(self, tick: TickRecord) -> None:
        pass

    def _repeat(self, work: Callable[[], float], wake: threading.Event) -> None:
        last_fault = ""
        while not self._stopping.is_set():
            try:
                pause = work()
            except Exception:  # Such as a full disk, which may pass.
                pause, fault = _ROUND_SECONDS, traceback.format_exc()
                if last_fault != (last_fault := fault):
                    traceback.print_exc()
            if wake.wait(pause):
                wake.clear()

    def _take_ticks(self) -> float:
        """Gives the seconds until it is next needed."""
        with self._ticks_lock:
            self._presence = self._presence or Presence(self._repo.storage.store.folder / "owners")
            self.is_active = self.is_active or self._agenda.take_over(self._presence)
            if not self.is_active:
                return _ROUND_SECONDS
            self._record_ticks()
            repo, now, positions = self.current_repo(), self._clock(), self._agenda.positions()
            waits = [
                self._consider(repo, trigger, positions.get(trigger.name, Position()), now)
                for trigger in (*repo.schedules, *repo.sensors)
                if trigger.name not in self._ticking
            ]
            position = positions.get(CONDITIONS, Position())
            is_due = now >= self._next_check and CONDITIONS not in self._ticking
            if is_due and position.is_on is not False and self.may_check() and conditioned(repo):
                work = functools.partial(self._check_conditions, repo, position, now)
                self._next_check = now + self._interval
                self._ticking[CONDITIONS] = Ticking(CONDITIONS, now, now, repo, work, self._wake)
            return max(min([_ROUND_SECONDS, self._interval, *waits]), 0.01)

    def _consider(
        self, repo: CodeRepository, trigger: Trigger, position: Position, now: float
    ) -> float:
        name, is_schedule = trigger.name, isinstance(trigger, Schedule)
        # A schedule counts from when it is first seen on. Ticks while it was off are not missed.
        if is_schedule and is_on(trigger, position) == (position.last_time is None):
            self._agenda.set(name, last_time=now if position.last_time is None else None)
        due = next_time(trigger, position, now) if is_on(trigger, position) else None
        if due is None or due > now:
            return _ROUND_SECONDS if due is None else due - now
        at = (
            trigger.cron.latest(position.last_time or now, now)
            if isinstance(trigger, Schedule)
            else now
        )
        work = functools.partial(ask, repo, trigger, position, at or now)
        self._ticking[name] = Ticking(name, at or now, now, repo, work, self._wake)
        return _ROUND_SECONDS

    def _check_conditions(self, repo: CodeRepository, position: Position, now: float) -> Result:
        began = time.thread_time()
        evaluation = evaluate(repo, position, now, self.fingerprints)
        if self._threads:
            self._next_check = max(
                self._next_check, now + (time.thread_time() - began) / _MOST_BUSY
            )
        self.explanations, launch = evaluation.explanations, evaluation.launch
        message = "" if launch else "No condition holds."
        return Result(message, [launch] if launch else [], evaluation.cursor)

    def _record_ticks(self) -> None:
        with self._ticks_lock:
            for name, ticking in list(self._ticking.items()):
                has_ended = ticking.ended.is_set()
                if not ticking.is_given_up and (
                    has_ended or self._clock() > ticking.began + PATIENCE
                ):
                    result = ticking.result if has_ended else None
                    position = {
                        "last_time": ticking.at,
                        **({"cursor": result.cursor} if result else {}),
                    }
                    tick = self._agenda.commit(
                        ticking.record(), result.launches if result else (), **position
                    )
                    ticking.is_given_up = True
                    self.on_tick(tick)
                    self._wake_queue.set()
                if has_ended:
                    del self._ticking[name]

    def _drain_queue(self) -> float:
        """Ticks and the ends of its own runs wake it. The pause is for those of other processes."""
        waiting = self._serve_queue()
        self._stopping.wait(waiting * _REST_PER_RUN)
        return _QUEUE_SECONDS if waiting else min(_ROUND_SECONDS / 2, self._interval)

    def _serve_queue(self) -> int:
        """Gives the number of runs that it found waiting."""
        with self._queue_lock:
            unfinished = self._agenda.unfinished() if self.is_active else []
            if waiting := sum(run.status == "Queued" for run in unfinished):
                repo = self.current_repo()
                able = [run for run in unfinished if self._held_up.get(run.id) is not repo]
                for queued in startable(able, repo.run_queue):
                    if self.may_check() and not self._stopping.is_set():
                        self._launch(repo, queued)
            return waiting

    @contextmanager
    def _watched(self) -> Iterator[Listener]:
        try:
            with self.watch() as listener:
                yield listener
        finally:
            self._wake_queue.set()

    def _launch(self, repo: CodeRepository, queued: Waiting) -> None:
        self._held_up.pop(queued.id, None)
        try:
            RunHandle(repo.prepare(order_from(repo, queued)), self._watched(), raise_on_error=False)
        except Exception as error:
            if is_passing := isinstance(error, GraphValidationError | AssetDefinitionError):
                self._held_up[queued.id] = repo
            if is_passing or self._agenda.give_up(queued.id):
                name = queued.launched_by.partition(":")[2] or CONDITIONS
                fate = "waits for a fix" if is_passing else "could not start"
                message = f"Its run {fate}. {explained(error)}"
                tick = TickRecord(name, round(self._clock() * 1e9), "Failed", message, [queued.id])
                self.on_tick(self._agenda.commit(tick))


def switch(repo: CodeRepository, name: str, is_on: bool) -> None:
    known = [CONDITIONS, *(trigger.name for trigger in (*repo.schedules, *repo.sensors))]
    if name not in known:
        raise NodeNotFoundError(
            f"There is no schedule or sensor named {name!r}. {suggest(name, known)}"
        )
    Agenda(repo.storage.store).set(name, is_on=is_on)
