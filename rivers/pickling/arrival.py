"""A worker's side of shipping. Each step gets modules of its own, and leaves nothing behind."""

import builtins
import functools
import sys
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType, ModuleType
from typing import Any

from rivers.pickling import rebuild
from rivers.pickling.blobs import Blob, read_blob
from rivers.pickling.reach import Namespace
from rivers.pickling.unpickler import Unpickler

ROOT = "root"
_ABSENT: Any = object()
_carried: ContextVar[list[Any]] = ContextVar("carried")


class Arrival:
    """The code and globals of one step.

    A fresh module stands in for `__main__`, so that `pickle` finds the notebook's classes just as
    it does in the kernel. `fetch` asks the caller for a name that only an input refers to.
    """

    current: "Arrival"

    def __init__(self, fetch: Callable[[str, str], bytes | None], folder: str) -> None:
        self._fetch, self.folder = fetch, folder
        self._modules: dict[str, Namespace] = {}
        self._bound: set[tuple[int, str]] = set()
        self._undo: list[Callable[[], object]] = []
        Arrival.current = self
        rebuild.classes.clear()
        self.namespace("__main__")

    def unpack(self, parcel: bytes) -> list[Any]:
        """Each entry is a root, a global with its place, or something loaded for its effects."""
        unpickler, roots = Unpickler(parcel), []
        while (entry := unpickler.load()) is not None:
            target, value = entry
            if target == ROOT:
                roots.append(value)
            elif target and (id(target[0]), target[1]) not in self._bound:
                self._bound.add((id(target[0]), target[1]))
                self._replace(target[0], target[1], value)
        return roots

    def leave(self) -> None:
        while self._undo:
            self._undo.pop()()

    def namespace(self, name: str) -> Namespace:
        if name not in self._modules:
            module = ModuleType(name)
            fetch = functools.partial(self._fetch_global, name)
            vars(module).update(__builtins__=builtins, __getattr__=fetch)
            self._modules[name] = vars(module)
            self._replace(sys.modules, name, module)
        return self._modules[name]

    def set_attributes(self, target: Any, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if isinstance(target, type) and name not in vars(target):
                self._undo.append(functools.partial(delattr, target, name))
            else:
                before = vars(target)[name] if isinstance(target, type) else getattr(target, name)
                self._undo.append(functools.partial(setattr, target, name, before))
            setattr(target, name, value)

    def _replace(self, mapping: dict[str, Any], name: str, value: object) -> None:
        # Undoing a global also frees it at once: its module is in a cycle with its functions.
        before = mapping.get(name, _ABSENT)
        self._undo.append(
            functools.partial(mapping.pop, name, None)
            if before is _ABSENT
            else functools.partial(mapping.__setitem__, name, before)
        )
        mapping[name] = value

    def _fetch_global(self, module: str, name: str) -> Any:
        parcel = None if name.startswith("__") else self._fetch(module, name)
        if parcel is None:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        self.unpack(parcel)
        return self._modules[module][name]


def step_namespace(module: str) -> Namespace:
    return Arrival.current.namespace(module)


def step_module(module: str) -> ModuleType:
    step_namespace(module)
    return sys.modules[module]


def align_class(cls: type, state: tuple[dict[str, Any], tuple[type, ...]]) -> None:
    """Make an imported class what the caller has, which need not be what its file says."""
    Arrival.current.set_attributes(cls, state[0])


def align_function(function: FunctionType, state: tuple[dict[str, Any], ...]) -> None:
    attributes, closure = state
    Arrival.current.set_attributes(function, attributes)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in closure:
            Arrival.current.set_attributes(cell, {"cell_contents": closure[name]})


def load_large(blob: Blob, code: list[Any]) -> Any:
    token = _carried.set(code)
    try:
        return read_blob(blob, Arrival.current.folder)
    finally:
        _carried.reset(token)


def carried(index: int) -> Any:
    """Code that a large value refers to. It came in the step's own parcel."""
    return _carried.get()[index]
