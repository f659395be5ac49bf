"""The facade that users call. Planning, the engine and history do the work."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Self, Unpack

from rivers.definitions.jobs import Config, Job, Tags
from rivers.definitions.requests import SensorResult
from rivers.definitions.triggers import SensorEvaluationContext
from rivers.engine.run import Run
from rivers.engine.stream import watchers
from rivers.exceptions import (
    AssetNotFoundError,
    ConfigurationError,
    NodeNotFoundError,
)
from rivers.history.backfills import BackfillRecord, BackfillResult, read_backfill
from rivers.history.storage import Storage
from rivers.partitions.keys import KeyLike, PartitionKeyRange
from rivers.partitions.strategies import BackfillStrategy
from rivers.planning.expansion import Keyring
from rivers.reasons import Status
from rivers.repository.backfills import backfill_order, carried_out, only_planned, order_again
from rivers.repository.catalog import Catalog, Selection
from rivers.repository.collector import collector_paused
from rivers.repository.handle import RunHandle
from rivers.repository.jobs import job_order
from rivers.repository.launcher import Launcher
from rivers.repository.loader import Loader
from rivers.repository.orders import Order, RunKeywords, order_of_run
from rivers.repository.resources import Resources
from rivers.repository.status import Check
from rivers.repository.ticks import call, schedule_tick
from rivers.results import RunResult
from rivers.spelling import suggest


class CodeRepository(Catalog):
    _sets_up_at_once = True

    def _open(self) -> None:
        self.held = Resources()
        self.bound_storage: Storage | None = None
        self._is_resolved = False
        self._backfill_configs: dict[str, Config | None] = {}
        for job in self.jobs.values():
            job.runner = self._execute_job

    def _check(self) -> None:
        """What has to hold before anything at all may run."""
        self.validate()

    @property
    def storage(self) -> Storage:
        if not self._is_resolved:
            self.resolve()
        assert self.bound_storage is not None
        return self.bound_storage

    def resolve(self, storage: Storage | None = None) -> None:
        """Validates, binds a storage and sets resources up. First use does this by itself."""
        if not isinstance(storage, Storage | None):
            raise ConfigurationError("Give storage as in rs.Storage.embedded('a/folder').")
        self._check()
        self.bound_storage = storage = storage or self.bound_storage or Storage.memory()
        graph = self.graph
        names = (output.name for _, definition in self._assets for output in definition.outputs)
        storage.describe_assets((graph.producer[n].key, graph.outputs[n]) for n in names)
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
        *in_order: Any,
        **options: Unpack[RunKeywords],
    ) -> RunResult:
        """Runs all that is selected, or `only_stale` ones. Unselected inputs are loaded."""
        order = order_of_run(self._named(selection), partition_key, *in_order, **options)
        return self._execute(order)

    def submit(
        self,
        selection: Selection | None = None,
        partition_key: KeyLike | None = None,
        *in_order: Any,
        **options: Unpack[RunKeywords],
    ) -> RunHandle:
        """`materialize`, in the background. The run keeps the definitions that it began with."""
        order = order_of_run(self._named(selection), partition_key, *in_order, **options)
        run, watch = self.prepare(replace(order, is_background=True)), watchers[-1](self.storage)
        return RunHandle(run, watch, raise_on_error=order.stop_on_failure)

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
        order = order_of_run(self._named(selection), partition_key, tags, raise_on_error, config)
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
        named = self._named(selection)
        how = partition_keys, partition_range, strategy, failure_policy, max_concurrency
        order = backfill_order(
            named, *how, tags=tags, config=config, action=action, only_stale=only_stale
        )
        if dry_run:
            return only_planned(self.prepare(order), self.storage)
        return self._backfill(replace(order, is_background=not block))

    def _backfill(self, order: Order) -> BackfillResult:
        run = self.prepare(order)
        if order.config:
            self._backfill_configs[run.id] = order.config
        return carried_out(run, self.storage, in_background=order.is_background)

    def get_backfill(self, backfill_id: str) -> BackfillRecord:
        return read_backfill(self.storage.store, backfill_id)

    def cancel_backfill(self, backfill_id: str) -> None:
        self.storage.request_cancellation(self.get_backfill(backfill_id).backfill_id)

    def rerun_backfill(
        self, backfill_id: str, *, block: bool = True, config: Config | None = None
    ) -> BackfillResult:
        """A new backfill of the same assets and keys."""
        config = self._backfill_configs.get(backfill_id) if config is None else config
        order = order_again(self.get_backfill(backfill_id), config)
        return self._backfill(replace(order, is_background=not block))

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

    @collector_paused()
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
        return self.loader.latest(self.output_named(name), partition_key, type_hint)

    @property
    def loader(self) -> Loader:
        return Loader(self.graph, self.storage.store, self.held.lease)

    def get_job(self, name: str) -> Job:
        if name not in self.jobs:
            raise NodeNotFoundError(f"There is no job named {name!r}. {suggest(name, self.jobs)}")
        # One job may be in several repositories, and has to run in the one that was asked.
        job = copy.copy(self.jobs[name])
        job.runner = self._execute_job
        return job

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
        return call(self.get_sensor(name), context, self._leased(), self.jobs)

    def _leased(self) -> dict[str, object]:
        self.held.hold(self.resources)
        return {name: self.held.lease(resource) for name, resource in self.resources.items()}
