"""A repository's resources: which are set up, and which of their fields are secret."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rivers.executors.pool import POOL
from rivers.steps.resources import Lease, ready, tear_down

SECRET_NAME = re.compile(r"(?i)key|token|secret|password|credential")
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
# Blanking every "a" or "1" would ruin the logs, and hide nothing.
_SHORTEST_SECRET = 6


class Resources:
    def __init__(self) -> None:
        self._leases: dict[int, Lease] = {}

    def hold(self, resources: Iterable[object]) -> None:
        """Sets these up in this process, and tears down any others."""
        wanted = {id(item): item for item in resources if _has_setup(item)}
        gone = [self._leases.pop(key).token for key in list(self._leases) if key not in wanted]
        if gone:
            POOL.release(gone)
            tear_down(gone)
        for key, resource in wanted.items():
            ready(self._leases.setdefault(key, Lease(os.urandom(8).hex(), resource)))

    def lease(self, resource: object) -> object:
        return self._leases.get(id(resource), resource)


def _has_setup(resource: object) -> bool:
    return hasattr(type(resource), "model_fields") and hasattr(resource, "setup")


def secrets_in(holders: Iterable[object]) -> frozenset[str]:
    found = (text for holder in holders for text in _secrets("", holder))
    return frozenset(text for text in found if len(text) >= _SHORTEST_SECRET)


def _secrets(name: str, value: Any, depth: int = 4) -> Iterator[str]:
    if hasattr(value, "get_secret_value"):
        yield from _secrets("secret", value.get_secret_value(), depth)
    elif isinstance(value, str):
        yield from [value] if SECRET_NAME.search(name) else URL_PASSWORD.findall(value)
    elif depth and (isinstance(value, Mapping) or hasattr(type(value), "model_fields")):
        for field, item in dict(value).items():
            yield from _secrets(str(field), item, depth - 1)
