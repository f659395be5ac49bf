"""A node of the graph: a definition with its names looked up and its parameters matched."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rivers.definitions.actions import AssetAction
from rivers.definitions.arguments import Argument, Reading, Role, Share
from rivers.definitions.record import Definition, OutputDef
from rivers.definitions.retries import RetryPolicy
from rivers.partitions.keys import WHOLE, name_at
from rivers.partitions.mappings import PartitionMapping

_ALL_OF_IT = Reading((WHOLE,))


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
    mappings: Mapping[str, PartitionMapping] = {}
    """By input, if it or any input has partitions. An asset may be among its own inputs here."""
    action: AssetAction | None = None
    share: Share | None = None
    """For an instance of a step, in a plan."""
    parts: tuple[Any, ...] = ()
    """For a batch: the instance that each of its keys would be by itself."""

    @property
    def base(self) -> str:
        return self.share.base if self.share else self.key

    @property
    def owner(self) -> str:
        return self.parent or self.base

    @property
    def is_partitioned(self) -> bool:
        return self.outputs[0].partitions_def is not None

    @property
    def keys(self) -> Sequence[str]:
        return self.share.keys if self.share else (WHOLE,)

    @property
    def reads(self) -> Mapping[str, Reading]:
        return self.share.reads if self.share else dict.fromkeys(self.after, _ALL_OF_IT)

    @property
    def names(self) -> list[str]:
        """What its outputs are stored as."""
        if self.share is None:
            return [output.name for output in self.outputs]
        return [name_at(output.name, key) for output in self.outputs for key in self.share.keys]

    def instance(
        self, key: str, outputs: tuple[OutputDef, ...], after: Sequence[str], share: Share
    ) -> "Step":
        # There may be a million of these, and `_replace` takes four times as long.
        return Step._make((key, *self[1:4], outputs, self[5], (*after,), *self[7:-2], share, ()))
