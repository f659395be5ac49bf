"""How functions and classes are taken apart, for the code pickler and the data pickler alike."""

import functools
import io
import marshal
import pickle
import sys
from enum import EnumType
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import cloudpickle

from rivers.pickling import rebuild
from rivers.pickling.origins import (
    Origin,
    module_origin,
    namespace_origin,
    origin_of,
    singleton_name,
)
from rivers.pickling.reach import Namespace, closure_of, members_of

LruCache = type(functools.lru_cache(len))
_ENUM_MACHINERY = {
    "_generate_next_value_",
    "_member_map_",
    "_member_names_",
    "_member_type_",
    "_new_member_",
    "_value2member_map_",
    "__new__",
}


class Deferred:
    """Loads as the result of a call."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


class ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle, less its habit of rewriting live classes, and with what it cannot reduce."""

    def __init__(self, *, out_of_band: bool = False) -> None:
        self.file, self._is_out_of_band = io.BytesIO(), out_of_band
        self.buffers: list[memoryview] = []
        self._namespaces: dict[int, Deferred] = {}
        # A bound method here would make a cycle, and keep large buffers until a collection.
        keep = functools.partial(_keep_buffer, self.buffers) if out_of_band else None
        # cloudpickle's own table is a ChainMap, which is slow to miss, and most look-ups do.
        own, registered = cloudpickle.Pickler.dispatch_table.maps
        self.dispatch_table = registered | own
        super().__init__(self.file, protocol=5, buffer_callback=keep)

    def segments(self, value: object) -> list[bytes | memoryview]:
        self.dump(value)
        return [self.file.getvalue(), *self.buffers]

    def reducer_override(self, obj: Any) -> Any:
        kind = type(obj)
        if kind is FunctionType or kind is LruCache or issubclass(kind, type):
            origin = origin_of(obj)
            if origin is Origin.LIBRARY:
                # pickle cannot find the function inside a classmethod, which pydantic holds.
                is_method = kind is FunctionType and "." in obj.__qualname__
                return (
                    (rebuild.named, (obj.__module__, obj.__qualname__))
                    if is_method
                    else NotImplemented
                )
            if obj.__module__ == "builtins" and issubclass(kind, type):
                return super().reducer_override(obj)
            return self.reduce_code(obj, origin)
        if kind is classmethod or kind is staticmethod:
            return kind, (obj.__func__,)
        if kind is CodeType:
            return rebuild.code, (marshal.dumps(obj), sys.implementation.cache_tag)
        if kind is CellType:
            # Shared cells stay shared, and each function fills its own.
            return rebuild.cell, ()
        if kind is functools.cached_property:
            return kind, (obj.func,), {"attrname": obj.attrname}
        if name := singleton_name(obj):
            return rebuild.named, name
        if kind is MethodType and _is_plain_library_method(obj):
            return getattr, (obj.__self__, obj.__name__)
        if self._is_out_of_band and kind.__module__ == "polars.dataframe.frame":
            return _reduce_polars(obj)
        if kind is io.TextIOWrapper:
            raise pickle.PicklingError("cannot pickle an open file")
        if issubclass(kind, BaseException) and _has_own_init(kind):
            return rebuild.exception, (kind, obj.__reduce__()[1]), vars(obj)
        return NotImplemented

    def reduce_code(self, code: Any, origin: Origin) -> Any:
        if isinstance(code, LruCache):
            return rebuild.lru_cache, (code.__wrapped__, code.cache_parameters())
        if isinstance(code, type):
            return self._reduce_class(code)
        if "registry" in vars(code) and code.__globals__ is vars(functools):
            return rebuild.single_dispatch, (dict(code.registry),)
        return self._reduce_function(code)

    def carry(self, label: str, values: dict[str, Any]) -> dict[str, Any]:
        """What to pickle in place of a class's attributes, or a function's closure."""
        return values

    def globals_of(self, function: FunctionType) -> dict[str, Any]:
        """The globals to pickle as part of the function."""
        raise NotImplementedError

    def detached_namespace(self, namespace: Namespace) -> Deferred:
        return Deferred(rebuild.private_namespace, namespace.get("__name__", "__main__"))

    def namespace(self, namespace: Namespace) -> Deferred:
        if id(namespace) not in self._namespaces:
            self._namespaces[id(namespace)] = (
                self.detached_namespace(namespace)
                if namespace_origin(namespace) is Origin.DETACHED
                else Deferred(rebuild.imported_namespace, namespace["__name__"])
            )
        return self._namespaces[id(namespace)]

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        attributes = {
            name: value
            for name in (
                *functools.WRAPPER_ASSIGNMENTS,
                "__defaults__",
                "__kwdefaults__",
                "__dict__",
            )
            if (value := getattr(function, name))
        }
        closure = self.carry(f"{function.__qualname__}'s ", closure_of(function))
        shell = function.__code__, self.namespace(function.__globals__), function.__closure__
        state = attributes, closure, self.globals_of(function)
        return rebuild.function, shell, state, None, None, rebuild.fill_function

    def _reduce_class(self, cls: type) -> tuple[Any, ...]:
        attributes = members_of(cls)
        body = {"__module__": attributes.pop("__module__", None), "__qualname__": cls.__qualname__}
        for name in ("__slots__", "__orig_bases__"):
            if name in attributes:
                body[name] = attributes.pop(name)
        enum_members = {}
        if isinstance(cls, EnumType):
            members: dict[str, Any] = dict(cls.__members__)
            body |= {name: member._value_ for name, member in members.items()}
            attributes = {
                name: value
                for name, value in attributes.items()
                if name not in _ENUM_MACHINERY and name not in members
            }
            enum_members = {name: vars(member) for name, member in members.items()}
        shell = rebuild.token_of(cls), type(cls), cls.__name__, cls.__bases__, body
        state = self.carry(f"{cls.__name__}.", attributes), enum_members
        return rebuild.empty_class, shell, state, None, None, rebuild.fill_class


def _keep_buffer(kept: list[memoryview], buffer: pickle.PickleBuffer) -> bool:
    """Whether the buffer is small enough to go inside the pickle after all."""
    raw = buffer.raw()
    if raw.nbytes >= 4096:
        kept.append(raw)
    return raw.nbytes < 4096


def _reduce_polars(frame: Any) -> Any:
    """As Arrow. polars' own pickle takes five times as long, and may not load in a later polars."""
    if not frame.width or any("Object" in str(kind) for kind in frame.dtypes):
        return NotImplemented
    file = io.BytesIO()
    frame.write_ipc(file)
    return rebuild.polars_frame, (pickle.PickleBuffer(file.getvalue()),)


def _is_plain_library_method(method: MethodType) -> bool:
    owner = method.__self__ if isinstance(method.__self__, type) else type(method.__self__)
    return (
        module_origin(owner.__module__) is Origin.LIBRARY
        and getattr(method.__self__, method.__name__, None) == method
    )


def _has_own_init(kind: type) -> bool:
    init, reduce = (getattr(kind, name) for name in ("__init__", "__reduce__"))
    return isinstance(init, FunctionType) and not isinstance(reduce, FunctionType)
