"""Pickles values. A notebook's classes and functions go by name, to be bound to whatever the
notebook defines under that name when the value is loaded.
"""

import pickle
from types import FunctionType
from typing import Any

from rivers.pickling import rebuild
from rivers.pickling.by_value import ByValuePickler
from rivers.pickling.origins import Origin, look_up, namespace_origin
from rivers.pickling.reach import reach_of

_ATOMS = (int, float, str, bool, type(None))


def goes_by_name(code: Any) -> bool:
    current = look_up(code.__module__, code.__qualname__)
    # An instance may have been made before its class's cell was run again.
    return current is code or (
        isinstance(code, type)
        and isinstance(current, type)
        and (current.__module__, current.__qualname__) == (code.__module__, code.__qualname__)
    )


class _DataPickler(ByValuePickler):
    def reduce_code(self, code: Any, origin: Origin) -> Any:
        if goes_by_name(code):
            return rebuild.named, (code.__module__, code.__qualname__)
        return super().reduce_code(code, origin)

    def globals_of(self, function: FunctionType) -> dict[str, Any]:
        own = function.__globals__
        if namespace_origin(own) is not Origin.DETACHED:
            return {}
        return {name: own[name] for space, name in reach_of(function).bindings if space is own}


def dump_segments(value: object) -> list[bytes | memoryview]:
    """A pickle, and the large buffers that it refers to."""
    if type(value) in _ATOMS:
        return [pickle.dumps(value, 5)]
    return _DataPickler(out_of_band=True).segments(value)


def dump_bytes(value: object) -> bytes:
    return bytes(_DataPickler().segments(value)[0])
