"""The facade that users call. Planning, the engine and history do the work."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypedDict, Unpack

from rivers.definitions.arguments import Source
from rivers.definitions.assets import Asset, as_asset
from rivers.definitions.executors import Executor
from rivers.definitions.jobs import Config, Job, Tags
from rivers.definitions.record import Definition
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.tasks import as_task
from rivers.engine.run import Run
from rivers.engine.stream import watchers
from rivers.exceptions import (
    AssetNotFoundError,
    ConfigurationError,
    GraphValidationError,
    NodeNotFoundError,
)
from rivers.fingerprints.past import Stored
from rivers.history.storage import Storage
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named
from rivers.reasons import Status
from rivers.repository.arguments import as_list, as_mapping, checked_pool_limits
from rivers.repository.collector import collector_paused
from rivers.repository.handle import RunHandle
from rivers.repository.jobs import job_order, job_outputs
from rivers.repository.launcher import Launcher, Order
from rivers.repository.resources import Resources
from rivers.repository.status import Check
from rivers.results import RunResult
from rivers.spelling import suggest
from rivers.steps.annotations import value_hint
from rivers.steps.inputs import load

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
        *,
        default_executor: Executor | None = None,
        resources: Mapping[str, object] | None = None,
        retries: Mapping[str, RetryPolicy] | None = None,
        default_retry_policy: RetryPolicy | str | None = None,
        pool_limits: Mapping[str, int] | None = None,
    ) -> None:
        self._assets = [as_asset(item) for item in as_list(assets)]
        self.tasks = [as_task(item) for item in as_list(tasks or ())]
        self.assets = {o.name: asset for asset in self._assets for o in asset.definition.outputs}
        self.jobs: dict[str, Job] = {}
        for job in as_list(jobs or ()):
            if not isinstance(job, Job):
                raise ConfigurationError(f"jobs holds {job!r}. List only rs.Job objects there.")
            if self.jobs.setdefault(job.name, job) is not job:
                raise GraphValidationError(f"Two jobs are named {job.name!r}. Rename one.")
            job.runner = self._execute_job
        if not isinstance(default_executor, Executor | None):
            raise ConfigurationError("Give default_executor as in rs.Executor.in_process().")
        self.default_executor = default_executor or Executor.parallel()
        self.resources = as_mapping("resources", resources)
        self.retries = as_mapping("retries", retries, RetryPolicy)
        self.default_retry_policy = default_retry_policy
        self.pool_limits = checked_pool_limits(pool_limits)
        self.graph = self._make_graph([item.definition for item in (*self._assets, *self.tasks)])
        self.held = Resources()
        self._storage: Storage | None = None
        self._is_resolved = False

    def _make_graph(self, definitions: list[Definition]) -> Graph:
        return Graph(definitions, self.resources, self.retries)

    def _check(self) -> None:
        """What has to hold before anything at all may run."""
        self.validate()

    @property
    def storage(self) -> Storage:
        if not self._is_resolved:
            self.resolve()
        assert self._storage is not None
        return self._storage

    def validate(self) -> None:
        """Checks the graph and the jobs, and touches nothing."""
        self.graph.ordered(key for key in self.graph.steps if key not in self.graph.inner_only)
        self.graph.wiring.retry("The repository", self.default_retry_policy)
        for job in self.jobs.values():
            self.graph.ordered(
                self.graph.producer[name].key for name in job_outputs(self.graph, job)
            )
            self.graph.wiring.retry(f"Job {job.name!r}", job.retry)

    def resolve(self, storage: Storage | None = None) -> None:
        """Validates, binds a storage and sets resources up. First use does this by itself."""
        if not isinstance(storage, Storage | None):
            raise ConfigurationError("Give storage as in rs.Storage.embedded('a/folder').")
        self._check()
        self._storage = storage = storage or self._storage or Storage.memory()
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
        self, selection: Selection | None = None, **options: Unpack[RunKeywords]
    ) -> RunResult:
        """Runs all that is selected, or `only_stale` ones. Unselected inputs are loaded."""
        return self._execute(self._order(selection, **options))

    def submit(
        self, selection: Selection | None = None, **options: Unpack[RunKeywords]
    ) -> RunHandle:
        """`materialize`, in the background. The run keeps the definitions that it began with."""
        order = replace(self._order(selection, **options), is_background=True)
        watch = watchers[-1](self.storage)
        return RunHandle(self.prepare(order), watch, raise_on_error=order.stop_on_failure)

    def _order(
        self,
        selection: Selection | None,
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
            known = ("selection", *RunKeywords.__annotations__)
            raise TypeError(f"A run takes no {keyword!r}. {suggest(keyword, known)}")
        return Order(
            None if selection is None else self._outputs(selection),
            include_upstream,
            only_stale,
            stop_on_failure=raise_on_error,
            config=config,
            tags=tags,
            retry=retry,
            run_id=run_id_override,
            resume=resume,
        )

    def observe(self, asset_names: Selection | None = None) -> RunResult:
        """Observes these external assets, or all that can be."""
        observable = [name for name, asset in self.assets.items() if asset.observe_fn]
        names = observable if asset_names is None else self._outputs(asset_names)
        for name in set(names).difference(observable):
            raise AssetNotFoundError(
                f"{name}: it cannot be observed. Name an external asset that has observe()."
            )
        return self._execute(Order(names))

    def _execute_job(
        self, job: Job, tags: Tags | None, config: Config | None, raise_on_error: bool
    ) -> RunResult:
        order = job_order(self.graph, job)
        return self._execute(
            replace(order, tags=tags, config=config, stop_on_failure=raise_on_error)
        )

    @collector_paused()
    def prepare(self, order: Order) -> Run:
        defaults = self.default_executor, self.default_retry_policy, self.pool_limits
        launcher = Launcher(self.graph, self.storage, self.held, *defaults)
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
        names = self.graph.public if selection is None else self._outputs(selection)
        check = Check(self.graph, self.storage.store, names, config)
        return {name: check.status(name) for name in names}

    def load_node(self, name: object, *, type_hint: Any = None) -> Any:
        """The latest stored value of an asset, a task or an inner step."""
        output = self.output_named(name)
        return self.load_stored(output, self.storage.store.latest([output]).get(output), type_hint)

    def load_stored(self, name: str, stored: Stored | None, type_hint: Any = None) -> Any:
        step, output = self.graph.producer[name], self.graph.outputs[name]
        if step.mapped:
            raise NodeNotFoundError(f"{name} is a fan-out. Load the step that collects it.")
        hint = type_hint or (output.type_hint if step.role == "multi" else value_hint(step.returns))
        source = Source(name, self.held.lease(output.io_handler), output.metadata, hint)
        return load(source, stored, self.storage.store.values, None)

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

    def _outputs(self, selection: Selection) -> list[str]:
        return [name for item in as_list(selection) for name in outputs_named(self.graph, item)]

    def output_named(self, item: object) -> str:
        names = outputs_named(self.graph, item, NodeNotFoundError)
        if len(names) > 1:
            raise NodeNotFoundError(f"That is a multi asset. Name one of {', '.join(names)}.")
        return names[0]

    def __repr__(self) -> str:
        return f"CodeRepository({len(self.assets)} assets, {len(self.jobs)} jobs)"
