"""What runs inside a worker process."""

import ctypes
import faulthandler
import gc
import importlib
import linecache
import logging
import os
import pickle
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from rivers.executors.notebook_habits import adopt_habits
from rivers.executors.protocol import (
    Assignment,
    Fetch,
    Finished,
    Logged,
    Preload,
    Release,
    Released,
    Rest,
)
from rivers.executors.spool import STREAMS, point_descriptors_at, remove
from rivers.executors.surroundings import Restorer, Surroundings
from rivers.pickling.arrival import Arrival
from rivers.pickling.origins import Origin, file_signature, module_origin
from rivers.pickling.sources import cell_names
from rivers.pickling.unpickler import Unpickler
from rivers.steps.capture import routed_logs
from rivers.steps.failures import PackedError, error_text, pack_error
from rivers.steps.messages import Outcome, Unloadable
from rivers.steps.resources import tear_down
from rivers.steps.scope import THREAD_PREFIX, Scope
from rivers.steps.step import finish, run_step
from rivers.steps.watching import watching

_TIDY_AFTER = 1.0


def serve(channel: Connection, lifeline: Connection, spools: list[str]) -> None:
    _detach(channel, lifeline, spools)
    Scope.owns_process = True
    with routed_logs, watching, suppress(EOFError, ConnectionError):
        _Server(channel, spools).serve()
    tear_down()
    _exit(spools)


def _detach(channel: Connection, lifeline: Connection, spools: list[str]) -> None:
    if hasattr(os, "setsid"):
        # An interrupt now reaches only the caller, which stops the busy workers and no others.
        os.setsid()
        os.register_at_fork(after_in_child=channel.close)
        for connection in (channel, lifeline):
            os.set_inheritable(connection.fileno(), False)
    else:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    point_descriptors_at(spools)
    for name in STREAMS.values():
        getattr(sys, name).reconfigure(
            encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False
        )
    faulthandler.enable(all_threads=False)

    def watch_caller() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        _exit(spools)

    threading.Thread(target=watch_caller, name=f"{THREAD_PREFIX}lifeline", daemon=True).start()


def _exit(spools: list[str]) -> None:
    """Takes along the programs that steps started, and waits for no thread of theirs."""
    remove(spools)
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def _give_memory_back() -> None:
    gc.collect()
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    with suppress(OSError, AttributeError, TypeError):  # Only glibc has it, or needs it.
        ctypes.CDLL(None).malloc_trim(0)


class _Server:
    def __init__(self, channel: Connection, spools: list[str]) -> None:
        self._channel, self._pid = channel, os.getpid()
        self._streams = sys.stdout, sys.stderr
        self._spools = [os.open(spool, os.O_RDONLY) for spool in spools]
        self._lock = threading.RLock()
        self._restorer: Restorer | None = None
        self._modules = set(sys.modules)
        self._module_count = 0

    def serve(self) -> None:
        if logging.lastResort:
            logging.lastResort.addFilter(self._forward_log)
        while True:
            match Unpickler(self._channel.recv_bytes()).load():
                case Assignment() as assignment:
                    self._send(self._run(assignment))
                case Surroundings() as surroundings:
                    self._restorer = Restorer(surroundings, self._restorer)
                case Release(tokens):
                    self._send(Released(tear_down(tokens)))
                case Preload(modules):
                    for module in modules:
                        with suppress(Exception):  # A step that needs it will say what is wrong.
                            importlib.import_module(module)
                case None:
                    return
                case Rest():
                    for filename in list(cell_names):
                        linecache.cache.pop(filename, None)
                    cell_names.clear()
                    if not self._channel.poll(_TIDY_AFTER):
                        _give_memory_back()

    def _run(self, assignment: Assignment) -> Finished:
        request, restorer = assignment.request, self._restorer
        assert restorer is not None
        for filename, (name, lines) in assignment.cells.items():
            linecache.cache[filename] = (sum(map(len, lines)), None, lines, filename)
            cell_names[filename] = name
        sys.stdout, sys.stderr = self._streams
        arrival = Arrival(self._fetch, request.store.folder)
        outcome: Outcome | Unloadable
        chain: PackedError = []
        try:
            restorer.restore()
            adopt_habits(assignment.libraries)
            _, work = arrival.unpack(assignment.parcel)
            restorer.restore_libraries(assignment.libraries)
        except BaseException as error:
            outcome = Unloadable(request.key, error_text(error))
        else:
            outcome = finish(run_step(work, request, self._send))
            if outcome.error is not None:
                outcome, chain = outcome._replace(error=None), pack_error(outcome.error)
        arrival.leave()
        return Finished(outcome, chain, self._newly_imported())

    def _newly_imported(self) -> dict[str, tuple[str, object]]:
        if len(sys.modules) == self._module_count:
            return {}
        new = sys.modules.keys() - self._modules
        self._modules |= new
        self._module_count = len(sys.modules)
        own = (name for name in new if module_origin(name) is Origin.LOCAL)
        files = {name: getattr(sys.modules[name], "__file__", None) for name in own}
        return {name: (file, file_signature(file)) for name, file in files.items() if file}

    def _forward_log(self, record: logging.LogRecord) -> bool:
        fields = {k: v for k, v in vars(record).items() if isinstance(v, str | int | float)}
        with suppress(Exception):  # The handler reports a message that cannot be formatted.
            self._send(Logged(fields | {"msg": logging.Formatter().format(record), "exc_text": ""}))
        return True

    def _fetch(self, module: str, name: str) -> bytes | None:
        with self._lock:
            self._send(Fetch(module, name))
            return self._channel.recv_bytes() or None

    def _send(self, message: object) -> None:
        """With how much has been printed so far, which lets the caller keep all in order."""
        if os.getpid() != self._pid:
            return  # A process that the step forked has no line to the caller.
        for stream in self._streams:
            with suppress(ValueError, OSError, RuntimeError):
                stream.flush()
        printed = [os.lseek(spool, 0, os.SEEK_END) for spool in self._spools]
        with self._lock:
            self._channel.send_bytes(pickle.dumps((printed, message), 5))
