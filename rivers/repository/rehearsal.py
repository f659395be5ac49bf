"""Calls one step by hand on its stored inputs, for debugging. It stores and records nothing."""

import inspect
from collections.abc import Callable
from typing import Any

from rivers.definitions.jobs import Config
from rivers.engine.ledger import Ledger
from rivers.engine.work import work_for
from rivers.exceptions import ExecutionError
from rivers.history.memory import StoredMemory
from rivers.history.store import Store
from rivers.partitions.keys import name_at
from rivers.planning.config import build_config, check_config
from rivers.planning.expansion import Keyring, instances_of
from rivers.planning.graph import Graph
from rivers.planning.plan import Plan
from rivers.planning.selection import outputs_named
from rivers.repository.asking import keys_of
from rivers.repository.status import Check
from rivers.steps.messages import Request
from rivers.steps.step import call_verb, context_for, load_arguments, run_in_own_loop


class Rehearsal:
    def __init__(
        self,
        graph: Graph,
        store: Store,
        name: str,
        config: Config | None,
        lease: Callable[[object], object],
        partition: str | None = None,
    ) -> None:
        """`name` may be an inner step or an instance. If a part of it failed, that is meant."""
        memory, keyring = StoredMemory(store), Keyring(graph, store.dynamic_keys)
        step = graph.step_of(name)
        key = (
            name if step and name != step.key else graph.producer[outputs_named(graph, name)[0]].key
        )
        if partition:
            (own,) = keys_of(
                graph.producer[outputs_named(graph, name)[0]].outputs[0].name, partition, keyring
            )
            key = name_at(key, own)
        inside = (failed for failed in memory.failures if graph.is_part_of(failed, key))
        key = key if key in memory.failures else next(inside, key)
        step = graph.step_of(key)
        assert step is not None
        if step.problem:
            raise step.problem
        if step.is_partitioned or step.mappings:
            own = key.removeprefix(step.key)[1:]
            own = own.rpartition("[")[0] if step.mapped else own
            if step.is_partitioned and not own:
                raise ExecutionError(f"{key} is partitioned. Name a key with --partition.")
            (step,) = instances_of(step, {output.name: [own] for output in step.outputs}, keyring)
        if step.verb is None or step.role == "graph" or (step.mapped and key == step.key):
            raise ExecutionError(f"{key}: it has no code of its own to debug. Name an inner step.")
        check_config(graph.steps, config)
        ledger = Ledger(Plan(graph, {step.key: step}, {}, {}), store)
        if lacking := ledger.outside - ledger.stored.keys():
            # Another pipeline's result may stand for it, though this one has never run it.
            shared = Check(graph, store, list(step.reads), config).survey.ledger.stored
            ledger.stored |= {name: shared[name] for name in lacking & shared.keys()}
        gathered = (
            a.value.name for a in step.arguments if a.kind == "upstream" and a.value.gathering
        )
        for split in (step.key, *(name_at(name, step.keys[0]) for name in gathered)):
            fan_out = memory.latest(split) if split != step.key or step.mapped else None
            ledger.recall(split, fan_out.outputs if fan_out else {}, store)
        if step.mapped and key not in ledger.items[step.key]:
            raise ExecutionError(f"{step.key} has no item for {key}. See `rivers logs {step.key}`.")
        ledger.steps[key] = step
        inputs = ledger.inputs(key)
        self.key, self.verb = key, step.verb
        self._work = work_for(step, build_config(step, config), lease)
        request = Request(key, "debug", 1, store.values, inputs, {}, step.mapped, step.share)
        self._arguments = load_arguments(self._work, request, context_for(self._work, request))
        loaded = [a.name for a in step.arguments if a.kind != "context"]
        self.inputs = {name: self._arguments[name] for name in loaded}

    def call(self) -> Any:
        result = call_verb(self._work, self._arguments)
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            return run_in_own_loop(_drain(result))
        return list(result) if inspect.isgenerator(result) else result


async def _drain(result: Any) -> Any:
    return [item async for item in result] if inspect.isasyncgen(result) else await result
