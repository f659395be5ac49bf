"""The state of each asset, even in a graph that is not finished."""

from collections.abc import Collection

from rivers.definitions.jobs import Config
from rivers.engine.survey import Survey, Wish
from rivers.exceptions import ConfigurationError, CycleError
from rivers.history.memory import StoredMemory
from rivers.history.store import Store
from rivers.planning.config import build_config, check_config
from rivers.planning.freshness import Judge
from rivers.planning.graph import Graph
from rivers.planning.plan import make_plan
from rivers.reasons import Failed, Status, UpstreamPending
from rivers.repository.collector import collector_paused


class Check:
    @collector_paused()
    def __init__(
        self,
        graph: Graph,
        store: Store,
        names: Collection[str],
        config: Config | None = None,
        wish: Wish | None = None,
    ) -> None:
        self._graph = graph
        needed = graph.upstream(names)
        needed |= graph.upstream([graph.producer[name].parent or name for name in needed])
        check_config(graph, config)
        self._problems = {}
        for name in needed:
            step = graph.producer[name]
            try:
                build_config(step, config)
            except ConfigurationError as problem:
                self._problems[name] = str(problem)
            if step.problem:
                self._problems[name] = str(step.problem)
        plan = None
        while plan is None:
            self._blocked = graph.downstream(self._problems)
            self._blocked |= {n for n in needed if graph.producer[n].parent in self._blocked}
            try:
                plan = make_plan(graph, needed - self._blocked, config, with_references=True)
            except CycleError as cycle:
                looped = (output for key in cycle.steps for output in graph.steps[key].outputs)
                self._problems |= {output.name: str(cycle) for output in looped}
        self.judge = Judge(graph, plan.configs, StoredMemory(store))
        self.survey = Survey(plan, self.judge, store, wish)

    def status(self, name: str) -> Status:
        step = self._graph.producer[name]
        if name in self._problems:
            return Status("missing", (Failed(self._problems[name]),))
        if name in self._blocked:
            waits = (UpstreamPending(before) for before in step.after if before in self._blocked)
            return Status("missing", tuple(waits))
        return self.survey.status(step.key, name)
