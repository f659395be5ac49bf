"""Sends what is printed or logged inside a `Scope` to that scope, and lets all else through."""

import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, TextIO

from rivers.definitions.contexts import STEP_LOGGER
from rivers.events import Stream
from rivers.steps.scope import Scope


class Shared:
    """A change to the whole process that overlapping runs share: the last one out undoes it."""

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change = change
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


class _RoutedStream:
    def __init__(self, name: Stream, original: TextIO) -> None:
        self._name, self.original = name, original

    def write(self, text: str) -> int:
        scope = Scope.current()
        if scope is None or not isinstance(text, str):
            return self.original.write(text)
        scope.write(self._name, text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        if Scope.current() is None:
            self.original.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)


@contextmanager
def _route_streams() -> Iterator[None]:
    names: tuple[Stream, ...] = ("stdout", "stderr")
    routed: dict[str, _RoutedStream] = {
        name: _RoutedStream(name, getattr(sys, name)) for name in names
    }
    vars(sys).update(routed)
    start = threading.Thread.start

    def start_in_scope(thread: threading.Thread) -> None:
        if scope := Scope.current():
            scope.adopt(thread)
        start(thread)

    threads: Any = threading.Thread
    threads.start = start_in_scope
    try:
        yield
    finally:
        threads.start = start
        for name, stream in routed.items():
            if getattr(sys, name) is stream:
                setattr(sys, name, stream.original)


class _ScopeHandler(logging.Handler):
    def __init__(self, otherwise: logging.Handler | None = None) -> None:
        super().__init__()
        self._otherwise = otherwise

    def emit(self, record: logging.LogRecord) -> None:
        if scope := Scope.current():
            name = "" if record.name in (STEP_LOGGER.name, "root") else f" {record.name}:"
            try:
                scope.write("logs", f"{record.levelname}{name} {self.format(record)}\n")
            except Exception:
                self.handleError(record)
        elif self._otherwise and record.levelno >= self._otherwise.level:
            self._otherwise.handle(record)


@contextmanager
def _route_logs() -> Iterator[None]:
    # A handler on a bare root logger would turn the user's basicConfig() into a no-op.
    root, last_resort, handler = logging.getLogger(), logging.lastResort, _ScopeHandler()
    logging.lastResort = _ScopeHandler(last_resort)
    if root.handlers:
        root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        logging.lastResort = last_resort


routed_streams = Shared(_route_streams)
routed_logs = Shared(_route_logs)
