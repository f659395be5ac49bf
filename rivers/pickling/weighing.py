"""Tries each global once a run: can it be pickled, and is it large enough to be sent apart?"""

import functools
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from rivers.definitions.record import AssetDef
from rivers.pickling import arrival
from rivers.pickling.blobs import INLINE_LIMIT, Blob, write_blob
from rivers.pickling.by_value import ByValuePickler, Deferred, LruCache
from rivers.pickling.origins import Origin, origin_of

METHODS = (FunctionType, LruCache, classmethod, staticmethod, property, functools.cached_property)
NEVER_LARGE = (*METHODS, type, ModuleType, int, float, type(None))


class Pointer(Deferred):
    """Stands in a parcel for a large value, which is in a file of its own."""

    def __init__(self, blob: Blob, code: list[Any]) -> None:
        super().__init__(arrival.load_large, blob, code)
        self.blob = blob


class Weighed(NamedTuple):
    original: object
    stand_in: object
    """The value itself or, for a large one, a pointer to its file."""
    code: list[Any]
    error: Exception | None = None


class _CodelessPickler(ByValuePickler):
    """Leaves out the code in a value, for each parcel to carry."""

    def __init__(self) -> None:
        super().__init__(out_of_band=True)
        self.code: list[Any] = []

    def reducer_override(self, obj: Any) -> Any:
        # A bare object() is a sentinel, and has nothing but its identity.
        if type(obj) is object:
            return self.reduce_code(obj, Origin.DETACHED)
        return super().reducer_override(obj)

    def reduce_code(self, code: Any, origin: Origin) -> Any:
        self.code.append(code)
        return arrival.carried, (len(self.code) - 1,)


class Scales:
    def __init__(self, folder: str, subfolder: str) -> None:
        self.folder, self._subfolder = folder, subfolder
        self._weighed: dict[int, Weighed] = {}
        self.imported: dict[int, tuple[Any, ...]] = {}

    def allow_import(self, cls: type, value: object) -> None:
        """If the value cannot be pickled, let workers take it from their own import of `cls`."""
        if origin_of(cls) is not Origin.DETACHED and self.weigh(value).error:
            for name in dir(cls):
                attribute = getattr(cls, name, None)
                holder = Deferred(getattr, cls, name)
                if attribute is value:
                    self.imported[id(value)] = getattr, (cls, name)
                elif isinstance(attribute, AssetDef) and attribute.io_handler is value:
                    self.imported[id(value)] = getattr, (holder, "io_handler")

    def weigh(self, value: object) -> Weighed:
        if isinstance(value, NEVER_LARGE) or (type(value) is str and len(value) < INLINE_LIMIT):
            return Weighed(value, value, [])
        if id(value) not in self._weighed:
            self._weighed[id(value)] = self._weigh(value)
        return self._weighed[id(value)]

    def _weigh(self, value: object) -> Weighed:
        pickler = _CodelessPickler()
        try:
            blob = write_blob(pickler.segments(value), self.folder, self._subfolder)
        except Exception as error:
            return Weighed(value, None, [], error)
        if blob.file is None:
            return Weighed(value, value, pickler.code)
        return Weighed(value, Pointer(blob, pickler.code), pickler.code)
