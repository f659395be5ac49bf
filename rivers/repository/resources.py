"""Keeps each resource set up for as long as any repository holds it, and no longer."""

import copy
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from rivers.executors.pool import POOL
from rivers.fingerprints.facts import Facts
from rivers.fingerprints.values import value_hash
from rivers.pickling.data import dump_bytes
from rivers.steps.resources import Lease, ready, tear_down


@dataclass
class _Held:
    lease: Lease
    fields: object
    holders: set[int] = field(default_factory=set)


_lock = threading.RLock()
_held: dict[int, _Held] = {}


class Resources:
    def hold(self, resources: Mapping[str, object], *, set_up: bool = False) -> None:
        """Holds just these. One whose fields have changed is torn down, to be set up anew."""
        wanted = {id(item): name for name, item in resources.items() if _has_setup(item)}
        with _lock:
            gone = []
            for key, held in list(_held.items()):
                if key not in wanted:
                    held.holders.discard(id(self))
                if not held.holders:
                    gone.append(_held.pop(key).lease.token)
                elif key in wanted and held.fields != (fields := _fields(held.lease.resource)):
                    gone.append(held.lease.token)
                    held.lease, held.fields = held.lease._replace(token=os.urandom(8).hex()), fields
            if gone:
                POOL.release(gone)
                sys.stderr.write(tear_down(gone))
            for key, name in wanted.items():
                resource = resources[name]
                if key not in _held:
                    lease = Lease(os.urandom(8).hex(), name, resource, _private_state(resource))
                    _held[key] = _Held(lease, _fields(resource))
                _held[key].holders.add(id(self))
                if set_up:
                    ready(_held[key].lease)
                    _held[key].fields = _fields(resource)

    def lease(self, resource: object) -> object:
        held = _held.get(id(resource))
        return held.lease if held else resource


def _has_setup(resource: object) -> bool:
    return hasattr(type(resource), "model_fields") and hasattr(resource, "setup")


def _fields(resource: Any) -> object:
    try:
        return value_hash(dict(resource), Facts(), {})
    except Exception:
        return [id(value) for _, value in resource]


def _private_state(resource: Any) -> dict[str, object]:
    """As it is before `setup`, less what cannot travel. That starts from its default elsewhere."""
    state = {}
    for name, value in {**vars(resource), **(resource.__pydantic_private__ or {})}.items():
        if name.startswith("_"):
            with suppress(Exception):
                dump_bytes(value)
                state[name] = copy.copy(value)
    return state
