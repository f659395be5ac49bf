"""Hashes any value by its content and type, the same in every process.

The C pickler walks the value with its memo off, because memo numbers depend on which strings
happen to be interned. `persistent_id` swaps in a description wherever a pickle would be unstable.
"""

import functools
import io
import pickle
import random
import threading
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

from rivers.definitions.record import Declared
from rivers.fingerprints.code import code_hash
from rivers.fingerprints.facts import Facts
from rivers.fingerprints.hashing import Hasher, hash_of
from rivers.fingerprints.members import annotations_text, label_of, stable_members
from rivers.fingerprints.tables import describe_table, is_lazy
from rivers.pickling.by_value import LruCache
from rivers.pickling.bytecode import strings_in
from rivers.pickling.origins import (
    Origin,
    namespace_origin,
    origin_of,
    singleton_name,
)
from rivers.pickling.reach import Reach, closure_of, reach_of, reach_of_class, reach_of_module

ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
_PLAIN = ATOMS | {date, datetime, timedelta, Decimal}
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_CODE = (FunctionType, type, classmethod, staticmethod)
_LONG = 64

Memo = dict[int, tuple[object, str, Facts]]
"""Hashes of frames and arrays by id, so that one shared by many steps is read once."""


class _Sink:
    def __init__(self) -> None:
        self.hasher = Hasher()
        self.write = self.hasher.update


def plain_hash(value: object) -> str:
    """For atoms and collections of them, at the speed of C."""
    sink = _Sink()
    pickler = pickle.Pickler(sink, 5)
    pickler.fast = True
    pickler.dump(value)
    return sink.hasher.hexdigest()


def value_hash(value: object, facts: Facts, memo: Memo, *, defining: object = None) -> str:
    """Named code in the value counts by its name, except for the one that it is `defining`."""
    if type(value) in ATOMS:
        return plain_hash(value)
    describer = _Describer(facts, memo, defining, {})
    if not isinstance(value, _CODE):
        return describer.hash(value)
    description = describer.persistent_id(value)
    return hash_of(description) if type(description) is str else describer.hash(description)


class _Describer(pickle.Pickler):
    dispatch_table = cloudpickle.Pickler.dispatch_table

    def __init__(
        self, facts: Facts, memo: Memo, defining: object, members: dict[int, tuple[str, object]]
    ) -> None:
        self._facts, self._memo, self._defining = facts, memo, defining
        self._members = members
        self._seen: dict[int, tuple[int, object]] = {}

    def hash(self, value: object) -> str:
        """Most code is described by one string, and never needs the pickler to be set up."""
        sink = _Sink()
        super().__init__(sink, 5)
        self.fast = True
        self.dump(value)
        return sink.hasher.hexdigest()

    def _joined(self, head: str, *code: object) -> Any:
        parts = head, *map(self.persistent_id, code)
        return parts if tuple in map(type, parts) else " ".join(parts)

    def persistent_id(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in ATOMS or kind is tuple:
            return None
        if id(obj) in self._seen:
            return "again", self._seen[id(obj)][0]
        self._seen[id(obj)] = len(self._seen), obj
        if kind is FunctionType or kind is LruCache or issubclass(kind, type):
            return self._code(obj)
        if kind is classmethod or kind is staticmethod:
            inner = obj.__func__
            is_code = isinstance(inner, _CODE)
            return self._joined(kind.__name__, inner) if is_code else (kind.__name__, inner)
        if kind is MethodType:
            is_own = getattr(obj.__self__, obj.__name__, None) == obj
            return "method", obj.__self__, obj.__name__ if is_own else obj.__func__
        self._facts.is_mutable = True
        if kind is list or kind is dict:
            items = obj if kind is list else (*obj, *obj.values()) if len(obj) > _LONG else ()
            is_plain = len(items) > _LONG and _PLAIN.issuperset(map(type, items))
            return (kind.__name__, plain_hash(obj)) if is_plain else None
        return self._other(kind, obj)

    def _other(self, kind: type, obj: Any) -> Any:
        facts = self._facts
        if issubclass(kind, set | frozenset):
            if len(kinds := set(map(type, obj))) == 1 and kinds <= {str, int, bytes}:
                return kind, sorted(obj)
            return kind, sorted(map(self._member, obj))
        if issubclass(kind, ModuleType):
            self._follow(reach_of_module(obj))
            return "module", obj.__name__
        if kind is CodeType:
            return "code", code_hash(obj)
        if kind is functools.cached_property:
            return "cached", obj.func
        if issubclass(kind, Declared):
            return "declared", obj.definition.verb
        if issubclass(kind, _LOCKS):
            return ("lock",)
        if name := singleton_name(obj):
            facts.libraries.add(name[0].partition(".")[0])
            return name
        if issubclass(kind, io.IOBase) and kind not in (io.BytesIO, io.StringIO):
            raise pickle.PicklingError("it is an open file")
        library = str(kind.__module__).partition(".")[0]
        if issubclass(kind, PurePath):
            facts.strings.append(str(obj))
        elif issubclass(kind, random.Random) or kind.__module__.startswith("numpy.random"):
            facts.generators.append(obj)
        elif is_lazy(library, obj):
            facts.unchecked.append(f"a {kind.__name__}, whose data is read later")
        elif kind is BuiltinFunctionType or kind.__name__.startswith(
            ("cython_function", "nb_func")
        ):
            if getattr(obj, "__module__", None):
                self._library(obj)
        elif id(obj) in self._memo or (parts := describe_table(library, obj)):
            if id(obj) not in self._memo:
                inner = Facts(libraries={library})
                self._memo[id(obj)] = obj, value_hash(parts, inner, {}), inner
            _, digest, inner = self._memo[id(obj)]
            facts.absorb(inner)
            return "table", digest
        elif library == "pandas" and kind.__module__.startswith("pandas.core.groupby"):
            # Using one fills a cache inside it.
            return kind, {
                key: part
                for key, part in vars(obj).items()
                if key not in ("_cache", "_group_index")
            }
        return None

    def _member(self, item: object) -> str:
        """A set has no order, so each member is hashed apart: once, however many sets hold it."""
        if id(item) not in self._members:
            self._members[id(item)] = "in progress", item
            describer = _Describer(self._facts, self._memo, None, self._members)
            self._members[id(item)] = describer.hash(item), item
        return self._members[id(item)][0]

    def _library(self, code: Any) -> None:
        library = code.__module__.partition(".")[0]
        if library not in ("builtins", "rivers"):
            self._facts.libraries.add(library)
            self._facts.callables.add((library, code.__name__))

    def _follow(self, reach: Reach) -> None:
        self._facts.bindings += reach.bindings
        for module in reach.libraries:
            self._facts.libraries.add(module.__name__.partition(".")[0])
        for name in reach.imports:
            self._facts.libraries.add(name.partition(".")[0])

    def _code(self, code: Any) -> Any:
        if code.__module__ == "builtins" or origin_of(code) is Origin.LIBRARY:
            self._library(code)
            return f"library {code.__module__} {code.__qualname__}"
        if code is not self._defining and (label := label_of(code)):
            self._facts.code.append(code)
            return f"named {label}"
        if isinstance(code, LruCache):
            self._facts.caches.append(code)
            return "cache", code.__wrapped__
        if isinstance(code, type):
            self._follow(reach_of_class(code))
            self._facts.docs += filter(None, [code.__doc__])
            # The members of a named class are hashed one by one, so that each can be a reason.
            members = () if code is self._defining else tuple(stable_members(code).items())
            metaclass = () if type(code) is type else (type(code),)
            shell = self._joined(f"class {code.__name__}", *metaclass, *code.__bases__)
            return (shell, *members) if members else shell
        return self._function(code)

    def _function(self, function: FunctionType) -> Any:
        if "registry" in vars(function) and function.__globals__ is vars(functools):
            return "dispatch", tuple(vars(function)["registry"].items())
        facts, closure = self._facts, closure_of(function)
        held = function.__defaults__, function.__kwdefaults__, closure, vars(function)
        state = (*held[:2], *closure.items(), *vars(function).items()) if any(held) else ()
        if namespace_origin(function.__globals__) is Origin.LIBRARY:
            module = function.__globals__["__name__"]
            facts.libraries.add(module.partition(".")[0])
            return f"made by {module} {function.__code__.co_qualname}", *state
        self._follow(reach_of(function))
        facts.bodies.append(function.__code__)
        facts.docs += filter(None, [function.__doc__])
        if state:
            facts.strings += strings_in(held[:3])
            facts.is_mutable |= bool(closure)
        body = code_hash(function.__code__)
        head = f"function {function.__name__} {body} {annotations_text(function)}"
        return (head, *state) if state else head
