"""Notices, cheaply, that a cell has made results stale. It is a hint: commands check in full."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from rivers.exceptions import RiversError
from rivers.fingerprints.fingerprint import Fingerprint, Fingerprinter
from rivers.planning.config import build_config
from rivers.planning.graph import Graph
from rivers.planning.roots import roots_of

_UNCHANGING = (ModuleType, FunctionType, str, bytes, int, float, type(None))


class Hints:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._digests: dict[str, str] = {}
        """The fingerprint that each step had when it was last known to be current."""
        self._readers: defaultdict[str, set[str]] = defaultdict(set)
        self._identities: dict[str, int] = {}
        self._changed: set[str] = set()
        self._told: set[str] = set()

    def learn(self, current: Mapping[str, Fingerprint]) -> None:
        for key, fingerprint in current.items():
            self._digests[key] = fingerprint.digest
            self._index(key, fingerprint)
        self._changed -= current.keys()
        self._told -= current.keys()

    def _index(self, key: str, fingerprint: Fingerprint) -> None:
        for unit in fingerprint.units:
            name = unit.label.partition(".")[0]
            if name in self._namespace:
                self._readers[name].add(key)
                self._identities[name] = id(self._namespace[name])

    def suspects(self, source: str) -> set[str]:
        """The steps that reach a name which the cell rebound, or may have changed in place."""
        get = self._namespace.get
        names = {name for name, identity in self._identities.items() if id(get(name)) != identity}
        self._identities.update((name, id(get(name))) for name in names)
        mentioned = self._readers.keys() & set(re.findall(r"\w+", source))
        names.update(name for name in mentioned if not isinstance(get(name), _UNCHANGING))
        return {key for name in names for key in self._readers[name]}

    def newly_stale(self, graph: Graph, suspects: Iterable[str]) -> list[str]:
        fingerprinter = Fingerprinter()
        for key in self._digests.keys() & graph.steps.keys() & set(suspects):
            step = graph.steps[key]
            try:
                fingerprint = fingerprinter.of(roots_of(graph, step, build_config(step, None)))
            except RiversError:
                continue
            self._index(key, fingerprint)
            is_same = step.problem is not None or fingerprint.digest == self._digests[key]
            (self._changed.discard if is_same else self._changed.add)(key)
        changed = (graph.steps[key] for key in self._changed if key in graph.steps)
        outputs = graph.downstream([output.name for step in changed for output in step.outputs])
        stale = {graph.producer[name].owner for name in outputs} & self._digests.keys()
        new, self._told = stale - self._told, stale
        return [key for key in graph.steps if key in new]
