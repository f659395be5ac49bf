"""The facade that users call. Planning, the engine and history do the work."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from rivers.definitions.arguments import Source
from rivers.definitions.assets import Asset, as_asset
from rivers.definitions.executors import Executor
from rivers.definitions.jobs import Config, Job, Tags
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.tasks import as_task
from rivers.engine.options import RunOptions
from rivers.engine.run import Run
from rivers.engine.stream import watchers
from rivers.exceptions import (
    AssetNotFoundError,
    ConfigurationError,
    ExecutionError,
    GraphValidationError,
    NodeNotFoundError,
)
from rivers.history.storage import Storage
from rivers.planning.graph import Graph
from rivers.planning.plan import make_plan
from rivers.planning.selection import outputs_named
from rivers.repository.arguments import as_list, as_mapping, checked_pool_limits, checked_tags
from rivers.repository.jobs import job_outputs
from rivers.repository.resources import Resources, secrets_in
from rivers.results import RunResult
from rivers.spelling import suggest
from rivers.steps.annotations import value_hint
from rivers.steps.inputs import load

Selection = Iterable[object] | str | type | Asset


class CodeRepository:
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
        definitions = [item.definition for item in (*self._assets, *self.tasks)]
        self.graph = Graph(definitions, self.resources, self.retries)
        self._held = Resources()
        self._storage: Storage | None = None
        self._is_resolved = False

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
        self.validate()
        self._bind(storage or self._storage or Storage.memory())

    def _bind(self, storage: Storage) -> None:
        self._storage = storage
        graph = self.graph
        storage.describe_assets((graph.producer[n].key, graph.outputs[n]) for n in self.assets)
        self._held.hold(self.resources.values())
        self._is_resolved = True

    def shutdown(self) -> None:
        """Tears resources down, here and in the workers. Using the repository again revives it."""
        self._is_resolved = False
        self._held.hold(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def materialize(
        self,
        selection: Selection | None = None,
        *,
        tags: Tags | None = None,
        raise_on_error: bool = True,
        config: Config | None = None,
        run_id_override: str | None = None,
        include_upstream: bool = False,
        resume: bool = False,
        retry: RetryPolicy | str | None = None,
    ) -> RunResult:
        """Runs all that is selected. Inputs that are not selected are loaded."""
        if resume and not (run_id_override and self.storage.get_run(run_id_override)):
            raise ExecutionError(
                "resume=True needs the id of an earlier run on this storage, as run_id_override."
            )
        named = self.graph.public if selection is None else self._outputs(selection)
        outputs = self.graph.upstream(named) if include_upstream else set(named)
        # An external asset is a reference, and is observed only when it is asked for.
        outputs -= self._externals.difference(() if selection is None else named)
        identity: dict[str, Any] = {"run_id": str(run_id_override)} if run_id_override else {}
        run = self.prepare(outputs, config, retry, tags, raise_on_error, resume=resume, **identity)
        return self._finish(run, raise_on_error)

    def observe(self, asset_names: Selection | None = None) -> RunResult:
        """Observes these external assets, or all that can be."""
        observable = [name for name in self._externals if self.graph.producer[name].verb]
        names = observable if asset_names is None else self._outputs(asset_names)
        for name in set(names).difference(observable):
            raise AssetNotFoundError(
                f"{name}: it cannot be observed. Name an external asset that has observe()."
            )
        return self._finish(self.prepare(names, None, None, None, True), True)

    def _execute_job(
        self, job: Job, tags: Tags | None, config: Config | None, raise_on_error: bool
    ) -> RunResult:
        outputs = job_outputs(self.graph, job)
        run = self.prepare(
            outputs, config, job.retry, tags, raise_on_error, job.executor, job=job.name
        )
        return self._finish(run, raise_on_error)

    def prepare(
        self,
        outputs: Collection[str],
        config: Config | None,
        retry: RetryPolicy | str | None,
        tags: Tags | None,
        stop_on_failure: bool,
        executor: Executor | None = None,
        **options: Any,
    ) -> Run:
        """A run that has not started. Every way to run something comes through here."""
        store = self.storage.store
        policy = self.graph.wiring.retry("The run", retry or self.default_retry_policy)
        plan = make_plan(self.graph, outputs, config, policy)
        handlers = {id(o.io_handler): o.io_handler for o in self.graph.outputs.values()}
        settings = RunOptions(
            executor or self.default_executor,
            tags=checked_tags(tags),
            stop_on_failure=stop_on_failure,
            pool_limits=self.pool_limits,
            lease=self._held.lease,
            secrets=secrets_in(
                (*self.resources.values(), *handlers.values(), *plan.configs.values())
            ),
            **options,
        )
        return Run(plan, settings, store)

    def _finish(self, run: Run, raise_on_error: bool) -> RunResult:
        with watchers[-1](self.storage) as listener:
            result, error = run.execute(listener)
        if error is not None and raise_on_error:
            raise error
        return result

    def load_node(self, name: object, *, type_hint: Any = None) -> Any:
        """The latest stored value of an asset, a task or an inner step."""
        store, output = self.storage.store, self.graph.outputs[self._output(name)]
        step = self.graph.producer[output.name]
        if step.mapped:
            raise NodeNotFoundError(f"{output.name} is a fan-out. Load the step that collects it.")
        hint = type_hint or output.type_hint or (step.role != "multi" and value_hint(step.returns))
        source = Source(
            output.name, self._held.lease(output.io_handler), output.metadata, hint or None
        )
        return load(source, store.latest([output.name]).get(output.name), store.values, None)

    def io_handler_for_output(self, name: object) -> Any:
        """None stands for the built-in store."""
        return self.graph.outputs[self._output(name)].io_handler

    def get_job(self, name: str) -> Job:
        if name not in self.jobs:
            raise NodeNotFoundError(f"There is no job named {name!r}. {suggest(name, self.jobs)}")
        # One job may be in several repositories, and has to run in the one that was asked.
        job = copy.copy(self.jobs[name])
        job.runner = self._execute_job
        return job

    @cached_property
    def _externals(self) -> set[str]:
        return {name for name, asset in self.assets.items() if asset.is_external}

    def _outputs(self, selection: Selection) -> list[str]:
        return [name for item in as_list(selection) for name in outputs_named(self.graph, item)]

    def _output(self, item: object) -> str:
        names = outputs_named(self.graph, item, NodeNotFoundError)
        if len(names) > 1:
            raise NodeNotFoundError(f"That is a multi asset. Name one of {', '.join(names)}.")
        return names[0]

    def __repr__(self) -> str:
        return f"CodeRepository({len(self.assets)} assets, {len(self.jobs)} jobs)"
