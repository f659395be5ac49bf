"""The partitions that a step or a handler is working on."""

from collections.abc import Sequence
from typing import Self

from rivers.exceptions import ExecutionError
from rivers.partitions.definitions import PartitionsDefinition, Window
from rivers.partitions.keys import KeyLike, PartitionKey, texts_of


class PartitionContext:
    def __init__(self, keys: Sequence[KeyLike] | KeyLike, definition: PartitionsDefinition) -> None:
        self.texts: Sequence[str] = texts_of(keys)
        self.definition = definition
        self.is_batch = len(self.texts) > 1
        """Whether values go as a dict by key, as they do even for a batch of one."""

    @classmethod
    def of(cls, texts: Sequence[str], definition: PartitionsDefinition, is_batch: bool) -> Self:
        context = cls((), definition)
        context.texts, context.is_batch = texts, is_batch
        return context

    @property
    def keys(self) -> list[PartitionKey]:
        return [self.definition.key_of([text]) for text in self.texts]

    @property
    def key(self) -> PartitionKey:
        if len(self.texts) != 1:
            raise ExecutionError(
                f"This step is for {len(self.texts):,} partitions at once, so it has no one key. "
                "Use context.partition.keys, or context.partition_time_window."
            )
        return self.keys[0]

    def time_window(self) -> Window | None:
        """From the start of the first window to the end of the last."""
        windows = [*filter(None, map(self.definition.window, self.texts))]
        return (min(windows)[0], max(windows)[1]) if windows else None

    def __repr__(self) -> str:
        return f"PartitionContext({list(self.texts)!r})"
