"""Sets each resource up once in a process, and tears it down once."""

import sys
import threading
import traceback
from collections.abc import Iterable
from typing import Any, NamedTuple

_lock = threading.RLock()
_live: dict[str, Any] = {}


class Lease(NamedTuple):
    """A resource that has a `setup`, with a token that is the same in every process."""

    token: str
    resource: Any

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the fields travel. What setup() made here is of no use elsewhere.
        return _lease_from_fields, (self.token, type(self.resource), dict(self.resource))


class _Unbuilt(NamedTuple):
    kind: Any
    fields: dict[str, Any]


def _lease_from_fields(token: str, kind: Any, fields: dict[str, Any]) -> Lease:
    return Lease(token, _Unbuilt(kind, fields))


def ready(held: Any) -> Any:
    """The resource or the handler itself, set up if it has to be."""
    if not isinstance(held, Lease):
        return held
    token, resource = held
    with _lock:
        if isinstance(resource, _Unbuilt):
            kind, fields = resource
            if token in _live:
                # Each step brings the class anew, with the globals of its own run.
                object.__setattr__(_live[token], "__class__", kind)
                return _live[token]
            resource = kind.model_construct(**fields)
        if token not in _live:
            resource.setup()
            _live[token] = resource
        return _live[token]


def tear_down(tokens: Iterable[str] | None = None) -> None:
    with _lock:
        for token in reversed(list(_live if tokens is None else tokens)):
            if hasattr(resource := _live.pop(token, None), "teardown"):
                try:
                    resource.teardown()
                except Exception:  # The others still have to be closed.
                    traceback.print_exc(file=sys.stderr)
