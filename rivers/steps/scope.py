"""Which step or hook is the running code working for?"""

import threading
from contextvars import ContextVar
from typing import ClassVar, Self

from rivers.events import Displayed, Preview, Printed, Stream
from rivers.steps.contacts import Contacts
from rivers.steps.messages import Report
from rivers.steps.previews import preview

THREAD_PREFIX = "rivers-"
_current: ContextVar["Scope | None"] = ContextVar("scope", default=None)


class Scope:
    """Entered around a step or a hook. It also covers the threads that start while it lasts."""

    owns_process: ClassVar[bool] = False
    """True in a worker, where every thread works for the one step."""
    _on_threads: ClassVar[list["Scope"]] = []

    def __init__(
        self,
        step: str,
        report: Report,
        hook: str | None = None,
        *,
        has_thread: bool = True,
        contacts: Contacts | None = None,
    ) -> None:
        self.contacts = contacts
        self._step, self._report, self._hook = step, report, hook
        self._has_thread = has_thread
        self._is_open = False

    def __enter__(self) -> Self:
        self._is_open = True
        self._token = _current.set(self)
        if self._has_thread:
            self._bystanders = [] if self.owns_process else threading.enumerate()
            self._on_threads.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        if self._has_thread:
            self._on_threads.remove(self)
        _current.reset(self._token)

    @classmethod
    def current(cls) -> "Scope | None":
        scope = _current.get()
        if scope is not None and scope._is_open:
            return scope
        if cls._on_threads:
            thread = threading.current_thread()
            if not thread.name.startswith(THREAD_PREFIX):
                return next((s for s in cls._on_threads[::-1] if thread not in s._bystanders), None)
        return None

    def write(self, stream: Stream, text: str) -> None:
        if text:
            self._report(Printed(self._step, stream, text, self._hook))

    def display(self, value: object) -> None:
        self.show(preview(value))

    def show(self, picture: Preview) -> None:
        self._report(Displayed(self._step, picture, self._hook))
