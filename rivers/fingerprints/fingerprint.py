"""Everything that some code can reach, as labelled parts and one hash of them.

Each global, function and class attribute is hashed once as a unit that refers to others by name.
A fingerprint is the sorted set of the units reached, so recursion needs no care, and two
fingerprints can be compared part by part to say what changed.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any, Literal, NamedTuple

from rivers.fingerprints.facts import Facts
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.libraries import PYTHON, library_version
from rivers.fingerprints.library_settings import KNOBS, telling_settings
from rivers.fingerprints.members import is_setting, label_in, label_of, stable_members
from rivers.fingerprints.secrets import Discretion
from rivers.fingerprints.values import ATOMS, Memo, plain_hash, value_hash
from rivers.pickling.by_value import LruCache
from rivers.pickling.bytecode import HOLDS_STRINGS, names_in, strings_in
from rivers.pickling.origins import Origin, origin_of
from rivers.pickling.reach import Namespace

PartKind = Literal["code", "value", "library"]
_NO_FACTS = Facts()
THIS_PROCESS = os.urandom(8).hex()


class Root(NamedTuple):
    label: str
    value: object
    is_secret: bool = False
    only_if_named: str | None = None
    """It counts only if the code that is reached has this word in it."""


@dataclass(eq=False, slots=True)
class Unit:
    label: str
    kind: PartKind
    digest: str
    facts: Facts
    value: object = None
    is_secret: bool = False
    members: Sequence[Root] = ()

    def shown(self, discretion: Discretion) -> str | None:
        """The source, or the value if it is small and no secret."""
        if self.is_secret:
            return None
        if self.kind == "code":
            return discretion.source(self.facts.bodies)
        return (
            str(self.value) if self.kind == "library" else discretion.value(self.label, self.value)
        )


class Fingerprint:
    def __init__(self, units: list[Unit]) -> None:
        self.units = units
        self.digest = hash_of(*sorted([unit.label + unit.digest for unit in units]))

    @cached_property
    def facts(self) -> Facts:
        """Those of all the units together. A step that is up to date never needs them."""
        telling = [unit.facts for unit in self.units if unit.facts is not _NO_FACTS]
        if len(telling) == 1:
            return telling[0]
        facts = Facts()
        for each in telling:
            facts.absorb(each)
        return facts

    @cached_property
    def is_fixed(self) -> bool:
        """Whether it holds only code and values that cannot change in place."""
        return not any(unit.facts.is_mutable or unit.facts.unchecked for unit in self.units)

    @property
    def parts(self) -> dict[str, Unit]:
        return {unit.label: unit for unit in self.units}


class Fingerprinter:
    """Sees the code and the globals as they are when first asked, so make one for each check."""

    def __init__(self) -> None:
        self._units: dict[tuple[object, ...], Unit] = {}
        self._memo: Memo = {}
        self._library_settings: dict[str, list[Unit]] = {}

    def of(self, roots: Iterable[Root], *, with_libraries: bool = True) -> Fingerprint:
        reached: dict[Unit, None] = {}
        words: set[str] = set()
        libraries: set[str] = set()
        deferred: list[tuple[Root, object]] = []
        todo = [self._root(root, None, deferred) for root in roots]
        while todo:
            unit = todo.pop()
            if unit is not None and unit not in reached:
                reached[unit] = None
                libraries |= unit.facts.libraries
                for body in unit.facts.bodies:
                    words |= names_in(body).words
                for member in unit.members:
                    todo.append(self._root(member, unit, deferred))
                for code in unit.facts.code:
                    todo.append(self._definition(code))
                for namespace, name in unit.facts.bindings:
                    todo.append(self._global(namespace, name))
            if deferred and not todo:
                todo = [
                    self._unit((owner, root.label, id(root.value)), root)
                    for root, owner in deferred
                    if root.only_if_named in words
                ]
                deferred = [entry for entry in deferred if entry[0].only_if_named not in words]
        units = list(reached)
        if with_libraries:
            units += self._versions(libraries)
            # pandas draws with matplotlib, and the code need not name it.
            for library in KNOBS.keys() & {*libraries, "plot" in words and "matplotlib"}:
                units += self._settings(library)
        if not words.isdisjoint(("__doc__", "getdoc")):
            docs = sorted(doc for unit in reached for doc in unit.facts.docs)
            units.append(Unit("docstrings", "value", hash_of(docs), Facts(), is_secret=True))
        return Fingerprint(units)

    def _root(self, root: Root, owner: object, deferred: list[tuple[Root, object]]) -> Unit | None:
        if root.only_if_named:
            deferred.append((root, owner))
            return None
        if isinstance(root.value, type) and label_of(root.value) == root.label:
            return self._definition(root.value, root.label)
        return self._unit((owner, root.label, id(root.value)), root)

    def _definition(self, code: Any, label: str | None = None) -> Unit:
        key = (id(code),)
        if key not in self._units:
            label = label or label_of(code) or code.__qualname__
            unit = self._unit(key, Root(label, code), defining=code)
            if isinstance(code, type):
                unit.members = [
                    Root(f"{label}.{name}", value, name.endswith("handler"), name)
                    if is_setting(code, name, value)
                    else Root(f"{label}.{name}", value)
                    for name, value in stable_members(code, with_settings=True).items()
                ]
        return self._units[key]

    def _global(self, namespace: Namespace, name: str) -> Unit:
        key = id(namespace), name
        if key not in self._units:
            value = namespace.get(name)
            label = label_in(namespace.get("__name__", "__main__"), name)
            is_code = isinstance(value, type | FunctionType | LruCache)
            if is_code and origin_of(value) is not Origin.LIBRARY and label_of(value) == label:
                self._units[key] = self._definition(value)
            elif isinstance(value, ModuleType):
                # The parts of it that are read are bindings of their own.
                self._units[key] = Unit(label, "value", hash_of(value.__name__), Facts(), value)
            else:
                unit = self._unit(key, Root(label, value))
                unit.facts = replace(unit.facts, is_mutable=True)
        return self._units[key]

    def _unit(self, key: tuple[object, ...], root: Root, defining: object = None) -> Unit:
        if key not in self._units:
            label, value, facts = root.label, root.value, Facts()
            try:
                digest = value_hash(value, facts, self._memo, defining=defining)
            except Exception as error:
                # Its identity at least shows when the name is bound to something else.
                digest = hash_of(THIS_PROCESS, id(value))
                facts.unchecked.append(f"a value that cannot be fingerprinted ({error})")
            if facts.unchecked:
                facts.unchecked = [f"`{label}` holds {what}" for what in facts.unchecked]
            kind: PartKind = "code" if facts.bodies or defining else "value"
            if isinstance(value, HOLDS_STRINGS):
                facts.strings += strings_in(value)
            # Thousands of empty lists would only be work for the collector.
            facts = _NO_FACTS if facts == _NO_FACTS else facts
            self._units[key] = Unit(label, kind, digest, facts, value, root.is_secret)
        return self._units[key]

    def _settings(self, library: str) -> list[Unit]:
        if library not in self._library_settings:
            self._library_settings[library] = [
                self._unit((library, name), Root(f"the {library} setting `{name}`", value))
                for name, value in telling_settings(library).items()
            ]
        return self._library_settings[library]

    def _versions(self, libraries: set[str]) -> Iterator[Unit]:
        for name in ("Python", *libraries):
            if version := PYTHON if name == "Python" else library_version(name):
                if (name,) not in self._units:
                    label = f"the version of {name}"
                    self._units[name,] = Unit(
                        label, "library", hash_of(version), _NO_FACTS, version
                    )
                yield self._units[name,]


def content_version(value: object) -> str:
    """Equal for equal values. The code of a notebook class in the value is part of the value."""
    if type(value) in ATOMS:
        return plain_hash(value)
    fingerprint = Fingerprinter().of([Root("", value)], with_libraries=False)
    if fingerprint.facts.unchecked:
        return os.urandom(16).hex()
    return fingerprint.digest
