"""What the calling process does for a worker, wherever that worker is."""

import linecache
import logging
import signal
import sys
from collections.abc import Container
from contextlib import suppress

from rivers.definitions.retries import FailureReason
from rivers.exceptions import ExecutionError
from rivers.executors.base import Packed
from rivers.executors.protocol import Assignment, Fetch, Finished
from rivers.pickling.shipping import Parcel, Unshippable, pack_global
from rivers.pickling.sources import place_of
from rivers.pickling.weighing import Scales
from rivers.steps.failures import failed, unpack_error
from rivers.steps.messages import Outcome, Request, Unloadable


def assignment_for(packed: Packed, request: Request, sent: Container[str] = ()) -> Assignment:
    """`sent` has the cells whose source the worker holds already."""
    assert packed.parcel is not None
    cells = {}
    for filename in packed.parcel.filenames:
        entry = linecache.cache.get(filename, ())
        # Source that has no time stamp is held only in this process's memory.
        if filename not in sent and len(entry) == 4 and entry[1] is None:
            cells[filename] = place_of(filename), entry[2]
    return Assignment(request, packed.parcel.content, cells, packed.work.foresight.libraries)


class Globals:
    """Packs what workers ask for, once a run."""

    def __init__(self, scales: Scales) -> None:
        self._scales = scales
        self._packed: dict[Fetch, Parcel] = {}

    def __getitem__(self, wanted: Fetch) -> Parcel:
        if wanted not in self._packed:
            namespace = getattr(sys.modules.get(wanted.module), "__dict__", {})
            parcel = Parcel(b"", (), ())
            if wanted.name in namespace:
                with suppress(Unshippable):
                    parcel = pack_global(self._scales, namespace, wanted.name)
            self._packed[wanted] = parcel
        return self._packed[wanted]


def outcome_of(finished: Finished) -> Outcome | Unloadable:
    outcome, chain, _ = finished
    if isinstance(outcome, Outcome) and chain:
        return outcome._replace(error=unpack_error(chain))
    return outcome


def log_here(record: logging.LogRecord) -> None:
    """To files and the like. A console would only repeat what is shown under the step."""
    logger: logging.Logger | None = logging.getLogger(record.name)
    while logger:
        for handler in logger.handlers:
            if type(handler) is not logging.StreamHandler and record.levelno >= handler.level:
                handler.handle(record)
        logger = logger.parent if logger.propagate else None


def death(step: str, exit_code: int | None) -> Outcome:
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
