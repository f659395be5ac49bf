"""A node of the graph: a definition with its names looked up and its parameters matched."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rivers.definitions.arguments import Argument, Role
from rivers.definitions.record import Definition, OutputDef
from rivers.definitions.retries import RetryPolicy


class Step(NamedTuple):
    key: str
    role: Role
    definition: Definition
    verb: Callable[..., Any] | None
    outputs: tuple[OutputDef, ...]
    arguments: tuple[Argument, ...] = ()
    after: tuple[str, ...] = ()
    """Every output that must exist first, loaded or not."""
    returns: Any = None
    config_model: Any = None
    retry: RetryPolicy | None = None
    executor: str | None = None
    parent: str | None = None
    """The graph asset that it is inside."""
    mapped: str | None = None
    """For a split: the parameter that takes each item."""
    limit: int | None = None
    problem: Exception | None = None
    """Why it cannot run. A notebook's graph is often unfinished, so this waits until needed."""

    @property
    def owner(self) -> str:
        return self.parent or self.key
