"""The functions that pickles call as they load. Stored values name them: never move one."""

import abc
import builtins
import functools
import importlib
import io
import marshal
import os
import sys
import weakref
from collections.abc import Callable
from enum import EnumType
from types import CellType, CodeType, FunctionType
from typing import Any

from rivers.pickling.origins import look_up

# A class that has no name to go by keeps a token, so that it comes home as itself.
classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
_unfilled: set[int] = set()


def token_of(cls: type) -> str:
    if cls not in _tokens:
        _tokens[cls] = os.urandom(8).hex()
        classes[_tokens[cls]] = cls
    return _tokens[cls]


def named(module: str, qualified_name: str) -> Any:
    """The current definition under a name."""
    if module not in sys.modules:
        importlib.import_module(module)
    found = look_up(module, qualified_name)
    if found is None:
        raise LookupError(f"{qualified_name} is not defined here: run the code that defines it")
    return found


def code(marshalled: bytes, python: str) -> CodeType:
    if python != sys.implementation.cache_tag:
        raise ValueError(f"it holds code that was compiled for {python}")
    loaded: CodeType = marshal.loads(marshalled)
    return loaded


def imported_namespace(module: str) -> dict[str, Any]:
    return vars(importlib.import_module(module))


def private_namespace(module: str) -> dict[str, Any]:
    return {"__name__": module, "__builtins__": builtins}


def function(body: CodeType, namespace: dict[str, Any], cells: tuple[CellType, ...]) -> Any:
    return FunctionType(body, namespace, None, None, cells)


def cell() -> CellType:
    return CellType()


def fill_function(target: FunctionType, state: tuple[dict[str, Any], ...]) -> None:
    attributes, closure, names = state
    for name, value in attributes.items():
        setattr(target, name, value)
    for name, slot in zip(target.__code__.co_freevars, target.__closure__ or (), strict=True):
        if name in closure:
            slot.cell_contents = closure[name]
    target.__globals__.update(names)


def empty_class(
    token: str, metaclass: Any, name: str, bases: tuple[type, ...], body: dict[str, Any]
) -> type:
    """The live class with this token, or a new one for `fill_class`."""
    cls = classes.get(token)
    if cls is None:
        # The metaclass did its work on the original, and the attributes carry the result.
        maker: Any = abc.ABCMeta if issubclass(metaclass, abc.ABCMeta) else type
        if issubclass(metaclass, EnumType):
            maker, plain = metaclass, body
            body = metaclass.__prepare__(name, bases)
            for key, value in plain.items():
                body[key] = value
        cls = classes[token] = maker.__new__(metaclass, name, bases, body)
        _tokens[cls] = token
        _unfilled.add(id(cls))
    return cls


def fill_class(cls: type, state: tuple[dict[str, Any], dict[str, dict[str, Any]]]) -> None:
    if id(cls) not in _unfilled:
        return  # Filling a live class would freeze the globals that its methods see.
    _unfilled.remove(id(cls))
    attributes, enum_members = state
    for name, fields in enum_members.items():
        vars(getattr(cls, name)).update(fields)
    for name, value in attributes.items():
        if name == "__init_subclass__":
            value = classmethod(_once(value.__func__))
        type.__setattr__(cls, name, value)


def _once(hook: Callable[..., None]) -> Callable[..., None]:
    """Skips `__init_subclass__` for the subclasses that it has already seen elsewhere."""

    @functools.wraps(hook)
    def for_new_subclasses(cls: type, **keywords: Any) -> None:
        if sys._getframe(1).f_code is not empty_class.__code__:
            hook(cls, **keywords)

    return for_new_subclasses


def lru_cache(wrapped: Callable[..., Any], settings: dict[str, Any]) -> Any:
    return functools.lru_cache(**settings)(wrapped)


def single_dispatch(registry: dict[type, Callable[..., Any]]) -> Any:
    dispatcher = functools.singledispatch(registry[object])
    for kind, implementation in registry.items():
        dispatcher.register(kind, implementation)
    return dispatcher


def exception(cls: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    """Without its own `__init__`, whose parameters need not match `args`."""
    error = cls.__new__(cls)
    builtin: Any = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    builtin.__init__(error, *args)
    return error


def polars_frame(arrow: bytes | memoryview) -> Any:
    return importlib.import_module("polars").read_ipc(io.BytesIO(arrow))
