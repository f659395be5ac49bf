"""Whose code is this, and could another process import it?"""

import functools
import importlib.util
import os
import site
import sys
import sysconfig
from enum import Enum, auto
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any


class Origin(Enum):
    LIBRARY = auto()
    """Installed, and trusted to be the same in every process."""
    LOCAL = auto()
    """One of the user's own modules: importable, but it may be edited at any time."""
    DETACHED = auto()
    """A notebook, a script, or anything else that cannot be imported."""


_INSTALLED = tuple(
    str(Path(str(folder)).resolve()) + os.sep
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        Path(__file__).parents[1],
        Path(__file__).parents[2] / "rivers_jupyter",
    )
)
settled: dict[int, object] = {}
"""Classes of libraries, and our own functions. Steps meet the same few, and none is replaced."""
_origins: dict[str, tuple[ModuleSpec, Origin]] = {}


@functools.cache
def is_installed(filename: str) -> bool:
    path = Path(filename).resolve()
    return f"{path}{os.sep}".startswith(_INSTALLED) or "site-packages" in path.parts


def module_origin(name: str | None) -> Origin:
    if name is None or name == "__main__" or name not in sys.modules:
        return Origin.DETACHED
    spec = getattr(sys.modules[name], "__spec__", None)
    if spec is None:
        # Extension modules make submodules by hand, and those come with their package.
        return module_origin(name.rpartition(".")[0] or None)
    known = _origins.get(name)
    if known is None or known[0] is not spec:
        known = _origins[name] = (spec, _classify(name, spec))
    return known[1]


def is_local(top_level_name: str) -> bool:
    """Whether importing this would give one of the user's own modules."""
    if top_level_name in sys.modules:
        return module_origin(top_level_name) is Origin.LOCAL
    spec = importlib.util.find_spec(top_level_name)
    return spec is not None and _classify(top_level_name, spec) is Origin.LOCAL


def _classify(name: str, spec: ModuleSpec) -> Origin:
    places = [str(spec.origin)] if spec.has_location else spec.submodule_search_locations or ()
    if all(is_installed(place) or place.endswith((*EXTENSION_SUFFIXES,)) for place in places):
        return Origin.LIBRARY
    parent = sys.modules.get(name.rpartition(".")[0])
    if parent and module_origin(parent.__name__) is Origin.DETACHED:
        return Origin.DETACHED
    for finder in sys.meta_path:
        if found := finder.find_spec(name, getattr(parent, "__path__", None)):
            return Origin.LOCAL if found.origin == spec.origin else Origin.DETACHED
    return Origin.DETACHED


def module_of(namespace: dict[str, Any]) -> ModuleType | None:
    """The module whose globals these are. Code made by `exec` has none."""
    module = sys.modules.get(namespace.get("__name__", ""))
    return module if getattr(module, "__dict__", None) is namespace else None


def namespace_origin(namespace: dict[str, Any]) -> Origin:
    return module_origin(namespace["__name__"]) if module_of(namespace) else Origin.DETACHED


def look_up(module: str, qualified_name: str) -> Any:
    """What now stands under a class's or a function's own name, or None."""
    if "<" in qualified_name:
        return None
    found: Any = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    return getattr(found, "__func__", found)


def origin_of(code: Any) -> Origin:
    """For a class or a function. One that is not found under its own name is detached."""
    if id(code) in settled:
        return Origin.LIBRARY
    module = code.__module__
    origin = module_origin(module)
    if origin is Origin.DETACHED or look_up(module, code.__qualname__) is not code:
        return Origin.DETACHED
    is_ours = module.startswith("rivers.") and "." not in code.__qualname__
    if origin is Origin.LIBRARY and (isinstance(code, type) or is_ours):
        settled[id(code)] = code
    return origin


_SINGLETONS = {
    "Random": ("random", "_inst"),
    "RandomState": ("numpy.random.mtrand", "_rand"),
    "_Environ": ("os", "environ"),
    "_MISSING_TYPE": ("dataclasses", "MISSING"),
}


def singleton_name(value: object) -> tuple[str, str] | None:
    """The module and name of an object that each process has one of, and that is no use copied."""
    name = _SINGLETONS.get(type(value).__name__)
    if name and getattr(sys.modules.get(name[0]), name[1], None) is value:
        return name
    if value is sys.stdout or value is sys.stderr:
        return "sys", "stdout" if value is sys.stdout else "stderr"
    return None


def file_signature(path: str) -> tuple[int, ...] | None:
    """Changes whenever the file does. None if there is no such file."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
