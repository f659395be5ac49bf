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
    """Entered around a step or a hook."""

    owns_process: ClassVar[bool] = False
    """True in a worker, where every thread works for the one step."""
    _of_process: ClassVar["Scope | None"] = None

    def __init__(
        self, step: str, report: Report, hook: str | None = None, contacts: Contacts | None = None
    ) -> None:
        self.contacts = contacts
        self._step, self._report, self._hook = step, report, hook
        self._is_open = False

    def __enter__(self) -> Self:
        self._is_open = True
        self._token = _current.set(self)
        if self.owns_process and Scope.current_of_process() is None:
            Scope._of_process = self
        return self

    def __exit__(self, *_: object) -> None:
        self._is_open = False
        _current.reset(self._token)

    @classmethod
    def current(cls) -> "Scope | None":
        scope = _current.get() or vars(threading.current_thread()).get("_rivers_scope")
        return scope if scope is not None and scope._is_open else cls.current_of_process()

    @classmethod
    def current_of_process(cls) -> "Scope | None":
        scope = cls._of_process
        return scope if scope is not None and scope._is_open else None

    def adopt(self, thread: threading.Thread) -> None:
        """A thread that a step starts works for that step. Context variables do not tell it so."""
        if not thread.name.startswith(THREAD_PREFIX):
            vars(thread)["_rivers_scope"] = self

    def write(self, stream: Stream, text: str) -> None:
        if text:
            self._report(Printed(self._step, stream, text, self._hook))

    def display(self, value: object) -> None:
        self.show(preview(value))

    def show(self, picture: Preview) -> None:
        self._report(Displayed(self._step, picture, self._hook))
