"""Data pipelines, written as classes or functions. `import rivers as rs` needs no notebook."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rivers import exceptions, io_handlers, reasons
from rivers.definitions.assets import Asset, ExternalAsset, GraphAsset, MultiAsset, SingleAsset
from rivers.definitions.composition import InvokedNodeOutput, MappedOutput
from rivers.definitions.compute import Compute
from rivers.definitions.contexts import (
    AssetExecutionContext,
    HookContext,
    SelfDependency,
    TaskExecutionContext,
)
from rivers.definitions.executors import Executor
from rivers.definitions.hooks import Hook
from rivers.definitions.jobs import Job
from rivers.definitions.record import AssetDef, DepDef
from rivers.definitions.retries import Backoff, FailureReason, RetryOn, RetryPolicy
from rivers.definitions.tasks import BashTask, Task
from rivers.history.records import AssetRecord, RunRecord, StepLogs, StoredEvent
from rivers.history.storage import Storage
from rivers.io_handlers.contexts import InputContext, OutputContext
from rivers.metadata import MetadataValue
from rivers.reasons import Status
from rivers.repository.handle import RunHandle
from rivers.repository.repository import CodeRepository
from rivers.results import DynamicOutput, Materialization, Observation, Output, RunResult

if TYPE_CHECKING:
    from rivers.definitions.resources import Resource
    from rivers.io_handlers.handlers import BaseIOHandler, InMemoryIOHandler, PickleIOHandler

__all__ = [
    "Asset",
    "AssetDef",
    "AssetExecutionContext",
    "AssetRecord",
    "Backoff",
    "BaseIOHandler",
    "BashTask",
    "CodeRepository",
    "Compute",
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
    "MetadataValue",
    "MultiAsset",
    "Observation",
    "Output",
    "OutputContext",
    "PickleIOHandler",
    "Resource",
    "RetryOn",
    "RetryPolicy",
    "RunHandle",
    "RunRecord",
    "RunResult",
    "SelfDependency",
    "SingleAsset",
    "Status",
    "StepLogs",
    "Storage",
    "StoredEvent",
    "Task",
    "TaskExecutionContext",
    "exceptions",
    "io_handlers",
    "reasons",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # These need pydantic-settings, which takes longer to import than all of rivers.
        if name == "Resource":
            return import_module("rivers.definitions.resources").Resource
        if name in io_handlers.__all__:
            return getattr(io_handlers, name)
        raise AttributeError(f"module 'rivers' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    """Makes `%load_ext rivers` the same as `%load_ext rivers_jupyter`."""
    import rivers_jupyter

    rivers_jupyter.load_ipython_extension(shell)
