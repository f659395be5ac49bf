"""Runs steps in the calling process: plain ones on the calling thread, async ones on a loop."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from rivers.events import Printed, StepStart
from rivers.executors.base import Packed
from rivers.executors.spool import Spools, diverted
from rivers.steps.messages import Outcome, Report, Request
from rivers.steps.scope import THREAD_PREFIX
from rivers.steps.step import finish, run_step
from rivers.steps.watching import watching

if TYPE_CHECKING:
    import asyncio

Chores = SimpleQueue[Callable[[], None] | None]
"""What the calling thread is to do, in order. Things like SQLite connections are tied to it."""


class _InThisProcess:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._is_canceled = False
        self._undo: ExitStack | None = None

    def _begin(self) -> None:
        """Watching slows the whole process a little, so it starts only when a step needs it."""
        if self._undo is None:
            self._undo = ExitStack()
            self._undo.enter_context(watching)

    def poll(self) -> None:
        pass

    def close(self) -> None:
        if self._undo:
            self._undo.close()


class CallingThread(_InThisProcess):
    capacity = 1

    def __init__(self, chores: Chores, report: Report, *, is_background: bool) -> None:
        super().__init__(report)
        self._chores = chores
        self._may_spool = not is_background  # The descriptors are then the running cell's too.
        self._spooling: tuple[str, Spools] | None = None

    def submit(self, packed: Packed, request: Request) -> None:
        self._begin()
        self._chores.put(functools.partial(self._run, packed, request))

    def _run(self, packed: Packed, request: Request) -> None:
        outcome = Outcome(request.key, canceled=True)
        if not self._is_canceled:
            self._report(StepStart(request.key, request.attempt, "in process"))
            # Python's own prints are routed anyway, and this is too slow for every step.
            is_spooled = packed.work.foresight.may_start_programs and self._may_spool
            with self._spooled(request.key) if is_spooled else nullcontext():
                outcome = finish(run_step(packed.work, request, self._report))
        self._report(outcome)

    @contextmanager
    def _spooled(self, key: str) -> Iterator[None]:
        with closing(Spools()) as spools, diverted(spools):
            self._spooling = key, spools
            try:
                yield
            finally:
                self.poll()
                self._spooling = None

    def poll(self) -> None:
        if spooling := self._spooling:
            key, spools = spooling
            with spools.lock:
                for stream, text in spools.read():
                    self._report(Printed(key, stream, text))

    def cancel(self) -> None:
        """A thread cannot be stopped from outside, so a running step is left to return."""
        self._is_canceled = True


@functools.cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    """One for the life of the process, since async clients stay tied to their first loop."""
    import asyncio

    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # asyncio lets these two out of a task and through the loop itself.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name=f"{THREAD_PREFIX}async", daemon=True).start()
    return loop


class EventLoop(_InThisProcess):
    def __init__(self, capacity: int, report: Report) -> None:
        super().__init__(report)
        self.capacity = capacity
        self._tasks: set[asyncio.Task[Any]] = set()

    def submit(self, packed: Packed, request: Request) -> None:
        self._begin()
        _event_loop().call_soon_threadsafe(self._start, packed, request)

    def _start(self, packed: Packed, request: Request) -> None:
        self._report(StepStart(request.key, request.attempt, "async"))
        task = _event_loop().create_task(run_step(packed.work, request, self._report))
        self._tasks.add(task)
        task.add_done_callback(functools.partial(self._end, request.key))

    def _end(self, key: str, task: "asyncio.Task[Outcome]") -> None:
        self._tasks.remove(task)
        if task.cancelled() or task.exception() or (self._is_canceled and task.result().failure):
            self._report(Outcome(key, canceled=True))
        else:
            self._report(task.result())

    def cancel(self) -> None:
        self._is_canceled = True
        _event_loop().call_soon_threadsafe(lambda: [task.cancel() for task in self._tasks])
