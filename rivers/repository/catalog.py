"""A repository's definitions: read, checked together and looked up. Nothing here runs."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from rivers.definitions.assets import Asset, as_asset, definition_of
from rivers.definitions.executors import Executor
from rivers.definitions.jobs import Job
from rivers.definitions.record import Definition
from rivers.definitions.requests import RunQueueConfig
from rivers.definitions.retries import RetryPolicy
from rivers.definitions.tasks import as_task
from rivers.definitions.triggers import Schedule, Sensor
from rivers.exceptions import ConfigurationError, GraphValidationError, NodeNotFoundError
from rivers.partitions.definitions import PartitionsDefinition
from rivers.planning.action_plan import action_step, actions_of
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named
from rivers.repository.arguments import as_list, as_mapping, checked_pool_limits, list_of
from rivers.repository.collector import collector_paused
from rivers.repository.jobs import job_outputs
from rivers.repository.ticks import check_triggers, trigger_named

Selection = Iterable[object] | str | type | Asset


class Catalog(abc.ABC):
    @collector_paused()
    def __init__(
        self,
        assets: Sequence[object],
        tasks: Sequence[object] | None = None,
        jobs: Sequence[Job] | None = None,
        schedules: Sequence[Schedule] | None = None,
        sensors: Sequence[Sensor] | None = None,
        default_executor: Executor | None = None,
        resources: Mapping[str, object] | None = None,
        partition_defs: Mapping[str, PartitionsDefinition] | None = None,
        retries: Mapping[str, RetryPolicy] | None = None,
        default_retry_policy: RetryPolicy | str | None = None,
        run_queue: RunQueueConfig | None = None,
        pool_limits: Mapping[str, int] | None = None,
    ) -> None:
        self._assets = [(item, definition_of(item)) for item in as_list(assets)]
        self.tasks = [as_task(item) for item in as_list(tasks or ())]
        self.jobs: dict[str, Job] = {}
        for job in list_of(Job, "jobs", jobs):
            if self.jobs.setdefault(job.name, job) is not job:
                raise GraphValidationError(f"Two jobs are named {job.name!r}. Rename one.")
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
        definitions = [definition for _, definition in self._assets]
        self.graph = self._make_graph(definitions + [task.definition for task in self.tasks])
        self._open()

    @abc.abstractmethod
    def _open(self) -> None:
        """Called once the definitions are read."""

    @cached_property
    def assets(self) -> dict[str, Asset]:
        """By the name of each output."""
        objects = (as_asset(item, definition) for item, definition in self._assets)
        return {output.name: asset for asset in objects for output in asset.definition.outputs}

    def _make_graph(self, definitions: list[Definition]) -> Graph:
        return Graph(definitions, self.resources, self.retries, self.partition_defs)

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

    def io_handler_for_output(self, name: object) -> Any:
        """None stands for the built-in store."""
        return self.graph.outputs[self.output_named(name)].io_handler

    def get_schedule(self, name: str) -> Schedule:
        return trigger_named(name, self.schedules, "schedule")

    def get_sensor(self, name: str) -> Sensor:
        return trigger_named(name, self.sensors, "sensor")

    def outputs_in(self, selection: Selection) -> list[str]:
        return [name for item in as_list(selection) for name in outputs_named(self.graph, item)]

    def _named(self, selection: Selection | None) -> list[str] | None:
        return None if selection is None else self.outputs_in(selection)

    def output_named(self, item: object) -> str:
        names = outputs_named(self.graph, item, NodeNotFoundError)
        if len(names) > 1:
            raise NodeNotFoundError(f"That is a multi asset. Name one of {', '.join(names)}.")
        return names[0]

    def __repr__(self) -> str:
        return f"CodeRepository({len(self.assets)} assets, {len(self.jobs)} jobs)"
