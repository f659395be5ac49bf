"""The facade that users call. Planning, the engine and history do the work."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Self, TypedDict, Unpack

from rivers.definitions.arguments import Reading
from rivers.definitions.assets import Asset, as_asset
from rivers.definitions.executors import Executor
from rivers.definitions.jobs import Config, Job, Tags
from rivers.definitions.record import Definition
from rivers.definitions.requests import RunQueueConfig, SensorResult
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.tasks import as_task
from rivers.definitions.triggers import Schedule, Sensor, SensorEvaluationContext
from rivers.engine.run import Run
from rivers.engine.stream import watchers
from rivers.engine.work import own_source
from rivers.exceptions import (
    AssetNotFoundError,
    ConfigurationError,
    GraphValidationError,
    NodeNotFoundError,
)
from rivers.fingerprints.past import Stored
from rivers.history.backfills import BackfillRecord, BackfillResult, read_backfill
from rivers.history.storage import Storage
from rivers.partitions.definitions import PartitionsDefinition
from rivers.partitions.keys import WHOLE, KeyLike, PartitionKeyRange, name_at
from rivers.partitions.strategies import BackfillStrategy
from rivers.planning.action_plan import action_step, actions_of
from rivers.planning.expansion import Keyring
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named
from rivers.reasons import Status
from rivers.repository.arguments import as_list, as_mapping, checked_pool_limits, list_of
from rivers.repository.asking import keys_of
from rivers.repository.backfills import backfill_order, order_again
from rivers.repository.collector import collector_paused
from rivers.repository.handle import RunHandle
from rivers.repository.jobs import job_order, job_outputs
from rivers.repository.launcher import Launcher, Order
from rivers.repository.resources import Resources
from rivers.repository.status import Check
from rivers.repository.ticks import call, check_triggers, schedule_tick, trigger_named
from rivers.results import RunResult
from rivers.spelling import suggest
from rivers.steps.inputs import load_partitions

Selection = Iterable[object] | str | type | Asset


class RunKeywords(TypedDict, total=False):
    tags: Tags | None
    raise_on_error: bool
    config: Config | None
    run_id_override: str | None
    include_upstream: bool
    resume: bool
    retry: RetryPolicy | str | None
    only_stale: bool


class CodeRepository:
    _sets_up_at_once = True

    @collector_paused()
    def __init__(
        self,
        assets: Sequence[object],
        tasks: Sequence[object] | None = None,
        jobs: Sequence[Job] | None = None,
        schedules: Sequence[Schedule] | None = None,
        sensors: Sequence[Sensor] | None = None,
        *,
        default_executor: Executor | None = None,
        resources: Mapping[str, object] | None = None,
        partition_defs: Mapping[str, PartitionsDefinition] | None = None,
        retries: Mapping[str, RetryPolicy] | None = None,
        default_retry_policy: RetryPolicy | str | None = None,
        run_queue: RunQueueConfig | None = None,
        pool_limits: Mapping[str, int] | None = None,
    ) -> None:
        self._assets = [as_asset(item) for item in as_list(assets)]
        self.tasks = [as_task(item) for item in as_list(tasks or ())]
        self.assets = {o.name: asset for asset in self._assets for o in asset.definition.outputs}
        self.jobs: dict[str, Job] = {}
        for job in list_of(Job, "jobs", jobs):
            if self.jobs.setdefault(job.name, job) is not job:
                raise GraphValidationError(f"Two jobs are named {job.name!r}. Rename one.")
            job.runner = self._execute_job
        self.schedules = list_of(Schedule, "schedules", schedules)
        self.sensors = list_of(Sensor, "sensors", sensors)
        if not isinstance(run_queue, RunQueueConfig | None):
            raise ConfigurationError(
                "Give run_queue as in rs.RunQueueConfig(max_concurrent_runs=4)."
            )
        self.run_queue = run_queue or RunQueueConfig()
        if not isinstance(default_executor, Executor | None):
            raise ConfigurationError("Give default_executor as in rs.Executor.in_process().")
        self.default_executor = default_executor or Executor.parallel()
        self.resources = as_mapping("resources", resources)
        self.partition_defs = as_mapping("partition_defs", partition_defs, PartitionsDefinition)
        self.retries = as_mapping("retries", retries, RetryPolicy)
        self.default_retry_policy = default_retry_policy
        self.pool_limits = checked_pool_limits(pool_limits)
        self.graph = self._make_graph([item.definition for item in (*self._assets, *self.tasks)])
        self.held = Resources()
        self.bound_storage: Storage | None = None
        self._is_resolved = False
        self._backfill_configs: dict[str, Config | None] = {}

    def _make_graph(self, definitions: list[Definition]) -> Graph:
        return Graph(definitions, self.resources, self.retries, self.partition_defs)

    def _check(self) -> None:
        """What has to hold before anything at all may run."""
        self.validate()

    @property
    def storage(self) -> Storage:
        if not self._is_resolved:
            self.resolve()
        assert self.bound_storage is not None
        return self.bound_storage

    def validate(self) -> None:
        """Checks the graph and the jobs, and touches nothing."""
        self.graph.ordered(key for key in self.graph.steps if key not in self.graph.inner_only)
        self.graph.wiring.retry("The repository", self.default_retry_policy)
        for name in self.graph.public:
            for action in actions_of(self.graph, name).values():
                action_step(self.graph, name, action)
        for job in self.jobs.values():
            self.graph.ordered(
                self.graph.producer[name].key for name in job_outputs(self.graph, job)
            )
            self.graph.wiring.retry(f"Job {job.name!r}", job.retry)
        self.check_automations()

    def check_automations(self) -> None:
        check_triggers([*self.schedules, *self.sensors], self.graph, self.jobs, self.resources)

    def resolve(self, storage: Storage | None = None) -> None:
        """Validates, binds a storage and sets resources up. First use does this by itself."""
        if not isinstance(storage, Storage | None):
            raise ConfigurationError("Give storage as in rs.Storage.embedded('a/folder').")
        self._check()
        self.bound_storage = storage = storage or self.bound_storage or Storage.memory()
        graph = self.graph
        storage.describe_assets((graph.producer[n].key, graph.outputs[n]) for n in self.assets)
        self.held.hold(self.resources, set_up=self._sets_up_at_once)
        self._is_resolved = True

    def shutdown(self) -> None:
        """Tears resources down, here and in the workers. Using the repository again revives it."""
        self._is_resolved = False
        self.held.hold({})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def materialize(
        self,
        selection: Selection | None = None,
        partition_key: KeyLike | None = None,
        **options: Unpack[RunKeywords],
    ) -> RunResult:
        """Runs all that is selected, or `only_stale` ones. Unselected inputs are loaded."""
        return self._execute(self._order(selection, partition_key, **options))

    def submit(
        self,
        selection: Selection | None = None,
        partition_key: KeyLike | None = None,
        **options: Unpack[RunKeywords],
    ) -> RunHandle:
        """`materialize`, in the background. The run keeps the definitions that it began with."""
        order = replace(self._order(selection, partition_key, **options), is_background=True)
        watch = watchers[-1](self.storage)
        return RunHandle(self.prepare(order), watch, raise_on_error=order.stop_on_failure)

    def _order(
        self,
        selection: Selection | None,
        partition_key: KeyLike | None,
        *,
        tags: Tags | None = None,
        raise_on_error: bool = True,
        config: Config | None = None,
        run_id_override: str | None = None,
        include_upstream: bool = False,
        resume: bool = False,
        retry: RetryPolicy | str | None = None,
        only_stale: bool = False,
        **unknown: object,
    ) -> Order:
        for keyword in unknown:
            known = ("selection", "partition_key", *RunKeywords.__annotations__)
            raise TypeError(f"A run takes no {keyword!r}. {suggest(keyword, known)}")
        return Order(
            None if selection is None else self.outputs_in(selection),
            include_upstream,
            only_stale,
            stop_on_failure=raise_on_error,
            config=config,
            tags=tags,
            retry=retry,
            run_id=run_id_override,
            resume=resume,
            partitions=partition_key,
        )

    def observe(
        self, asset_names: Selection | None = None, partition_key: KeyLike | None = None
    ) -> RunResult:
        """Observes these external assets, or all that can be."""
        observable = [name for name, asset in self.assets.items() if asset.observe_fn]
        names = observable if asset_names is None else self.outputs_in(asset_names)
        for name in set(names).difference(observable):
            raise AssetNotFoundError(
                f"{name}: it cannot be observed. Name an external asset that has observe()."
            )
        return self._execute(Order(names, partitions=partition_key))

    def run_action(
        self,
        action: str,
        selection: Selection | None = None,
        partition_key: KeyLike | None = None,
        tags: Tags | None = None,
        raise_on_error: bool = True,
        config: Config | None = None,
    ) -> RunResult:
        """Runs a verb of the selected assets, or of all that have it."""
        order = self._order(
            selection, partition_key, tags=tags, raise_on_error=raise_on_error, config=config
        )
        return self._execute(replace(order, action=action))

    def backfill(
        self,
        selection: Selection | None = None,
        partition_keys: Sequence[KeyLike] | None = None,
        partition_range: PartitionKeyRange | None = None,
        strategy: BackfillStrategy | None = None,
        failure_policy: str = "continue",
        max_concurrency: int = 4,
        tags: Tags | None = None,
        config: Config | None = None,
        block: bool = True,
        dry_run: bool = False,
        action: str | None = None,
        only_stale: bool = False,
    ) -> BackfillResult:
        """Runs many partitions, by default all complete ones. Failures are counted, not raised."""
        named = None if selection is None else self.outputs_in(selection)
        how = partition_keys, partition_range, strategy, failure_policy, max_concurrency
        order = backfill_order(
            named, *how, tags=tags, config=config, action=action, only_stale=only_stale
        )
        return self.carry_out_backfill(replace(order, is_background=not block), dry_run=dry_run)

    def carry_out_backfill(self, order: Order, *, dry_run: bool = False) -> BackfillResult:
        run = self.prepare(order)
        if dry_run:
            planned = BackfillResult.of(self.get_backfill(run.id))
            run.withdraw()
            return replace(planned, backfill_id="", status="dry_run", run_ids=[])
        if order.config:
            self._backfill_configs[run.id] = order.config
        if order.is_background:
            RunHandle(run, watchers[-1](self.storage), raise_on_error=False)
        else:
            with watchers[-1](self.storage) as listener:
                run.execute(listener)
        return BackfillResult.of(self.get_backfill(run.id))

    def get_backfill(self, backfill_id: str) -> BackfillRecord:
        return read_backfill(self.storage.store, backfill_id)

    def cancel_backfill(self, backfill_id: str) -> None:
        self.storage.request_cancellation(self.get_backfill(backfill_id).backfill_id)

    def rerun_backfill(
        self, backfill_id: str, *, block: bool = True, config: Config | None = None
    ) -> BackfillResult:
        """A new backfill of the same assets and keys."""
        record = self.get_backfill(backfill_id)
        config = self._backfill_configs.get(backfill_id) if config is None else config
        if record.request["had_config"] and config is None:
            raise ConfigurationError(
                "That backfill had a config, which history does not keep. Give it again as config=."
            )
        return self.carry_out_backfill(
            replace(order_again(record), config=config, is_background=not block)
        )

    def _execute_job(
        self,
        job: Job,
        partition_key: KeyLike | None,
        tags: Tags | None,
        config: Config | None,
        raise_on_error: bool,
    ) -> RunResult:
        order = replace(job_order(self.graph, job), partitions=partition_key, tags=tags)
        return self._execute(replace(order, config=config, stop_on_failure=raise_on_error))

    @property
    def launcher(self) -> Launcher:
        defaults = self.default_executor, self.default_retry_policy, self.pool_limits
        return Launcher(self.graph, self.storage, self.held, *defaults)

    @collector_paused()
    def prepare(self, order: Order) -> Run:
        launcher = self.launcher
        self.held.hold(self.resources, set_up=self._sets_up_at_once)
        return launcher.prepare(order)

    def _execute(self, order: Order) -> RunResult:
        run = self.prepare(order)
        with watchers[-1](self.storage) as listener:
            result, error = run.execute(listener)
        if error is not None and order.stop_on_failure:
            raise error
        return result

    def status(
        self, selection: Selection | None = None, *, config: Config | None = None
    ) -> dict[str, Status]:
        """Whether each result is current, and why not. It runs nothing."""
        names = self.graph.public if selection is None else self.outputs_in(selection)
        check = Check(self.graph, self.storage.store, names, config)
        return {name: check.status(name) for name in names}

    def load_node(
        self, name: object, *, partition_key: KeyLike | None = None, type_hint: Any = None
    ) -> Any:
        """The latest stored value. With no key, a partitioned asset gives all that it has."""
        output, store = self.output_named(name), self.storage.store
        keyring, reading = Keyring(self.graph, store.dynamic_keys), Reading((WHOLE,))
        if partition_key is not None:
            keys = keys_of(output, partition_key, keyring)
            reading = Reading(keys, is_many=len(keys) > 1)
        elif definition := keyring[output]:
            made = set(store.recorded_keys(output))
            keys = [key for key in definition.listed() if key in made]
            reading = Reading(keys or definition.listed(complete=True), is_many=True)
        stored = store.latest(name_at(output, key) for key in reading.keys)
        return self.load_stored(output, reading, stored, type_hint)

    def load_stored(
        self, name: str, reading: Reading, stored: Mapping[str, Stored], type_hint: Any = None
    ) -> Any:
        step = self.graph.producer[name]
        if step.mapped:
            raise NodeNotFoundError(f"{name} is a fan-out. Load the step that collects it.")
        source = own_source(step, self.graph.outputs[name], self.held.lease, type_hint)
        found = {
            key: stored[name_at(name, key)] for key in reading.keys if name_at(name, key) in stored
        }
        return load_partitions(source, reading, found, self.storage.store.values, None)

    def io_handler_for_output(self, name: object) -> Any:
        """None stands for the built-in store."""
        return self.graph.outputs[self.output_named(name)].io_handler

    def get_job(self, name: str) -> Job:
        if name not in self.jobs:
            raise NodeNotFoundError(f"There is no job named {name!r}. {suggest(name, self.jobs)}")
        # One job may be in several repositories, and has to run in the one that was asked.
        job = copy.copy(self.jobs[name])
        job.runner = self._execute_job
        return job

    def get_schedule(self, name: str) -> Schedule:
        return trigger_named(name, self.schedules, "schedule")

    def get_sensor(self, name: str) -> Sensor:
        return trigger_named(name, self.sensors, "sensor")

    def evaluate_schedule(self, name: str, execution_time: datetime | None = None) -> SensorResult:
        """What a tick at that time would ask for. It launches and records nothing."""
        keyring = Keyring(self.graph, self.storage.store.dynamic_keys)
        return schedule_tick(
            self.get_schedule(name), execution_time, self._leased(), self.jobs, self.graph, keyring
        )

    def evaluate_sensor(
        self, name: str, cursor: str | None = None, last_tick_time: datetime | None = None
    ) -> SensorResult:
        """The same, for a sensor."""
        context = SensorEvaluationContext(name, cursor, last_tick_time)
        return call(self.get_sensor(name), context, self._leased())

    def _leased(self) -> dict[str, object]:
        self.held.hold(self.resources)
        return {name: self.held.lease(resource) for name, resource in self.resources.items()}

    def outputs_in(self, selection: Selection) -> list[str]:
        return [name for item in as_list(selection) for name in outputs_named(self.graph, item)]

    def output_named(self, item: object) -> str:
        names = outputs_named(self.graph, item, NodeNotFoundError)
        if len(names) > 1:
            raise NodeNotFoundError(f"That is a multi asset. Name one of {', '.join(names)}.")
        return names[0]

    def __repr__(self) -> str:
        return f"CodeRepository({len(self.assets)} assets, {len(self.jobs)} jobs)"
