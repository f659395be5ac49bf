"""One run. The calling thread runs users' code, and a second thread keeps time.

So workers are fed and history is written while an in-process step or a hook is busy.
"""

import functools
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from queue import Empty, SimpleQueue

from rivers.engine.aftermath import Aftermath
from rivers.engine.conductor import Conductor
from rivers.engine.dispatch import IN_PROCESS, Dispatch
from rivers.engine.legs import Legs
from rivers.engine.mailbox import Mailbox
from rivers.engine.options import RunOptions
from rivers.engine.reuse import Reuse
from rivers.engine.stream import Listener, Stream, opening_events
from rivers.events import Event, RunEnd, RunStatus
from rivers.executors.in_process import Chores
from rivers.history.eviction import keep_within_limit
from rivers.history.recorder import Recorder
from rivers.history.store import Store
from rivers.pickling.weighing import Scales
from rivers.planning.expansion import batched
from rivers.planning.plan import Plan
from rivers.results import RunResult
from rivers.steps.capture import routed_logs, routed_streams
from rivers.steps.messages import Message, Outcome, Product, Report
from rivers.steps.scope import THREAD_PREFIX

_TICK = 0.05


class _Signal(Enum):
    CLOCK = auto()
    CANCEL = auto()
    INTERRUPT = auto()
    CHORE_DONE = auto()


class Run:
    def __init__(self, plan: Plan, options: RunOptions, store: Store) -> None:
        """Takes the definitions and their globals as they are now. Nothing runs yet."""
        self.id, self._began = options.run_id, time.time_ns()
        self.status: RunStatus = "Running"
        self._options, self._store = options, store
        self._mailbox: Mailbox[Message | _Signal] = Mailbox(self._handle)
        self._chores: Chores = SimpleQueue()
        self._chores_due = 0
        self._is_canceled = self._is_interrupted = self._is_over = False
        self._fault: BaseException | None = None
        self._next_tick = time.monotonic() + _TICK
        self._wake, self._ended = threading.Event(), threading.Event()
        recorder = Recorder(
            store, options.facts, plan.public_names, options.beginning, options.secrets
        )
        self._recorder, self._stream = recorder, Stream(recorder, options.secrets)
        try:
            self.reuse: Reuse | Aftermath = (
                Aftermath(plan, store, recorder)
                if options.facts.action
                else Reuse(plan, options, store, recorder)
            )
            due = self.reuse.remaining(plan)
            due = batched(due, options.strategy, split_at_gaps=options.wish is not None)
            self._opening = opening_events(plan, due, options.facts, self._began)
            legs = Legs(due, options.backfill, options.strategy, self.id, recorder)
            if options.backfill:
                recorder.describe_backfill(legs.described(options.backfill))
            scales = Scales(store.values.folder, str(recorder.number))
            self._dispatch = Dispatch(due, options, self.reuse, scales, self._chores, self._report)
            parts = self._dispatch, self.reuse, legs, self._stream, self._post
            self._conductor = Conductor(due, options, store, recorder, *parts)
        except BaseException:
            recorder.withdraw()
            raise
        # An interrupt can come between this and `execute`.
        self._if_never_started = weakref.finalize(self, recorder.abandon)

    def execute(self, listener: Listener) -> tuple[RunResult, BaseException | None]:
        """The result, and the exception of the first step that failed."""
        self._if_never_started.detach()
        self._stream.listener = listener
        for event in self._opening:
            self._mailbox.leave(event)
        clock = threading.Thread(target=self._keep_time, name=f"{THREAD_PREFIX}run", daemon=True)
        with routed_streams, routed_logs, self._mailbox.shielded(_Signal.CANCEL):
            try:
                clock.start()
                while chore := self._next_chore():
                    chore()
            except BaseException:
                self._signal(_Signal.INTERRUPT)
                self._ended.wait(None if clock.ident else 0)
                raise
        ledger = self._conductor.ledger
        # These refer back to the run. Left alone, all that it holds would wait for a collection.
        del self._conductor, self._dispatch, self.reuse
        self._mailbox.close()
        if self._fault:
            raise self._fault
        return ledger.result(self.id, success=self.status == "Success"), ledger.first_error()

    def _next_chore(self) -> Callable[[], None] | None:
        """The system may give an interrupt to another thread, and that wakes nothing here."""
        while True:
            with suppress(Empty):
                return self._chores.get(timeout=_TICK)

    def withdraw(self) -> None:
        """For a run that was prepared only to see what it would do."""
        self._if_never_started.detach()
        self._recorder.withdraw()

    def cancel(self) -> None:
        self._signal(_Signal.CANCEL)

    def _signal(self, signal: _Signal) -> None:
        self._mailbox.leave(signal)
        self._wake.set()

    def _report(self, message: Message) -> None:
        # Events and products come from inside a step, where all that is done counts as its own.
        if isinstance(message, Event):
            self._mailbox.leave(message)
        elif isinstance(message, Product):
            self._mailbox.leave(message)
            self._wake.set()
        else:
            self._mailbox.deliver(message)

    def _post(self, chore: Callable[[Report], None]) -> None:
        self._chores_due += 1
        self._chores.put(functools.partial(chore, self._report))
        self._chores.put(functools.partial(self._mailbox.deliver, _Signal.CHORE_DONE))

    def _keep_time(self) -> None:
        while True:
            self._wake.clear()
            self._mailbox.deliver(_Signal.CLOCK)
            if self._is_over:
                break
            due = min([self._next_tick, *(alarm for alarm, _ in self._conductor.alarms[:1])])
            self._wake.wait(max(due - time.monotonic(), 0.001))
        self._close()
        self._ended.set()
        self._chores.put(None)

    def _handle(self, messages: deque[Message | _Signal]) -> None:
        if self._is_over:
            messages.clear()
            return
        conductor, first_alarm = self._conductor, self._conductor.alarms[:1]
        try:
            while messages:
                while messages:
                    self._hear(messages.popleft())
                conductor.advance()
            is_idle = self._is_interrupted or not self._chores_due
            self._is_over = conductor.scheduler.done and is_idle
        except BaseException as fault:
            self._fault, self._is_over = fault, True
        if self._is_over or conductor.alarms[:1] != first_alarm:
            self._wake.set()

    def _hear(self, message: Message | _Signal) -> None:
        conductor = self._conductor
        if not isinstance(message, _Signal):
            conductor.hear(message)
        elif message is _Signal.CHORE_DONE:
            self._chores_due -= 1
        elif message is _Signal.CLOCK:
            if time.monotonic() >= self._next_tick:
                self._tick()
                self._next_tick = time.monotonic() + _TICK
        else:
            self._is_canceled = True
            self._is_interrupted |= message is _Signal.INTERRUPT
            conductor.scheduler.halt()
            for lane in self._dispatch.lanes.values():
                lane.cancel()
        if self._is_interrupted:
            # The calling thread has left, and an async step may be deaf to cancellation.
            for key in [key for key, (lane, _) in conductor.running.items() if lane in IN_PROCESS]:
                conductor.hear(Outcome(key, canceled=True))

    def _tick(self) -> None:
        for lane in self._dispatch.lanes.values():
            lane.poll()
        self._stream.flush()
        if not self._is_canceled and self._recorder.is_cancel_requested():
            self.cancel()
        if self._conductor.is_refused:
            self._conductor.is_refused = False
            self._store.recover()
            self._conductor.scheduler.reopen()

    def _close(self) -> None:
        """A fault here, such as a full disk, must not keep the run from being marked as ended."""
        try:
            for lane in self._dispatch.lanes.values():
                if self._fault:
                    lane.cancel()
                lane.close()
            self.reuse.close()
            self._stream.flush()
            self._store.sweep(self._recorder.number)
        except BaseException as fault:
            self._fault = self._fault or fault
        has_failed = self._fault or self._conductor.ledger.lost
        self.status = "Canceled" if self._is_canceled else "Failure" if has_failed else "Success"
        try:
            self._stream.emit(RunEnd(self.status))
            self._stream.flush()
            keep_within_limit(self._store, self._recorder.bytes_in_files)
        except BaseException as fault:
            self._fault, self.status = self._fault or fault, "Failure"
            self._recorder.abandon()
