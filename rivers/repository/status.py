"""The state of each asset, even in a graph that is not finished."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from rivers.definitions.jobs import Config
from rivers.engine.survey import Survey, Wish
from rivers.exceptions import ConfigurationError, CycleError
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.history.memory import StoredMemory
from rivers.history.store import Store
from rivers.partitions.keys import WHOLE, name_at
from rivers.planning.config import build_config, check_config
from rivers.planning.expansion import Asked, Keyring, expand
from rivers.planning.freshness import Judge
from rivers.planning.graph import Graph
from rivers.planning.plan import Plan, make_plan
from rivers.reasons import WORST_FIRST, Failed, InPartitions, Reason, State, Status, UpstreamPending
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
        asked: Asked | None = None,
        known: Mapping[str, Fingerprint] | None = None,
    ) -> None:
        """Unless some keys are `asked`, all are looked at."""
        self._graph, self._asked = graph, asked
        self._keyring = Keyring(graph, store.dynamic_keys)
        needed = graph.upstream(names)
        needed |= graph.upstream([graph.producer[name].parent or name for name in needed])
        check_config(graph.steps, config)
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
        self.memory, self.bases = StoredMemory(store), plan.bases
        self.judge = Judge(plan, self.memory)
        self.judge.fingerprints.update(known or {})
        self._tried = asked or self._ever_tried(plan, store)
        plan = expand(plan, self._tried, self._keyring, with_upstream=bool(asked))
        self.survey = Survey(plan, self.judge, store, wish)

    def _ever_tried(self, plan: Plan, store: Store) -> Asked:
        """Any other key is missing, which takes no work to find out."""
        tried: dict[str, set[str]] = {}
        for step in (step for step in plan.steps.values() if step.is_partitioned):
            failed = store.recorded_keys(step.key, "failures")
            if step.mapped:
                failed += [key.rpartition("[")[0] for key in failed]
            for name in [step.parent] if step.parent else step.names:
                tried.setdefault(name, set()).update(failed, store.recorded_keys(name))
        return {
            name: [key for key in self._keys(name, complete=False) if key in keys]
            for name, keys in tried.items()
            if keys
        }

    def _keys(self, name: str, *, complete: bool) -> Sequence[str]:
        definition = self._keyring[name]
        return definition.listed(complete=complete) if definition else ()

    def states(self, name: str) -> dict[str, State]:
        """By key. A window that has not closed is listed once it has been run."""
        step, survey = self._graph.producer[name], self.survey
        if not step.is_partitioned:
            return {WHOLE: "missing" if name in self._blocked else survey.state(step.key, name)}
        keys = self._keys(name, complete=True) if self._asked is None else self._asked.get(name, ())
        states: dict[str, State] = dict.fromkeys(keys, "missing")
        for key in () if name in self._blocked else self._tried.get(step.parent or name, ()):
            states[key] = survey.state(name_at(step.key, key), name_at(name, key))
        return states

    def status(self, name: str, key: str = WHOLE) -> Status:
        step = self._graph.producer[name]
        if name in self._problems:
            return Status("missing", (Failed(self._problems[name]),))
        if name in self._blocked:
            waits = (UpstreamPending(before) for before in step.after if before in self._blocked)
            return Status("missing", tuple(waits))
        if step.is_partitioned and key == WHOLE:
            return self._overall(name)
        if name_at(name, key) not in self.survey.verdicts.get(name_at(step.key, key), ()):
            return Status("missing", (Reason("it has no result yet"),))
        return self.survey.status(name_at(step.key, key), name_at(name, key))

    def _overall(self, name: str) -> Status:
        states = self.states(name)
        if not states:
            return Status("missing", (Reason("it has no partitions yet"),), partitions=states)
        counts = Counter(states.values())
        present = [state for state in WORST_FIRST if state in counts]
        found: list[Reason] = []
        for state in present:
            first = next(key for key, own in states.items() if own == state)
            why = self.status(name, first).reasons[:3]
            found += [InPartitions(first, counts[state], state, reason) for reason in why]
        return Status(present[0], tuple(found), partitions=states)

    def current_fingerprints(self) -> dict[str, Fingerprint]:
        """Those of the steps that have a result which stands."""
        standing = {self.survey.subjects[key].step.base for key in self.survey.settled}
        return {key: known for key, known in self.judge.fingerprints.items() if key in standing}

    def would_run(self, name: str) -> bool:
        step = self._graph.producer[name]
        return any(name_at(step.key, key) not in self.survey.settled for key in self.states(name))
