"""Runs steps on worker processes."""

import linecache
import logging
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from rivers.definitions.retries import FailureReason
from rivers.events import Printed, StepStart
from rivers.exceptions import ExecutionError
from rivers.executors.base import Packed
from rivers.executors.pool import POOL
from rivers.executors.protocol import Assignment, Fetch, Finished, Logged
from rivers.executors.spool import Printing
from rivers.executors.surroundings import Surroundings
from rivers.executors.worker import Died, Worker
from rivers.pickling.shipping import Unshippable, pack_global
from rivers.pickling.sources import place_of
from rivers.pickling.weighing import Scales
from rivers.steps.failures import failed, unpack_error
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
        self._scales, self._report = scales, report
        self._slots: dict[Worker, _Slot] = {}
        self._fetched: dict[Fetch, bytes] = {}
        self._lock = threading.Lock()
        self._is_canceled = False

    def submit(self, packed: Packed, request: Request) -> None:
        assert packed.parcel is not None
        with self._lock:
            worker, slot = self._free_slot()
            slot.step = request.key
        cells = {}
        for filename in packed.parcel.filenames:
            entry = linecache.cache.get(filename, ())
            # Source that has no time stamp is held only in this process's memory.
            if filename not in slot.cells_sent and len(entry) == 4 and entry[1] is None:
                slot.cells_sent.add(filename)
                cells[filename] = place_of(filename), entry[2]
        self._report(StepStart(request.key, request.attempt, f"worker {slot.number}"))
        worker.send(
            Assignment(request, packed.parcel.content, cells, packed.work.foresight.libraries)
        )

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
            case Finished(outcome, chain, _):
                if isinstance(outcome, Outcome) and chain:
                    outcome = outcome._replace(error=unpack_error(chain))
                slot.step = None
                self._report(outcome)
            case Logged(fields):
                _log_here(logging.makeLogRecord(fields))
            case Fetch():
                worker.send_bytes(self._fetch(message))
            case Died(exit_code):
                with self._lock:
                    del self._slots[worker]
                if slot.step and self._is_canceled:
                    self._report(Outcome(slot.step, canceled=True))
                elif slot.step:
                    self._report(_death(slot.step, exit_code))
            case Printing(stream, text):
                if step := slot.step:
                    self._report(Printed(step, stream, text))
            case _:
                self._report(message)  # type: ignore[arg-type]

    def _fetch(self, wanted: Fetch) -> bytes:
        if wanted not in self._fetched:
            namespace, content = getattr(sys.modules.get(wanted.module), "__dict__", {}), b""
            if wanted.name in namespace:
                with suppress(Unshippable):
                    content = pack_global(self._scales, namespace, wanted.name).content
            self._fetched[wanted] = content
        return self._fetched[wanted]


def _log_here(record: logging.LogRecord) -> None:
    """To files and the like. A console would only repeat what is shown under the step."""
    logger: logging.Logger | None = logging.getLogger(record.name)
    while logger:
        for handler in logger.handlers:
            if type(handler) is not logging.StreamHandler and record.levelno >= handler.level:
                handler.handle(record)
        logger = logger.parent if logger.propagate else None


def _death(step: str, exit_code: int | None) -> Outcome:
    reason = FailureReason.INFRASTRUCTURE
    cause = f"exited with code {exit_code}. Look for a call to os._exit, or a crash in native code."
    if exit_code == -9:
        reason = FailureReason.OUT_OF_MEMORY
        cause = (
            "was killed (SIGKILL), which mostly means that memory ran out. "
            "Use fewer workers, or reserve memory with compute=rs.Compute(memory=...)."
        )
    elif exit_code and -exit_code in set(signal.Signals):
        cause = f"died of {signal.Signals(-exit_code).name}. Its stderr may say where."
    return failed(step, ExecutionError(f"{step}: its worker {cause}"), reason)
