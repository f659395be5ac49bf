"""One run. Its loop has a thread of its own, and the calling thread runs only users' code.

So workers are fed and history is written while an in-process step or a hook is busy, and an
interrupt never lands in the middle of the loop's bookkeeping.
"""

import functools
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue

from rivers.engine.conductor import Conductor
from rivers.engine.dispatch import WORKERS, Dispatch
from rivers.engine.options import RunOptions
from rivers.engine.reuse import Reuse
from rivers.engine.stream import Listener, Stream
from rivers.events import RunEnd, RunStart, RunStatus
from rivers.executors.in_process import Chores
from rivers.history.eviction import keep_within_limit
from rivers.history.recorder import Recorder
from rivers.history.store import Store
from rivers.pickling.weighing import Scales
from rivers.planning.plan import Plan, outline
from rivers.results import RunResult
from rivers.steps.capture import routed_logs, routed_streams
from rivers.steps.messages import Message, Outcome, Report
from rivers.steps.scope import THREAD_PREFIX

_TICK = 0.05


class _Signal(Enum):
    CANCEL = auto()
    INTERRUPT = auto()
    CHORE_DONE = auto()


class Run:
    def __init__(self, plan: Plan, options: RunOptions, store: Store) -> None:
        """Takes the definitions and their globals as they are now. Nothing runs yet."""
        self.id = options.run_id
        self.status: RunStatus = "Running"
        self._plan, self._options, self._store = plan, options, store
        self._inbox: SimpleQueue[Message | _Signal] = SimpleQueue()
        self._chores: Chores = SimpleQueue()
        self._chores_due = 0
        self._is_canceled = self._is_interrupted = False
        self._fault: BaseException | None = None
        self._ended = threading.Event()
        nodes = [o.name for step in plan.steps.values() if not step.parent for o in step.outputs]
        self._recorder = Recorder(
            store, self.id, options.job, options.tags, nodes, resume=options.resume
        )
        try:
            scales = Scales(store.values.folder, str(self._recorder.number))
            self.reuse = Reuse(plan, options, store, self._recorder)
            self._dispatch = Dispatch(
                plan, options, self.reuse, scales, self._chores, self._inbox.put
            )
        except BaseException:
            self._recorder.withdraw()
            raise

    def execute(self, listener: Listener) -> tuple[RunResult, BaseException | None]:
        """The result, and the exception of the first step that failed."""
        stream = Stream(self._recorder, listener, self._options.secrets)
        conductor = Conductor(
            self._plan,
            self._options,
            self._store,
            self._recorder,
            self._dispatch,
            self.reuse,
            stream,
            self._post,
        )
        loop = functools.partial(self._conduct, conductor, stream)
        with routed_streams, routed_logs:
            threading.Thread(target=loop, name=f"{THREAD_PREFIX}run", daemon=True).start()
            try:
                while chore := self._chores.get():
                    chore()
            except BaseException:
                self._inbox.put(_Signal.INTERRUPT)
                self._ended.wait()
                raise
        if self._fault:
            raise self._fault
        success = not (self._is_canceled or conductor.ledger.lost)
        return conductor.ledger.result(self.id, success=success), conductor.ledger.first_error()

    def cancel(self) -> None:
        self._inbox.put(_Signal.CANCEL)

    def _post(self, chore: Callable[[Report], None]) -> None:
        def on_caller() -> None:
            chore(self._inbox.put)
            self._inbox.put(_Signal.CHORE_DONE)

        self._chores_due += 1
        self._chores.put(on_caller)

    def _conduct(self, conductor: Conductor, stream: Stream) -> None:
        try:
            steps = outline(self._plan.graph, self._plan.steps)
            stream.emit(RunStart(self.id, steps, self._options.job, self._options.tags))
            self._loop(conductor, stream)
        except BaseException as fault:
            self._fault = fault
            for lane in self._dispatch.lanes.values():
                lane.cancel()
        try:
            for lane in self._dispatch.lanes.values():
                lane.close()
            self.reuse.close()
            stream.flush()
            self._store.sweep(self._recorder.number)
        except BaseException as fault:
            self._fault = self._fault or fault
        try:
            self.status = "Failure" if self._fault or conductor.ledger.lost else "Success"
            self.status = "Canceled" if self._is_canceled else self.status
            stream.emit(RunEnd(self.status))
            stream.flush()
            keep_within_limit(self._store, self._recorder.bytes_in_files)
        except BaseException as fault:
            self._fault = self._fault or fault
            self.status = "Failure"
            self._recorder.abandon()
        self._ended.set()
        self._chores.put(None)

    def _loop(self, conductor: Conductor, stream: Stream) -> None:
        next_tick = time.monotonic() + _TICK
        while True:
            conductor.advance()
            if conductor.scheduler.done and (self._is_interrupted or not self._chores_due):
                return
            wake = min(next_tick, conductor.alarms[0][0]) if conductor.alarms else next_tick
            with suppress(Empty):
                self._hear(conductor, self._inbox.get(timeout=max(0, wake - time.monotonic())))
            if time.monotonic() >= next_tick:
                self._tick(conductor, stream)
                next_tick = time.monotonic() + _TICK

    def _hear(self, conductor: Conductor, message: Message | _Signal) -> None:
        if not isinstance(message, _Signal):
            conductor.hear(message)
        elif message is _Signal.CHORE_DONE:
            self._chores_due -= 1
        else:
            self._is_canceled = True
            self._is_interrupted |= message is _Signal.INTERRUPT
            conductor.scheduler.halt()
            for lane in self._dispatch.lanes.values():
                lane.cancel()
        if self._is_interrupted:
            # The calling thread has left, and an async step may be deaf to cancellation.
            for key in [key for key, (lane, _) in conductor.running.items() if lane != WORKERS]:
                conductor.hear(Outcome(key, canceled=True))

    def _tick(self, conductor: Conductor, stream: Stream) -> None:
        for lane in self._dispatch.lanes.values():
            lane.poll()
        stream.flush()
        if not self._is_canceled and self._recorder.is_cancel_requested():
            self.cancel()
        if conductor.is_refused:
            conductor.is_refused = False
            self._store.recover()
            conductor.scheduler.reopen()
