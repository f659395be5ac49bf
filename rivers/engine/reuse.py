"""A run's dealings with past results: taking one up, and leaving one for later runs."""

from rivers.engine.ledger import Ledger
from rivers.engine.options import RunOptions
from rivers.engine.survey import Survey, must_run, outputs_of
from rivers.events import StepCached
from rivers.fingerprints.probes import Evidence
from rivers.history.memory import StoredMemory
from rivers.history.recorder import Recorder
from rivers.history.store import Store
from rivers.planning.freshness import Judge, Subject
from rivers.planning.plan import Plan
from rivers.steps.randomness import advance


class Reuse:
    def __init__(self, plan: Plan, options: RunOptions, store: Store, recorder: Recorder) -> None:
        self._options, self._store, self._recorder = options, store, recorder
        self._memory = StoredMemory(store)
        self.judge = Judge(plan.graph, plan.configs, self._memory)
        self._survey = Survey(plan, self.judge, store, options.wish) if options.wish else None
        self.settled = self._survey.settled if self._survey else set()
        """Steps that are known not to run, whatever the others give."""
        self._resumed = recorder.finished_steps() if options.resume else set()
        self._subjects: dict[str, Subject] = {}
        self._ran_here: list[Subject] = []
        self._drawn_from: set[str] = set()

    def take_up(self, key: str, ledger: Ledger) -> StepCached | None:
        """If the step need not run, puts its outputs in the ledger and gives its last event."""
        is_settled = key in self.settled
        subject = self._survey.subjects[key] if self._survey and is_settled else ledger.subject(key)
        self._subjects[key] = subject
        if key in self._resumed:
            outputs = self._store.outputs_of(self._recorder.number, key)
            is_covered = subject.is_split or {s.name for s in outputs} >= set(subject.names)
            if is_covered and all(map(self._memory.is_whole, outputs)):
                for stored in outputs:
                    ledger.add(key, stored)
                return StepCached(key, self._options.run_id)
        if self._survey is None or self._options.wish is None:
            return None
        if is_settled:
            verdicts = self._survey.verdicts[key]
        else:
            verdicts = {name: self.judge.verdict(subject, name) for name in subject.names}
            if must_run(self.judge, self._options.wish, subject, verdicts):
                return None
        for stored in outputs_of(subject, verdicts):
            ledger.add(key, stored)
        results = {name: verdict.result for name, verdict in verdicts.items() if verdict.result}
        for name, result in results.items():
            if not self._memory.is_latest(name, result):
                self._recorder.set_latest(name, key, result.run)
        oldest = min(results.values(), key=lambda result: result.time)
        own_age = oldest.time if oldest.evidence.unchecked else None
        return StepCached(key, oldest.run_id, self._survey.as_of.get(subject.names[0], own_age))

    def succeeded(self, key: str, evidence: Evidence, *, in_process: bool) -> None:
        subject = self._subjects.pop(key)
        units = [] if subject.is_split else self.judge.fingerprint(subject.step.key).units
        self._recorder.add_result(key, self.judge.recipe(subject), units, subject.inputs, evidence)
        if subject.is_split:
            self._recorder.set_latest(key, key)
        elif in_process:
            self._ran_here.append(subject)
        if self._memory.last_failure(key):
            self._recorder.clear_failure(key)
        self._drawn_from.update(p.subject for p in evidence.probes if p.kind == "generator")

    def failed(self, key: str, error: str) -> None:
        self._recorder.add_failure(key, self.judge.recipe(self._subjects.pop(key)), error)

    def close(self) -> None:
        """A worker has copies of the globals as they were. A step in this process has the real
        ones, so if those have changed since, what it saw is not known.
        """
        now = self.judge.afresh()
        for subject in self._ran_here:
            before = self.judge.fingerprint(subject.step.key)
            may_differ = self._options.is_background or before.facts.is_mutable
            if may_differ and now.fingerprint(subject.step.key).digest != before.digest:
                self._recorder.disown_result(subject.key)
        if self._options.wish is None:
            advance(self._drawn_from)
