"""Where each of a step's arguments comes from, once its parameters are matched to the graph."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from rivers.definitions.composition import Gathering

Role = Literal["single", "multi", "graph", "external", "task", "split"]
"""A step's kind. A `graph` step stores what the inner steps made. A `split` starts a fan-out."""


class Source(NamedTuple):
    """A stored value, and how to load it. With no handler, it is in the built-in store."""

    name: str
    io_handler: Any = None
    metadata: Mapping[str, str] | None = None
    hint: Any = None
    gathering: Gathering | None = None


class Argument(NamedTuple):
    name: str
    kind: Literal["context", "self", "upstream", "resource", "constant"]
    value: Any = None
    """A `Source` for `self` and `upstream`; else the resource or the constant itself."""
    by_keyword: bool = False
