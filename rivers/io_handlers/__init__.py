"""Where values go: the built-in store, or a handler of the user's choice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rivers.io_handlers.contexts import InputContext, OutputContext

if TYPE_CHECKING:
    from rivers.io_handlers.delta import DeltaAsset, DeltaIOHandler, MergeConfig
    from rivers.io_handlers.handlers import BaseIOHandler, InMemoryIOHandler, PickleIOHandler

__all__ = [
    "BaseIOHandler",
    "DeltaAsset",
    "DeltaIOHandler",
    "InMemoryIOHandler",
    "InputContext",
    "MergeConfig",
    "OutputContext",
    "PickleIOHandler",
]


def __getattr__(name: str) -> Any:
    # pydantic-settings takes longer to import than all of rivers.
    if name in __all__:
        module = "delta" if name.startswith(("Delta", "Merge")) else "handlers"
        return getattr(import_module(f"rivers.io_handlers.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
