"""What the engine asks of an executor."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from rivers.pickling.shipping import Parcel
from rivers.steps.messages import Request, Work


class Packed(NamedTuple):
    work: Work
    parcel: Parcel | None = None
    resources: Mapping[str, float] = {}
    """For Dask."""


class Lane(Protocol):
    """Reports exactly one `Outcome` or `Unloadable` for each request, from any thread."""

    capacity: int

    def submit(self, packed: Packed, request: Request) -> None: ...

    def poll(self) -> None:
        """Passes on what running steps have printed."""

    def cancel(self) -> None: ...

    def close(self) -> None: ...
