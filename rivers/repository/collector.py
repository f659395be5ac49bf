"""Keeps Python's cycle collector out of the way while a large graph is read or planned."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 5_000
_unexamined = 0


@contextmanager
def collector_paused() -> Iterator[None]:
    """All that is made here stays alive, and making it would set off passes over the whole heap."""
    was_enabled = gc.isenabled()
    if was_enabled and _unexamined:
        gc.collect(1)  # Or the user's young garbage would be aged along with our objects.
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            _age_young_objects()
            gc.enable()


def _age_young_objects() -> None:
    """Moves them to the oldest generation, which they would else reach by being walked twice.

    The collector does not count those towards its next full pass, so one is made here whenever
    they add up to the size of the heap.
    """
    global _unexamined
    young = gc.get_count()[0]
    # A program that has frozen its own heap must not have it thawed.
    if young < _MANY_OBJECTS or gc.get_freeze_count() > _MANY_OBJECTS:
        return
    gc.freeze()
    gc.unfreeze()
    _unexamined += young
    if _unexamined > sys.getallocatedblocks():
        _unexamined = 0
        gc.collect()
