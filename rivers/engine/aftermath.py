"""What an action's run leaves in history. It takes the place of `Reuse`, and reuses nothing."""

from collections.abc import Iterator

from rivers import events
from rivers.engine.ledger import Ledger
from rivers.fingerprints.past import PastResult
from rivers.fingerprints.probes import Evidence, probe
from rivers.history.memory import StoredMemory
from rivers.history.recorder import Recorder
from rivers.history.store import Store
from rivers.partitions.keys import WHOLE, name_at
from rivers.planning.freshness import Judge
from rivers.planning.plan import Plan
from rivers.steps.messages import Outcome, Product


class Aftermath:
    def __init__(self, plan: Plan, store: Store, recorder: Recorder) -> None:
        self._plan, self._store, self._recorder = plan, store, recorder
        self._memory = StoredMemory(store)
        self.judge = Judge(plan, self._memory)
        self.settled: set[str] = set()
        self._sound: dict[str, PastResult] = {}
        """The results whose files were as they wrote them, before the action."""

    def remaining(self, plan: Plan) -> Plan:
        return plan

    def ledger_for(self, plan: Plan) -> Ledger:
        return Ledger(plan, self._store)

    def _touched(self, name: str, key: str) -> Iterator[tuple[str, str]]:
        """Each name in history, with its step. An action with no key is on every partition."""
        step = self._plan.graph.producer[name]
        keys = self._store.recorded_keys(name) if step.is_partitioned and key == WHOLE else [key]
        return ((name_at(name, each), name_at(step.key, each)) for each in keys)

    def take_up(self, key: str, ledger: Ledger) -> None:
        step = ledger.steps[key]
        for name, _ in (each for part in step.keys for each in self._touched(step.base, part)):
            result = self._memory.latest(name)
            wrote = [p for p in result.evidence.probes if p.kind == "wrote"] if result else []
            if result and wrote and all(map(self._memory.holds, wrote)):
                self._sound[name] = result

    def keep(self, product: Product) -> None:
        event, recorder = product.event, self._recorder
        assert event is not None
        key = event.partition or WHOLE
        if isinstance(event, events.Deletion):
            recorder.mark_deleted(name_at(event.asset, key), event.time)
        for name, step in self._touched(event.asset, key):
            if isinstance(event, events.Deletion):
                recorder.forget(name, step)
                continue
            if isinstance(event, events.Materialization):
                self._renew(name, product)
            if result := self._sound.pop(name, None):
                # What an asset's own action does to its files does not make it stale.
                old = result.evidence
                probes = [probe("wrote", p.subject) if p.kind == "wrote" else p for p in old.probes]
                recorder.amend_evidence(result.run, step, old._replace(probes=probes))

    def _renew(self, name: str, product: Product) -> None:
        assert product.event is not None
        if self._store.latest([name]):
            self._recorder.renew(name, product.stored, product.event.step)
        else:
            is_handled = self._plan.graph.outputs[product.event.asset].io_handler is not None
            self._recorder.add_output(name, product.stored._replace(is_handled=is_handled))
            self._recorder.set_latest(name, name)

    def succeeded(self, key: str, evidence: Evidence, *, in_process: bool) -> None:
        pass

    def failed(self, key: str, outcome: Outcome) -> None:
        """An asset is not failed because one of its actions is."""

    def disown(self, key: str) -> None:
        pass

    def close(self) -> None:
        pass
