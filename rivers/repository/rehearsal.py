"""Calls one step by hand on its stored inputs, for debugging. It stores and records nothing."""

import inspect
from collections.abc import Callable
from typing import Any

from rivers.definitions.jobs import Config
from rivers.engine.work import work_for
from rivers.exceptions import ExecutionError
from rivers.fingerprints.past import Stored
from rivers.history.memory import StoredMemory
from rivers.history.store import Store
from rivers.planning.config import build_config, check_config
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named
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
    ) -> None:
        """`name` may be an inner step or an instance. A graph asset means its step that failed."""
        memory = StoredMemory(store)
        split = name.partition("[")[0]
        is_instance = split != name and split in graph.steps
        key = name if is_instance else graph.producer[outputs_named(graph, name)[0]].key
        key = next((failed for failed in memory.failures if failed.startswith(f"{key}/")), key)
        step = graph.steps.get(key) or graph.steps[key.partition("[")[0]]
        if step.problem:
            raise step.problem
        if step.verb is None or step.role == "graph" or (step.mapped and key == step.key):
            raise ExecutionError(f"{key}: it has no code of its own to debug. Name an inner step.")
        check_config(graph, config)
        inputs: dict[str, Stored | list[Stored]] = {}
        for parameter, kind, source, _ in step.arguments:
            if kind not in ("upstream", "self"):
                continue
            if parameter == step.mapped or source.gathering:
                fan_out = memory.latest(step.key if parameter == step.mapped else source.name)
                items = fan_out.outputs if fan_out else {}
                if parameter != step.mapped:
                    inputs[parameter] = list(store.latest(items).values())
                elif key in items:
                    inputs[parameter] = items[key]
            else:
                inputs.update((parameter, s) for s in store.latest([source.name]).values())
        self.key, self.verb = key, step.verb
        self._work = work_for(step, build_config(step, config), lease)
        request = Request(key, "debug", 1, store.values, inputs, {}, step.mapped)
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
