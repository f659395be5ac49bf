"""A run's dealings with past results: taking one up, and leaving one for later runs."""

import time
from dataclasses import replace

from rivers.engine.ledger import Ledger
from rivers.engine.options import RunOptions
from rivers.engine.survey import Survey, must_run, outputs_of
from rivers.events import StepCached
from rivers.fingerprints.past import PastResult
from rivers.fingerprints.probes import Evidence
from rivers.history.memory import StoredMemory
from rivers.history.recorder import NewResult, Recorder
from rivers.history.store import Store
from rivers.partitions.keys import name_at
from rivers.planning.freshness import Judge, Subject, Verdict
from rivers.planning.plan import Plan
from rivers.steps.messages import Outcome, Product
from rivers.steps.randomness import advance


class Reuse:
    def __init__(self, plan: Plan, options: RunOptions, store: Store, recorder: Recorder) -> None:
        self._options, self._store, self._recorder = options, store, recorder
        self._memory = StoredMemory(store)
        self.judge = Judge(plan, self._memory)
        self._survey = Survey(plan, self.judge, store, options.wish) if options.wish else None
        self.settled = self._survey.settled if self._survey else set()
        """Steps that are known not to run, whatever the others give."""
        self._resumed = recorder.finished_steps() if options.beginning == "resumed" else set()
        self._subjects: dict[str, list[Subject]] = {}
        """A batch has one for each of its keys."""
        self._ran_here: list[Subject] = []
        self._drawn_from: set[str] = set()

    def remaining(self, plan: Plan) -> Plan:
        """Without the partitions that stand as they are. Years of them would bury a run."""
        survey = self._survey
        if survey is None or plan.steps is plan.bases:
            return plan
        standing = {
            key
            for key in self.settled
            if survey.subjects[key].step.is_partitioned
            and all(
                result and self._memory.is_latest(name, result)
                for name, (_, result) in survey.verdicts[key].items()
            )
        }
        steps = {
            key: step
            for key, step in plan.steps.items()
            if name_at(step.owner, step.keys[0]) not in standing
        }
        return replace(plan, steps=steps)

    def ledger_for(self, plan: Plan) -> Ledger:
        self._ledger = Ledger(plan, self._store, self._survey.ledger if self._survey else None)
        return self._ledger

    def take_up(self, key: str, ledger: Ledger) -> StepCached | None:
        """If the step need not run, puts its outputs in the ledger and gives its last event."""
        subjects = self._subjects[key] = [
            self._survey.subjects[part]
            if self._survey and part in self.settled
            else ledger.subject(part)
            for part in ledger.parts(key)
        ]
        if key in self._resumed and self._resume(key, subjects, ledger):
            return StepCached(key, self._options.run_id)
        self.judge.look_again()
        standing = []
        for subject in subjects:
            if (verdicts := self._standing(subject)) is None:
                return None
            standing.append(verdicts)
        results: list[PastResult] = []
        for subject, verdicts in zip(subjects, standing, strict=True):
            for stored in outputs_of(subject, verdicts):
                ledger.add(key, stored)
            for name, (_, result) in verdicts.items():
                assert result is not None
                results.append(result)
                if not self._memory.is_latest(name, result):
                    self._recorder.set_latest(name, subject.key, result.run)
        assert self._survey is not None
        oldest = min(results, key=lambda result: result.time)
        own_age = oldest.time if oldest.evidence.unchecked else None
        return StepCached(key, oldest.run_id, self._survey.as_of.get(subjects[0].names[0], own_age))

    def _resume(self, key: str, subjects: list[Subject], ledger: Ledger) -> bool:
        outputs = [
            s for each in subjects for s in self._store.outputs_of(self._recorder.number, each.key)
        ]
        due = {name for subject in subjects if not subject.is_split for name in subject.names}
        if not due <= {s.name for s in outputs} or not all(map(self._memory.is_whole, outputs)):
            return False
        for stored in outputs:
            ledger.add(key, stored)
        return True

    def _standing(self, subject: Subject) -> dict[str, Verdict] | None:
        if self._survey is None or self._options.wish is None:
            return None
        if subject.key in self.settled:
            return self._survey.verdicts[subject.key]
        verdicts = {name: self.judge.verdict(subject, name) for name in subject.names}
        return None if must_run(self.judge, self._options.wish, subject, verdicts) else verdicts

    def keep(self, product: Product) -> None:
        step = product.event.step if product.event else product.step
        self._recorder.add_output(step, product.stored)
        if product.event:
            self._recorder.set_latest(product.stored.name, step)

    def succeeded(self, key: str, evidence: Evidence, *, in_process: bool) -> None:
        self._leave_results(self._subjects.pop(key), evidence, in_process=in_process)

    def _leave_results(
        self, subjects: list[Subject], evidence: Evidence, *, in_process: bool
    ) -> None:
        stored_evidence = self._recorder.evidence_text(evidence, is_shared=len(subjects) > 1)
        for subject in subjects:
            step = subject.step
            if len(subjects) > 1 and step.outputs[0].name in step.mappings:
                # The earlier keys of its own batch have versions only now.
                inputs = {**subject.inputs, **self._ledger.subject(subject.key).inputs}
                subject = subject._replace(inputs=inputs)
            units = [] if subject.is_split else self.judge.fingerprint(step.base).units
            recipe = self.judge.recipe(subject)
            self._recorder.add_result(
                NewResult(
                    subject.key, time.time_ns(), recipe, units, subject.inputs, stored_evidence
                )
            )
            if subject.is_split:
                self._recorder.set_latest(subject.key, subject.key)
            elif in_process:
                self._ran_here.append(subject)
            if self._memory.last_failure(subject.key):
                self._recorder.clear_failure(subject.key)
        self._drawn_from.update(p.subject for p in evidence.probes if p.kind == "generator")

    def failed(self, key: str, outcome: Outcome) -> None:
        assert outcome.failure is not None
        subjects, sound = self._subjects.pop(key), []
        probes = outcome.evidence.probes if outcome.evidence else []
        read = [p for p in probes if p.kind not in ("wrote", "database") and p.digest != "unsteady"]
        seen = self._recorder.evidence_text(Evidence(read, []), is_shared=len(subjects) > 1)
        for subject in subjects:
            if outcome.failed_keys and subject.step.keys[0] not in outcome.failed_keys:
                sound.append(subject)
            else:
                error = outcome.failed_keys.get(subject.step.keys[0]) or outcome.failure["error"]
                self._recorder.add_failure(subject.key, self.judge.recipe(subject), error, seen)
        if sound and outcome.evidence:
            self._leave_results(sound, outcome.evidence, in_process=True)

    def disown(self, key: str) -> None:
        for part in self._ledger.parts(key):
            self._recorder.disown_result(part)

    def close(self) -> None:
        """A worker has copies of the globals as they were. A step in this process has the real
        ones, so if those have changed since, what it saw is not known.
        """
        now = self.judge.afresh()
        for subject in self._ran_here:
            before = self.judge.fingerprint(subject.step.base)
            may_differ = self._options.is_background or before.facts.is_mutable
            if may_differ and now.fingerprint(subject.step.base).digest != before.digest:
                self._recorder.disown_result(subject.key)
        if self._options.wish is None:
            advance(self._drawn_from)
