"""A run in the background."""

import threading
from contextlib import AbstractContextManager, ExitStack

from rivers.engine.run import Run
from rivers.engine.stream import Listener
from rivers.events import RunStatus
from rivers.results import RunResult
from rivers.steps.scope import THREAD_PREFIX

active: set["RunHandle"] = set()


class RunHandle:
    def __init__(
        self, run: Run, watch: AbstractContextManager[Listener], *, raise_on_error: bool
    ) -> None:
        self.run_id = run.id
        self.status: RunStatus = "Running"
        self._run: Run | None = run
        self._result: RunResult | None = None
        self._error: BaseException | None = None
        self._ended = threading.Event()
        # Entered here, so that a view appears under the cell that started the run.
        watching = ExitStack()
        listener = watching.enter_context(watch)

        def carry_out() -> None:
            try:
                with watching:
                    self._result, error = run.execute(listener)
                self._error = error if raise_on_error else None
            except BaseException as fault:
                self._error = fault
            self.status, self._run = run.status, None
            active.discard(self)
            self._ended.set()

        active.add(self)
        threading.Thread(target=carry_out, name=f"{THREAD_PREFIX}background").start()

    def wait(self, timeout: float | None = None) -> RunResult:
        """Gives or raises what `materialize` would have, or else raises TimeoutError."""
        if not self._ended.wait(timeout):
            raise TimeoutError(f"The run {self.run_id} is still going. Wait again, or cancel it.")
        if self._error is not None:
            raise self._error
        assert self._result is not None
        return self._result

    def cancel(self) -> None:
        """Stops running and queued steps and keeps what has finished. `wait` tells when."""
        if run := self._run:
            run.cancel()

    def __repr__(self) -> str:
        return f"RunHandle({self.run_id!r}, {self.status})"


def cancel_all() -> int:
    """Gives how many were going."""
    running = list(active)
    for run in running:
        run.cancel()
    return len(running)
