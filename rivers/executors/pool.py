"""The idle workers of this process. All runs draw on them, so they stay warm between runs."""

import atexit
import functools
import threading
from collections.abc import Callable, Mapping

from rivers.executors.protocol import Preload, Rest
from rivers.executors.worker import Worker
from rivers.steps.scope import THREAD_PREFIX

IDLE_SECONDS = 600
_MOST_WARMED = 8


@functools.cache
def cpu_count() -> int:
    """The CPUs that this process may use, container quotas included."""
    import loky

    return int(loky.cpu_count())


class WorkerPool:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._idle: list[Worker] = []
        self._everyone: list[Worker] = []
        self.elsewhere: list[Callable[[list[str]], None]] = []
        """Each tears resources down in the pools of a cluster."""
        self._timer: threading.Timer | None = None

    def warm(self, count: int, modules: list[str]) -> None:
        """Has up to `count` workers ready, with these libraries loaded."""
        with self._lock:
            busy = sum(worker.is_alive for worker in self._everyone) - len(self._idle)
            workers = [self.take() for _ in range(min(count, _MOST_WARMED) - max(busy, 0))]
            for worker in workers:
                worker.send(Preload(modules))
            self.give_back(workers)

    def take(self, module_files: Mapping[str, str] | None = None) -> Worker:
        with self._lock:
            while self._idle:
                worker = self._idle.pop()
                if worker.is_current(module_files):
                    worker.discard_prints()
                    return worker
                worker.send(None)
            worker = Worker()
            self._everyone = [other for other in self._everyone if other.is_alive] + [worker]
            # multiprocessing waits for its children at exit, so this has to come before that.
            atexit.unregister(self._at_exit)
            atexit.register(self._at_exit)
            return worker

    def give_back(self, workers: list[Worker]) -> None:
        with self._lock:
            for worker in reversed(workers):
                worker.listener = None
                worker.send(Rest())
                self._idle.append(worker)
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(IDLE_SECONDS, self.stop_idle)
            self._timer.name, self._timer.daemon = f"{THREAD_PREFIX}idle", True
            self._timer.start()

    def release(self, tokens: list[str]) -> None:
        for release in (self.release_here, *self.elsewhere):
            release(tokens)

    def release_here(self, tokens: list[str]) -> None:
        with self._lock:
            for worker in self._idle:
                worker.release(tokens)

    def stop_idle(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for worker in idle:
            worker.stop()

    def _at_exit(self) -> None:
        self.stop_idle()
        for worker in self._everyone:
            worker.kill()


POOL = WorkerPool()
