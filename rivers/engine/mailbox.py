"""Lets any thread hand a message to a run's bookkeeping, which one thread at a time carries out.

Whoever brings news that could start a step deals with it there and then. Waking another thread
for it would cost more than a small step does.
"""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    def __init__(self, handle: Callable[[deque[T]], None]) -> None:
        """`handle` is called until the queue is empty, and never raises."""
        self._handle: Callable[[deque[T]], None] = handle
        self._messages: deque[T] = deque()
        self._lock = threading.Lock()
        self._main = threading.main_thread().ident
        self._is_main_busy = False
        self._held_back: Callable[[], object] | None = None
        self.leave = self._messages.append
        """For news that can wait for the next delivery."""

    def deliver(self, message: T) -> None:
        self._messages.append(message)
        is_outermost = threading.get_ident() == self._main and not self._is_main_busy
        if is_outermost:
            self._is_main_busy = True
        # If the lock is taken, its holder looks again after letting go, and finds the message.
        while self._messages and self._lock.acquire(blocking=False):
            try:
                self._handle(self._messages)
            finally:
                self._lock.release()
        if is_outermost:
            self._is_main_busy = False
            interrupt, self._held_back = self._held_back, None
            if interrupt:
                interrupt()

    def close(self) -> None:
        """Messages that come later are dropped."""
        self._handle = deque.clear

    @contextmanager
    def shielded(self, interrupted: T) -> Iterator[None]:
        """Holds an interrupt back for as long as the main thread is doing the bookkeeping.

        The message `interrupted` is left as well, since whatever is running may swallow the error.
        """
        usual: Any = signal.getsignal(signal.SIGINT)
        if threading.get_ident() != self._main or not callable(usual):
            yield
            return

        def on_interrupt(number: int, frame: FrameType | None) -> None:
            if self._is_main_busy:
                self._held_back = lambda: on_interrupt(number, frame)
                return
            try:
                usual(number, frame)
            except KeyboardInterrupt:
                self.leave(interrupted)
                raise

        signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
