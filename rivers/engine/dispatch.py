"""Settles where each step of a run goes, and packs it, before anything starts."""

import sys
from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from rivers.definitions.executors import EXECUTORS, Dask, InProcess, Parallel
from rivers.engine.aftermath import Aftermath
from rivers.engine.options import RunOptions
from rivers.engine.reservations import handled, machine_share, reservations, within_run
from rivers.engine.reuse import Reuse
from rivers.engine.work import refusing_work, split_work, work_for
from rivers.exceptions import ConfigurationError
from rivers.executors.base import Lane, Packed
from rivers.executors.in_process import CallingThread, Chores, EventLoop
from rivers.executors.parallel import Workers
from rivers.executors.pool import cpu_count
from rivers.fingerprints.fingerprint import Fingerprint
from rivers.fingerprints.probes import generator_hash, generators_in_use
from rivers.pickling.shipping import Unshippable, pack
from rivers.pickling.weighing import Scales
from rivers.planning.plan import Plan
from rivers.planning.scheduler import Demand
from rivers.planning.step import Step
from rivers.steps.messages import WORK_RECORDS, Report, Work

if TYPE_CHECKING:
    from rivers.executors.dask.cluster import Cluster

CALLER, LOOP, WORKERS, CLUSTER = "caller", "loop", "workers", "cluster"
IN_PROCESS = CALLER, LOOP
_LANES = {InProcess: CALLER, Parallel: WORKERS, Dask: CLUSTER}


class Placement(NamedTuple):
    packed: Packed
    lane: str
    reserved: dict[str, int]
    note: str | None = None


class Dispatch:
    def __init__(
        self,
        plan: Plan,
        options: RunOptions,
        reuse: Reuse | Aftermath,
        scales: Scales,
        chores: Chores,
        report: Report,
    ) -> None:
        self._plan, self._options, self._scales = plan, options, scales
        self._judge = reuse.judge
        self.limits: dict[str, int] = {}
        self.placements: dict[str, Placement] = {}
        self.instances: dict[str, Placement] = {}
        """By the key of a split: the placement that all its instances share."""
        self._strings: set[str] = set()
        self._shared: dict[tuple[str, ...], tuple[Placement, Placement | None]] = {}
        """The partitions of a step are packed once."""
        chosen = {key: self._executor(step) for key, step in plan.steps.items()}
        self._stages = self._batches(chosen)
        due = [step for key, step in plan.steps.items() if key not in reuse.settled or step.mapped]
        # One job for all steps and then the next is much kinder to the processor's caches.
        for step in due:
            self._judge.fingerprint(step.base)
        for step in due:
            self._place(step, chosen[step.key] if step.verb else CALLER)
        self.generator_states = {module: generator_hash(module) for module in generators_in_use()}

        parallel = options.executor if isinstance(options.executor, Parallel) else Parallel()
        used = {p.lane for p in (*self.placements.values(), *self.instances.values())}
        self.lanes: dict[str, Lane] = {
            CALLER: CallingThread(chores, report, is_background=options.is_background)
        }
        if LOOP in used:
            self.lanes[LOOP] = EventLoop(parallel.max_async_concurrent or sys.maxsize, report)
        if WORKERS in used:
            capacity = parallel.max_workers or cpu_count()
            width = capacity if self.instances else max(Counter(plan.levels().values()).values())
            threads = max(1, cpu_count() // min(capacity, width))
            self.lanes[WORKERS] = Workers(capacity, threads, scales, report)
        if CLUSTER in used:
            from rivers.executors.dask.lane import DaskLane

            self.lanes[CLUSTER] = DaskLane(self._cluster, self._strings, scales, report)
        self.limits |= {name: lane.capacity for name, lane in self.lanes.items()}

    @cached_property
    def _cluster(self) -> "Cluster":
        from rivers.executors.dask.cluster import cluster_for

        assert isinstance(self._options.executor, Dask)
        return cluster_for(self._options.executor.cluster)

    def _executor(self, step: Step) -> str:
        return _LANES[EXECUTORS[step.executor] if step.executor else type(self._options.executor)]

    def _batches(self, chosen: dict[str, str]) -> dict[str, int]:
        """Where metadata mixes executors, each level runs as one batch for each executor."""
        if len(set(chosen.values())) < 2:
            return {}
        return {
            key: 3 * level + (CALLER, WORKERS, CLUSTER).index(chosen[key])
            for key, level in self._plan.levels().items()
        }

    def _place(self, step: Step, lane: str) -> None:
        kind = step.base, *(output.name for output in step.outputs)
        if kind not in self._shared:
            try:
                self._shared[kind] = self._prepare(step, lane)
            except ConfigurationError as refusal:
                # Conditions gather unrelated assets into one run, and the others are not at fault.
                if not self._options.facts.launched_by.startswith("condition:"):
                    raise
                failing = Placement(Packed(refusing_work(step, refusal)), CALLER, {})
                self._shared[kind] = failing, None
        self.placements[step.key], instances = self._shared[kind]
        if instances:
            self.instances[step.key] = instances
            if step.limit:
                self.limits[_concurrency(step.key)] = step.limit

    def _prepare(self, step: Step, lane: str) -> tuple[Placement, Placement | None]:
        graph, fingerprint = self._plan.graph, self._judge.fingerprint(step.base)
        work = work_for(step, self._plan.configs[step.base], self._options.lease, fingerprint)
        for name, handler in handled(step) if lane != CALLER else ():
            if owner := graph.producer[name].definition.source_class:
                self._scales.allow_import(owner, handler)
        reserved = reservations(step, graph, self._options.pool_limits, self.limits)
        placement = self._placement(work, lane, reserved)
        if placement.lane == CLUSTER:
            placement = self._for_cluster(step, placement, fingerprint)
        else:
            reserved |= machine_share(step, self.limits)
        if step.mapped:
            return self._placement(split_work(step, work), lane, {}), placement
        return placement, None

    def _for_cluster(self, step: Step, placement: Placement, fingerprint: Fingerprint) -> Placement:
        for name, handler in handled(step):
            self._cluster.refuse_unseen(name, handler)
        self._strings |= fingerprint.facts.texts()
        resources = self._cluster.resources_for(step.base, step.definition.compute)
        return placement._replace(packed=placement.packed._replace(resources=resources))

    def _placement(self, work: Work, lane: str, reserved: dict[str, int]) -> Placement:
        if work.is_async or lane == CALLER:
            return Placement(Packed(work), LOOP if work.is_async else CALLER, reserved)
        sources = (a.value for a in work.arguments if a.kind in ("upstream", "self"))
        try:
            for user in (*work.outputs, *sources):
                if getattr(user.io_handler, "stays_in_process", False):
                    raise Unshippable(f"`{user.name}` is kept in this process's memory")
            parcel = pack(self._scales, work.verb, work, records=WORK_RECORDS)
            return Placement(Packed(work, parcel), lane, reserved)
        except Unshippable as reason:
            return Placement(Packed(work), CALLER, reserved, f"Ran in process: {reason}.")

    def demands(self) -> list[Demand]:
        steps = self._plan.steps.values()
        made = {name for step in steps for name in step.names}
        return [
            Demand(
                step.key,
                tuple(name for name in step.after if name in made),
                tuple(step.names),
                _needs(step, self.placements[step.key]) if step.key in self.placements else (),
                step.retry.max_retries if step.retry else 0,
                self._stages.get(step.key, 0),
            )
            for step in steps
        ]

    def instance_demands(self, split: Step, keys: list[str]) -> list[Demand]:
        placement = self.instances[split.key]
        self.placements.update(dict.fromkeys(keys, placement))
        limit = ((_concurrency(split.key), 1),) if split.limit else ()
        needs, stage = limit + _needs(split, placement), self._stages.get(split.key, 0)
        retries = split.retry.max_retries if split.retry else 0
        return [Demand(key, (), (), needs, retries, stage) for key in keys]


def _concurrency(key: str) -> str:
    return f"the max_concurrency of {key}"


def _needs(step: Step, placement: Placement) -> tuple[tuple[str, int], ...]:
    return (*within_run(step, placement.reserved), (placement.lane, 1))
