"""Loads an asset's value for the caller, as its own step declares it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rivers.definitions.arguments import Reading
from rivers.engine.work import Lessor, own_source
from rivers.exceptions import NodeNotFoundError
from rivers.fingerprints.past import Stored
from rivers.history.store import Store
from rivers.partitions.keys import WHOLE, KeyLike, name_at
from rivers.planning.expansion import Keyring
from rivers.planning.graph import Graph
from rivers.repository.asking import keys_of
from rivers.steps.inputs import load_partitions


class Loader(NamedTuple):
    graph: Graph
    store: Store
    lease: Lessor

    def latest(self, name: str, wanted: KeyLike | None, hint: Any = None) -> Any:
        keyring, reading = Keyring(self.graph, self.store.dynamic_keys), Reading((WHOLE,))
        if wanted is not None:
            keys = keys_of(name, wanted, keyring)
            reading = Reading(keys, is_many=len(keys) > 1)
        elif definition := keyring[name]:
            made = set(self.store.recorded_keys(name))
            keys = [key for key in definition.listed() if key in made]
            reading = Reading(keys or definition.listed(complete=True), is_many=True)
        stored = self.store.latest(name_at(name, key) for key in reading.keys)
        return self.among(stored, name, reading, hint)

    def among(
        self, stored: Mapping[str, Stored], name: str, reading: Reading, hint: Any = None
    ) -> Any:
        step = self.graph.producer[name]
        if step.mapped:
            raise NodeNotFoundError(f"{name} is a fan-out. Load the step that collects it.")
        source = own_source(step, self.graph.outputs[name], self.lease, hint)
        found = {
            key: stored[name_at(name, key)] for key in reading.keys if name_at(name, key) in stored
        }
        return load_partitions(source, reading, found, self.store.values, None)
