"""Where each of a step's arguments comes from, once its parameters are matched to the graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from rivers.definitions.composition import Gathering
from rivers.partitions.context import PartitionContext
from rivers.partitions.keys import WHOLE

Role = Literal["single", "multi", "graph", "external", "task", "split", "action"]
"""A step's kind. A `graph` step stores what the inner steps made. A `split` starts a fan-out."""


class Source(NamedTuple):
    """A stored value, and how to load it. With no handler, it is in the built-in store."""

    name: str
    io_handler: Any = None
    metadata: Mapping[str, str] | None = None
    hint: Any = None
    gathering: Gathering | None = None
    partitions_def: Any = None
    is_external: bool = False


class Reading(NamedTuple):
    """Which partitions of an input a step reads."""

    keys: Sequence[str]
    is_many: bool = False
    """If not, there is one key, or none for an input that is None."""


class Share(NamedTuple):
    """The partitions that one instance of a step is for."""

    base: str
    """The key of the step in the graph."""
    keys: Sequence[str]
    reads: Mapping[str, Reading]
    """By the name of each output that it waits for."""
    is_batch: bool = False

    def context(self, definition: Any) -> PartitionContext | None:
        if self.keys[0] == WHOLE:
            return None
        return PartitionContext.of(self.keys, definition, self.is_batch)


class Argument(NamedTuple):
    name: str
    kind: Literal["context", "self", "upstream", "resource", "constant"]
    value: Any = None
    """A `Source` for `self` and `upstream`; else the resource or the constant itself."""
    by_keyword: bool = False
