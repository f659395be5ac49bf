"""Sets each resource up once in a process, and tears it down once."""

import inspect
import threading
import traceback
from collections.abc import Iterable
from typing import Any, NamedTuple

from rivers.exceptions import ConfigurationError

_lock = threading.RLock()
_live: dict[str, Any] = {}
_globals: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
"""In a worker, a step's globals go when it ends, and a `teardown` from a cell needs them later."""


class Lease(NamedTuple):
    """A resource that has a `setup`, with a token that is the same in every process."""

    token: str
    name: str
    resource: Any
    private: dict[str, object]

    def __reduce__(self) -> tuple[Any, ...]:
        # What setup() made here is of no use elsewhere, so the resource goes as it was before.
        unbuilt = _Unbuilt(type(self.resource), dict(self.resource))
        return Lease, (self.token, self.name, unbuilt, self.private)


class _Unbuilt(NamedTuple):
    kind: Any
    fields: dict[str, Any]


def ready(held: Any) -> Any:
    """The resource or the handler itself, set up if it has to be."""
    if not isinstance(held, Lease):
        return held
    token, name, resource, private = held
    with _lock:
        if isinstance(resource, _Unbuilt):
            kind, fields = resource
            namespace = getattr(getattr(kind, "teardown", None), "__globals__", {})
            if namespace.get("__name__") == "__main__":
                _globals[token] = namespace, dict(namespace)
            if token in _live:
                # Each step brings the class anew, with the globals of its own run.
                object.__setattr__(_live[token], "__class__", kind)
                return _live[token]
            resource = kind.model_construct(**fields)
            for attribute, value in private.items():
                setattr(resource, attribute, value)
        if token not in _live:
            _set_up(name, resource)
            _live[token] = resource
        return _live[token]


def _set_up(name: str, resource: Any) -> None:
    if any(inspect.iscoroutinefunction(getattr(resource, m, None)) for m in ("setup", "teardown")):
        raise ConfigurationError(
            f"The resource {name!r} has an async setup() or teardown(), which nothing would await. "
            "Make them plain, and open async clients inside the step."
        )
    try:
        resource.setup()
    except Exception as error:
        error.add_note(f"Raised by setup() of the resource {name!r}.")
        raise


def tear_down(tokens: Iterable[str] | None = None) -> str:
    """Gives the tracebacks of those that failed, since the others still have to be closed."""
    faults = ""
    with _lock:
        for token in reversed(list(_live if tokens is None else tokens)):
            namespace, as_it_was = _globals.pop(token, ({}, {}))
            namespace.update(as_it_was)
            if hasattr(resource := _live.pop(token, None), "teardown"):
                try:
                    resource.teardown()
                except Exception:
                    faults += traceback.format_exc()
    return faults
