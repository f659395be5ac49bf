"""Data pipelines, written as classes or functions. `import rivers as rs` needs no notebook."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rivers import exceptions, io_handlers, reasons
from rivers.definitions.actions import (
    ActionConcurrency,
    ActionOrdering,
    ActionPartitioning,
    AssetAction,
    Outcome,
    action,
)
from rivers.definitions.assets import Asset, ExternalAsset, GraphAsset, MultiAsset, SingleAsset
from rivers.definitions.composition import InvokedNodeOutput, MappedOutput
from rivers.definitions.compute import Compute
from rivers.definitions.conditions import AutomationCondition
from rivers.definitions.contexts import (
    ActionContext,
    AssetExecutionContext,
    HookContext,
    SelfDependency,
    TaskExecutionContext,
)
from rivers.definitions.executors import Executor
from rivers.definitions.hooks import Hook
from rivers.definitions.jobs import Job
from rivers.definitions.record import AssetDef, DepDef
from rivers.definitions.requests import (
    BackfillRequest,
    RunQueueConfig,
    RunRequest,
    SensorResult,
    SkipReason,
    TagConcurrencyLimit,
)
from rivers.definitions.retries import Backoff, FailureReason, RetryOn, RetryPolicy
from rivers.definitions.tasks import BashTask, Task
from rivers.definitions.triggers import (
    Schedule,
    ScheduleEvaluationContext,
    ScheduleStatus,
    Sensor,
    SensorEvaluationContext,
    SensorStatus,
)
from rivers.io_handlers.contexts import InputContext, OutputContext
from rivers.metadata import MetadataValue
from rivers.partitions.context import PartitionContext
from rivers.partitions.definitions import PartitionsDefinition
from rivers.partitions.keys import PartitionKey, PartitionKeyRange
from rivers.partitions.mappings import PartitionMapping
from rivers.partitions.strategies import BackfillStrategy
from rivers.reasons import Status
from rivers.results import (
    ActionResult,
    DynamicOutput,
    Materialization,
    Observation,
    Output,
    RunResult,
)

if TYPE_CHECKING:
    from rivers.automation.daemon import AutomationDaemon
    from rivers.definitions.resources import Resource
    from rivers.history.agenda import TickRecord
    from rivers.history.backfills import BackfillRecord, BackfillResult
    from rivers.history.records import AssetRecord, RunRecord, StepLogs, StoredEvent
    from rivers.history.storage import Storage
    from rivers.io_handlers.delta import DeltaAsset, DeltaIOHandler, MergeConfig
    from rivers.io_handlers.handlers import BaseIOHandler, InMemoryIOHandler, PickleIOHandler
    from rivers.repository.handle import RunHandle
    from rivers.repository.repository import CodeRepository

__all__ = [
    "ActionConcurrency",
    "ActionContext",
    "ActionOrdering",
    "ActionPartitioning",
    "ActionResult",
    "Asset",
    "AssetAction",
    "AssetDef",
    "AssetExecutionContext",
    "AssetRecord",
    "AutomationCondition",
    "AutomationDaemon",
    "BackfillRecord",
    "BackfillRequest",
    "BackfillResult",
    "BackfillStrategy",
    "Backoff",
    "BaseIOHandler",
    "BashTask",
    "CodeRepository",
    "Compute",
    "DeltaAsset",
    "DeltaIOHandler",
    "DepDef",
    "DynamicOutput",
    "Executor",
    "ExternalAsset",
    "FailureReason",
    "GraphAsset",
    "Hook",
    "HookContext",
    "InMemoryIOHandler",
    "InputContext",
    "InvokedNodeOutput",
    "Job",
    "MappedOutput",
    "Materialization",
    "MergeConfig",
    "MetadataValue",
    "MultiAsset",
    "Observation",
    "Outcome",
    "Output",
    "OutputContext",
    "PartitionContext",
    "PartitionKey",
    "PartitionKeyRange",
    "PartitionMapping",
    "PartitionsDefinition",
    "PickleIOHandler",
    "Resource",
    "RetryOn",
    "RetryPolicy",
    "RunHandle",
    "RunQueueConfig",
    "RunRecord",
    "RunRequest",
    "RunResult",
    "Schedule",
    "ScheduleEvaluationContext",
    "ScheduleStatus",
    "SelfDependency",
    "Sensor",
    "SensorEvaluationContext",
    "SensorResult",
    "SensorStatus",
    "SingleAsset",
    "SkipReason",
    "Status",
    "StepLogs",
    "Storage",
    "StoredEvent",
    "TagConcurrencyLimit",
    "Task",
    "TaskExecutionContext",
    "TickRecord",
    "action",
    "exceptions",
    "io_handlers",
    "reasons",
]

# A worker needs none of these. Resources and handlers need pydantic-settings, which takes longer
# to import than all of rivers.
_LATE = {
    "automation.daemon": ("AutomationDaemon",),
    "definitions.resources": ("Resource",),
    "history.agenda": ("TickRecord",),
    "history.backfills": ("BackfillRecord", "BackfillResult"),
    "history.records": ("AssetRecord", "RunRecord", "StepLogs", "StoredEvent"),
    "history.storage": ("Storage",),
    "repository.handle": ("RunHandle",),
    "repository.repository": ("CodeRepository",),
}

if not TYPE_CHECKING:

    def __dir__() -> list[str]:
        return [*{*globals(), *__all__}]

    def __getattr__(name: str) -> Any:
        for module in (module for module, names in _LATE.items() if name in names):
            return getattr(import_module(f"rivers.{module}"), name)
        if name in io_handlers.__all__:
            return getattr(io_handlers, name)
        raise AttributeError(f"module 'rivers' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """Makes `%load_ext rivers` the same as `%load_ext rivers_jupyter`."""
    import rivers_jupyter

    rivers_jupyter.load_ipython_extension(shell)
