"""Runs steps in the calling process: plain ones on the calling thread, async ones on a loop."""

import functools
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from rivers.events import StepStart
from rivers.executors.base import Packed
from rivers.steps.messages import Outcome, Report, Request
from rivers.steps.scope import THREAD_PREFIX
from rivers.steps.step import finish, run_step

if TYPE_CHECKING:
    import asyncio

Chores = SimpleQueue[Callable[[], None] | None]
"""What the calling thread is to do, in order. Things like SQLite connections are tied to it."""


class CallingThread:
    capacity = 1

    def __init__(self, chores: Chores, report: Report) -> None:
        self._chores, self._report = chores, report
        self._is_canceled = False

    def submit(self, packed: Packed, request: Request) -> None:
        self._chores.put(functools.partial(self._run, packed, request))

    def _run(self, packed: Packed, request: Request) -> None:
        outcome = Outcome(request.key, canceled=True)
        if not self._is_canceled:
            self._report(StepStart(request.key, request.attempt, "in process"))
            outcome = finish(run_step(packed.work, request, self._report))
        self._report(outcome)

    def cancel(self) -> None:
        """A thread cannot be stopped from outside, so a running step is left to return."""
        self._is_canceled = True

    def close(self) -> None:
        pass


@functools.cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One for the life of the process, since async clients stay tied to their first loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"{THREAD_PREFIX}async", daemon=True).start()
    return loop


class EventLoop:
    def __init__(self, capacity: int, report: Report) -> None:
        self.capacity = capacity
        self._report = report
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_canceled = False

    def submit(self, packed: Packed, request: Request) -> None:
        _event_loop().call_soon_threadsafe(self._start, packed, request)

    def _start(self, packed: Packed, request: Request) -> None:
        self._report(StepStart(request.key, request.attempt, "async"))
        task = _event_loop().create_task(run_step(packed.work, request, self._report))
        self._tasks.add(task)
        task.add_done_callback(functools.partial(self._end, request.key))

    def _end(self, key: str, task: "asyncio.Task[Outcome]") -> None:
        self._tasks.remove(task)
        stopped = task.cancelled() or (self._is_canceled and task.result().failure)
        self._report(Outcome(key, canceled=True) if stopped else task.result())

    def cancel(self) -> None:
        self._is_canceled = True
        _event_loop().call_soon_threadsafe(lambda: [task.cancel() for task in self._tasks])

    def close(self) -> None:
        pass
