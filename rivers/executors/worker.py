"""The calling process's handle on one loky worker. One process a slot: a death costs one step."""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from rivers.executors.protocol import Finished, Release, Released
from rivers.executors.spool import Spools
from rivers.executors.worker_main import serve
from rivers.pickling.origins import file_signature
from rivers.pickling.unpickler import Unpickler
from rivers.steps.scope import THREAD_PREFIX

_PATIENCE = 10.0


class Died(NamedTuple):
    exit_code: int | None


class Worker:
    def __init__(self) -> None:
        from loky.backend.context import get_context

        context = get_context("loky")
        self._spools = Spools()
        self._channel, far_channel = context.Pipe()
        far_lifeline, self._lifeline = context.Pipe(duplex=False)
        paths = self._spools.paths
        self._process = context.Process(target=serve, args=(far_channel, far_lifeline, paths))
        self._process.start()
        far_channel.close()
        far_lifeline.close()
        self.pid: int = self._process.pid
        self.is_alive = True
        self.listener: Callable[[Worker, object], None] | None = None
        self._imported: dict[str, tuple[str, object]] = {}
        self._released = threading.Event()
        self._sending = threading.Lock()
        self._reader = threading.Thread(
            target=self._read, name=f"{THREAD_PREFIX}worker", daemon=True
        )
        self._reader.start()

    def send(self, message: object) -> None:
        self.send_bytes(pickle.dumps(message, 5))

    def send_bytes(self, content: bytes) -> None:
        with self._sending, suppress(OSError):  # The reader will report the death.
            self._channel.send_bytes(content)

    def is_current(self, module_files: Mapping[str, str] | None) -> bool:
        """Whether the user's modules that it holds are still the ones that it would import.

        `module_files` is given where the run was started by another process.
        """

        def file_of(name: str) -> object:
            if module_files is None:
                return getattr(sys.modules.get(name), "__file__", None)
            return module_files.get(name)

        return self.is_alive and all(
            file_signature(file) == signature and file_of(name) == file
            for name, (file, signature) in self._imported.items()
        )

    def forward_prints(self, upto: list[int] | None = None) -> None:
        with self._spools.lock:
            for printing in self._spools.read(upto):
                self._tell(printing)

    def discard_prints(self) -> None:
        self._spools.empty()

    def release(self, tokens: list[str]) -> None:
        """Tears these resources down, and waits for that."""
        self._released.clear()
        self.send(Release(tokens))
        if self.is_alive:
            self._released.wait(_PATIENCE)

    def stop(self) -> None:
        """Lets it tear its resources down first."""
        self.send(None)
        self._reader.join(_PATIENCE)
        self.kill()

    def kill(self) -> None:
        if self.is_alive:
            with suppress(OSError):
                os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def _tell(self, message: object) -> None:
        if listener := self.listener:
            listener(self, message)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                printed, message = Unpickler(self._channel.recv_bytes()).load()
                if any(printed):
                    self.forward_prints(printed)
                if isinstance(message, Finished):
                    self._imported |= message.imported
                if isinstance(message, Released):
                    sys.stderr.write(message.faults)
                    self._released.set()
                else:
                    self._tell(message)
        self.is_alive = False
        if hasattr(os, "killpg"):
            # Until it is joined, its id cannot pass to another process.
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        self._lifeline.close()
        self._process.join()
        self.forward_prints()
        self._spools.close()
        with self._sending:
            self._channel.close()
        self._released.set()
        self._tell(Died(self._process.exitcode))
