"""Carries out the scheduler's instructions, and tells it what the steps report."""

import functools
import heapq
import random
import time
from collections.abc import Callable

from rivers import events
from rivers.definitions.retries import FailureReason
from rivers.engine.aftermath import Aftermath
from rivers.engine.dispatch import CALLER, IN_PROCESS, Dispatch
from rivers.engine.hooks import hook_calls, run_hooks
from rivers.engine.legs import Legs
from rivers.engine.options import RunOptions
from rivers.engine.reservations import locked_parts
from rivers.engine.reuse import Reuse
from rivers.engine.stream import Stream
from rivers.history.recorder import Recorder
from rivers.history.records import key_json
from rivers.history.slots import Slots
from rivers.history.store import Store
from rivers.planning.plan import Plan
from rivers.planning.scheduler import BackOff, Blocked, End, Instruction, Ready, Scheduler, Start
from rivers.steps.messages import Message, Outcome, Product, Report, Request, Unloadable

_JITTER = random.Random()


class Conductor:
    """Used by one thread at a time."""

    def __init__(
        self,
        plan: Plan,
        options: RunOptions,
        store: Store,
        recorder: Recorder,
        dispatch: Dispatch,
        reuse: Reuse | Aftermath,
        legs: Legs,
        stream: Stream,
        on_caller: Callable[[Callable[[Report], None]], None],
    ) -> None:
        self._plan, self._options, self._store = plan, options, store
        self._recorder, self._dispatch, self._emit = recorder, dispatch, stream.emit
        self._redact, self._on_caller = stream.redact, on_caller
        self.ledger, self._legs = reuse.ledger_for(plan), legs
        self.scheduler = Scheduler(
            dispatch.demands(), dispatch.limits, stop_on_failure=options.stop_on_failure
        )
        self._values = store.values._replace(subfolder=str(recorder.number))
        due = (plan.steps[key] for key in dispatch.placements)
        self._outgoing = store.large_files(name for step in due for name in step.names)
        self._reuse, self._slots = reuse, Slots(store.database, recorder.number)
        self._reused: dict[str, events.StepCached] = {}
        self._told_to_wait: set[str] = set()
        self.running: dict[str, tuple[str, Request]] = {}
        """The lane and the request of each step that has yet to report its outcome."""
        self.alarms: list[tuple[float, str]] = []
        self.is_refused = False
        for key, step in plan.steps.items():
            for each in (step, *step.parts) if step.keys[0] else ():
                # Every event of a batch would otherwise repeat all its keys.
                keys, definition = each.keys, step.outputs[0].partitions_def
                partition = key_json(definition, keys) if len(keys) == 1 else "null"
                recorder.places[each.key] = legs.id_of(key), partition

    def advance(self) -> None:
        while self.alarms and self.alarms[0][0] <= time.monotonic():
            self.scheduler.admit(heapq.heappop(self.alarms)[1])
        while instructions := self.scheduler.advance() or self._next_legs():
            for instruction in instructions:
                match instruction:
                    case Ready(key):
                        self._ready(key)
                    case Start(key, attempt):
                        self._start(key, attempt)
                    case End():
                        self._end(instruction)
                    case Blocked(key, limit):
                        self._waiting(key, limit)
                    case BackOff(key, failures):
                        self._back_off(key, failures)

    def _next_legs(self) -> list[Instruction]:
        for key in self._legs.release():
            self.scheduler.admit(key)
        return self.scheduler.advance()

    def hear(self, message: Message) -> None:
        if isinstance(message, events.Event):
            self._emit(message)
            if isinstance(message, events.RunStart):
                self._recorder.flush()  # A run with no event in history has started no step.
        elif message.step not in self.running:
            return  # It was given up for an interrupt.
        elif isinstance(message, Outcome):
            self._outcome(message)
        elif isinstance(message, Product):
            self._product(message)
            self.scheduler.produced(message.step, message.stored.name)
        else:
            self._run_here_instead(message)

    def _ready(self, key: str) -> None:
        if not self.scheduler.is_waiting(key):
            return  # The run was halted since.
        if cached := self._reuse.take_up(key, self.ledger):
            self._reused[key] = cached
            self.ledger.cached.add(key)
            self._succeeded(key)
        elif self._legs.may_start(key):
            self.scheduler.admit(key)

    def _waiting(self, key: str, limit: str) -> None:
        if key not in self._told_to_wait:
            self._told_to_wait.add(key)
            self._emit(events.StepWaiting(key, limit))

    def _start(self, key: str, attempt: int) -> None:
        placement, step = self._dispatch.placements[key], self.ledger.steps[key]
        if placement.reserved:
            limits = self._dispatch.limits
            full = self._slots.claim(key, placement.reserved, limits, locked_parts(step))
            if full:
                self.is_refused = True
                self._waiting(key, full)
                self.scheduler.refused(key, full)
                return
        if placement.note and attempt == 1:
            self._emit(events.StepNote(key, placement.note))
        item = step.mapped if self.ledger.is_instance(key) else None
        inputs, states = self.ledger.inputs(key), self._dispatch.generator_states
        run_id, values = self._run_id(key), self._values
        if replaced := self._outgoing and self._outgoing.keys() & step.names:
            values = values._replace(outgoing={name: self._outgoing[name] for name in replaced})
        request = Request(key, run_id, attempt, values, inputs, states, item, step.share)
        self.running[key] = placement.lane, request
        self._dispatch.lanes[placement.lane].submit(placement.packed, request)

    def _run_id(self, key: str) -> str:
        return self._legs.id_of(key) or self._options.run_id

    def _run_here_instead(self, message: Unloadable) -> None:
        key, request = message.step, self.running[message.step][1]
        note = f"Ran in process: a worker could not load its code ({message.reason})."
        self._emit(events.StepNote(key, note))
        self.running[key] = CALLER, request
        self._dispatch.lanes[CALLER].submit(self._dispatch.placements[key].packed, request)

    def _product(self, product: Product) -> None:
        self.ledger.add(product.step, product.stored)
        self._reuse.keep(product)
        if product.event:
            self._emit(product.event)

    def _outcome(self, outcome: Outcome) -> None:
        key = outcome.step
        lane, _ = self.running.pop(key)
        for product in outcome.products:
            self._product(product)
        if outcome.evidence:
            self._recorder.add_rewrites(outcome.evidence)
        is_sure = True
        if self._dispatch.placements[key].reserved:
            self._recorder.flush()  # Whoever takes its place next must see what it stored.
            is_sure = self.ledger.inputs_were_kept(key, self._store)
            self._slots.release(key)
        if outcome.canceled:
            self.scheduler.stopped(key)
        elif outcome.failure and outcome.error is not None:
            failure, marked = self._redact(outcome.failure), self._redact(outcome.failed_keys)
            self.ledger.failures[key] = outcome._replace(failure=failure, failed_keys=marked)
            for product in outcome.products:
                self.scheduler.produced(key, product.stored.name)
            policy, reason = self.ledger.steps[key].retry, FailureReason(outcome.failure["reason"])
            self.scheduler.failed(
                key, retryable=bool(policy and policy.covers(outcome.error, reason))
            )
        else:
            assert outcome.evidence is not None
            self.ledger.failures.pop(key, None)
            self._reuse.succeeded(key, outcome.evidence, in_process=lane in IN_PROCESS)
            if not is_sure:
                self._reuse.disown(key)
            self._succeeded(key)

    def _succeeded(self, key: str) -> None:
        step = self.ledger.steps[key]
        if step.mapped and step.key == key:
            instances = list(self.ledger.items[key])
            self._recorder.keep_instances(key, self.ledger.items[key])
            self._emit(events.FanOut(key, instances))
            self._legs.adopt(key, instances)
            if place := self._recorder.places.get(key):
                self._recorder.places.update(dict.fromkeys(instances, place))
            self.scheduler.succeeded(key, self._dispatch.instance_demands(step, instances))
        else:
            self.scheduler.succeeded(key)

    def _back_off(self, key: str, failures: int) -> None:
        policy, failure = self.ledger.steps[key].retry, self.ledger.failures[key].failure
        assert policy is not None and failure is not None
        delay = policy.backoff.delay(failures, _JITTER.uniform(-1, 1)) if policy.backoff else 0.0
        self._emit(events.StepRetry(key, failures, delay, failure))
        self._told_to_wait.discard(key)
        heapq.heappush(self.alarms, (time.monotonic() + delay, key))

    def _end(self, end: End) -> None:
        key, ledger = end.key, self.ledger
        marked = ledger.failures[key].failed_keys if end.ending == "failure" else ()
        self._legs.ended(key, end.ending, marked)
        if end.ending == "canceled":
            self._emit(events.StepCanceled(key))
        elif key in self._reused:
            self._emit(self._reused[key])
        elif end.ending == "success":
            self._emit(events.StepSuccess(key))
            self._fire_hooks(key)
        else:
            ledger.lost[key] = end.cause or key
            # A graph asset is not skipped for one of its own steps. That is how it fails.
            if end.cause and ledger.steps[end.cause].parent != ledger.steps[key].base:
                self._emit(events.StepSkipped(key, end.cause))
            else:
                if not end.cause:
                    self._reuse.failed(key, ledger.failures[key])
                self._emit(events.StepFailure(key, ledger.failure_of(key)))
                self._fire_hooks(key)

    def _fire_hooks(self, key: str) -> None:
        step = self.ledger.steps[key]
        if step.definition.hooks and not (step.parent or step.action):
            config, lease = self._plan.configs[step.base], self._options.lease
            calls = hook_calls(step, config, self.ledger, self._run_id(key), lease, self._values)
            for hooks, context in calls:
                self._on_caller(functools.partial(run_hooks, key, hooks, context))
