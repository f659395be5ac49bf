"""Packs a step's code, and the globals that it reads, for a worker.

A parcel is a series of pickles with one memo, so objects that are one here are one there. Large
values are written once a run, and parcels point at them. Code in the user's own modules goes by
reference, and is then aligned with what this process holds.
"""

import abc
import functools
import sys
from collections import deque
from importlib.machinery import ModuleSpec
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from rivers.definitions.assets import Asset
from rivers.pickling import arrival, rebuild
from rivers.pickling.blobs import Blob
from rivers.pickling.by_value import ByValuePickler, Deferred, LruCache
from rivers.pickling.origins import Origin, file_signature, module_of, namespace_origin, settled
from rivers.pickling.reach import (
    Namespace,
    Reach,
    closure_of,
    members_of,
    reach_of,
    reach_of_class,
    reach_of_module,
)
from rivers.pickling.weighing import METHODS, NEVER_LARGE, Pointer, Scales

_ALWAYS_NAMED = (
    *(Asset, MethodType, classmethod, object, type, arrival.step_namespace),
    *(
        rebuild.code,
        rebuild.function,
        rebuild.fill_function,
        rebuild.empty_class,
        rebuild.fill_class,
    ),
)
_first_seen: dict[str, tuple[ModuleSpec, object]] = {}


class Unshippable(Exception):
    """Says which name keeps a step in the calling process."""


class Parcel(NamedTuple):
    content: bytes
    filenames: tuple[str, ...]
    """The files and cells that its code came from."""
    blobs: tuple[Blob, ...]
    """The large values that it points at."""


@functools.cache
def _opening(records: tuple[type, ...]) -> ByValuePickler:
    """What nearly every parcel names. Pickling a name imports it, and copying a memo is quicker."""
    pickler = ByValuePickler()
    pickler.dump((None, (*records, *_ALWAYS_NAMED)))
    return pickler


def pack(scales: Scales, *roots: object, records: tuple[type, ...]) -> Parcel:
    """`records` are our own classes that the roots are made of."""
    packer, opening = _Packer(scales), _opening(records)
    packer.file.write(opening.file.getvalue())
    packer.memo = opening.memo
    for root in roots:
        packer.add(arrival.ROOT, "one of its arguments", root)
    return packer.finish()


def pack_global(scales: Scales, namespace: Namespace, name: str) -> Parcel:
    packer = _Packer(scales)
    packer.follow(Reach([(namespace, name)], [], []))
    return packer.finish()


class _Packer(ByValuePickler):
    def __init__(self, scales: Scales) -> None:
        super().__init__()
        self._scales = scales
        self._seen: set[tuple[int, str]] = set()
        self._pending: deque[tuple[Namespace, str]] = deque()
        self._submodules: list[ModuleType] = []
        self._blobs: list[Blob] = []
        self._filenames: dict[str, None] = {}

    def add(self, target: object, label: str, value: object) -> None:
        self._write(target, label, value)
        self._drain()

    def finish(self) -> Parcel:
        self._drain()
        if self._submodules:
            self._write(None, "a module", self._submodules)
        self.dump(None)
        return Parcel(self.file.getvalue(), (*self._filenames,), (*self._blobs,))

    def follow(self, reach: Reach) -> None:
        # `import a.b` binds only `a`, so the worker has to be told about `a.b`.
        self._submodules += [module for module in reach.libraries if "." in module.__name__]
        for namespace, name in reach.bindings:
            if (id(namespace), name) not in self._seen:
                self._seen.add((id(namespace), name))
                # Code goes first, since loading an instance may call its methods.
                is_code = isinstance(namespace[name], NEVER_LARGE)
                (self._pending.appendleft if is_code else self._pending.append)((namespace, name))

    def _drain(self) -> None:
        while self._pending:
            namespace, name = self._pending.popleft()
            weighed = self._scales.weigh(namespace[name])
            if weighed.error is None:
                if weighed.code:
                    self.add(None, f"`{name}`", weighed.code)
                self._write((self.namespace(namespace), name), f"`{name}`", weighed.stand_in)
            elif namespace_origin(namespace) is not Origin.LOCAL:
                raise Unshippable(f"`{name}` cannot be pickled ({weighed.error})")

    def _write(self, target: object, label: str, value: object) -> None:
        try:
            self.dump((target, value))
        except Unshippable:
            raise
        except Exception as error:
            raise Unshippable(f"{label} cannot be pickled ({error})") from None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, tuple) or id(obj) in settled:  # Most of a parcel is our own records.
            return NotImplemented
        if type(obj) is Pointer:
            self._blobs.append(obj.blob)
        if type(obj) is ModuleType and namespace_origin(vars(obj)) is Origin.DETACHED:
            return (
                (arrival.step_module, (obj.__name__,)) if module_of(vars(obj)) else NotImplemented
            )
        return self._scales.imported.get(id(obj)) or super().reducer_override(obj)

    def reduce_code(self, code: Any, origin: Origin) -> Any:
        if isinstance(code, type):
            self.follow(reach_of_class(code))
        if origin is Origin.DETACHED or isinstance(code, LruCache):
            return super().reduce_code(code, origin)
        _refuse_if_edited(code.__module__)
        name = code.__module__, code.__qualname__
        if isinstance(code, type):
            state = self._picklable(_alignable(code)), code.__bases__
            return rebuild.named, name, state, None, None, arrival.align_class
        self.globals_of(code)
        defaults = {key: getattr(code, key) for key in ("__defaults__", "__kwdefaults__")}
        parts = {"__code__": code.__code__, **self._picklable(defaults)}
        closure = self._picklable(closure_of(code))
        return rebuild.named, name, (parts, closure), None, None, arrival.align_function

    def _picklable(self, values: dict[str, Any]) -> dict[str, Any]:
        """What cannot be pickled stays as the worker's own import made it."""
        weigh = self._scales.weigh
        return self.carry("", {name: v for name, v in values.items() if not weigh(v).error})

    def carry(self, label: str, values: dict[str, Any]) -> dict[str, Any]:
        carried = dict(values)
        for name, value in values.items():
            if isinstance(value, ModuleType):
                self.follow(reach_of_module(value))
            elif not name.startswith("__"):
                weighed = self._scales.weigh(value)
                if weighed.error:
                    raise Unshippable(f"`{label}{name}` cannot be pickled ({weighed.error})")
                carried[name] = weighed.stand_in
        return carried

    def globals_of(self, function: FunctionType) -> dict[str, Any]:
        self._filenames[function.__code__.co_filename] = None
        self.follow(reach_of(function))
        return {}

    def detached_namespace(self, namespace: Namespace) -> Deferred:
        if module_of(namespace):
            return Deferred(arrival.step_namespace, namespace["__name__"])
        return super().detached_namespace(namespace)


def _alignable(cls: type) -> dict[str, Any]:
    """Methods and, unless a metaclass has a say in them, plain attributes."""
    is_plain = type(cls) in (type, abc.ABCMeta)
    return {
        name: value
        for name, value in members_of(cls).items()
        if (isinstance(value, METHODS) and (is_plain or not name.startswith("_")))
        or (is_plain and not name.startswith("__"))
    }


def _refuse_if_edited(module: str) -> None:
    """A worker imports the file as it is now, and not all of a class can be aligned."""
    spec = sys.modules[module].__spec__
    if spec is None or spec.origin is None:
        return
    signature = file_signature(spec.origin)
    if module not in _first_seen or _first_seen[module][0] is not spec:
        _first_seen[module] = spec, signature
    if _first_seen[module][1] != signature:
        raise Unshippable(f"`{module}` was edited after it was imported, and needs a reload")
