"""Runs steps on worker processes."""

import logging
import threading
from dataclasses import dataclass, field

from rivers.events import Printed, StepStart
from rivers.executors.base import Packed
from rivers.executors.hosting import Globals, assignment_for, death, log_here, outcome_of
from rivers.executors.pool import POOL
from rivers.executors.protocol import Fetch, Finished, Logged
from rivers.executors.spool import Printing
from rivers.executors.surroundings import Surroundings
from rivers.executors.worker import Died, Worker
from rivers.pickling.weighing import Scales
from rivers.steps.messages import Outcome, Report, Request


@dataclass
class _Slot:
    number: int
    step: str | None = None
    cells_sent: set[str] = field(default_factory=set)


class Workers:
    def __init__(self, capacity: int, threads: int, scales: Scales, report: Report) -> None:
        self.capacity = capacity
        self._surroundings = Surroundings.here(threads)
        self._globals, self._report = Globals(scales), report
        self._slots: dict[Worker, _Slot] = {}
        self._lock = threading.Lock()
        self._is_canceled = False

    def submit(self, packed: Packed, request: Request) -> None:
        with self._lock:
            worker, slot = self._free_slot()
            slot.step = request.key
        assignment = assignment_for(packed, request, slot.cells_sent)
        slot.cells_sent.update(assignment.cells)
        self._report(StepStart(request.key, request.attempt, f"worker {slot.number}"))
        worker.send(assignment)

    def _free_slot(self) -> tuple[Worker, _Slot]:
        for worker, slot in self._slots.items():
            if slot.step is None and worker.is_alive:
                return worker, slot
        taken = {slot.number for worker, slot in self._slots.items() if worker.is_alive}
        worker = POOL.take()
        self._slots[worker] = _Slot(min(set(range(1, len(taken) + 2)) - taken))
        worker.listener = self._hear
        worker.send(self._surroundings)
        return worker, self._slots[worker]

    def poll(self) -> None:
        for worker in list(self._slots):
            worker.forward_prints()

    def cancel(self) -> None:
        with self._lock:
            self._is_canceled = True
            for worker in [worker for worker, slot in self._slots.items() if slot.step]:
                worker.kill()

    def close(self) -> None:
        self.cancel()
        with self._lock:
            idle = [worker for worker, slot in self._slots.items() if slot.step is None]
        if idle:
            POOL.give_back(idle)

    def _hear(self, worker: Worker, message: object) -> None:
        """On the worker's reader thread."""
        slot = self._slots[worker]
        match message:
            case Finished():
                slot.step = None
                self._report(outcome_of(message))
            case Logged(fields):
                log_here(logging.makeLogRecord(fields))
            case Fetch():
                worker.send_bytes(self._globals[message].content)
            case Died(exit_code):
                with self._lock:
                    del self._slots[worker]
                if slot.step and self._is_canceled:
                    self._report(Outcome(slot.step, canceled=True))
                elif slot.step:
                    self._report(death(slot.step, exit_code))
            case Printing(stream, text):
                if step := slot.step:
                    self._report(Printed(step, stream, text))
            case _:
                self._report(message)  # type: ignore[arg-type]
