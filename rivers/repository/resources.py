"""A repository's resources: which are set up, and which of their fields are secret."""

import os
from collections.abc import Iterable

from rivers.executors.pool import POOL
from rivers.steps.resources import Lease, ready, tear_down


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
