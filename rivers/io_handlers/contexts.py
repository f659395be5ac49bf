"""What a handler is told about the value that it stores or loads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rivers.definitions.contexts import RecordsFacts
from rivers.partitions.context import PartitionContext


class OutputContext(RecordsFacts):
    def __init__(
        self,
        asset_name: str,
        asset_metadata: Mapping[str, str] | None = None,
        type_hint: Any = None,
        partition: PartitionContext | None = None,
    ) -> None:
        super().__init__()
        self.partition = partition
        self.is_appended = False
        """A handler sets it if writing the value again would add to what is there."""
        self.files: list[Path] = []
        """If any of these is later gone or changed, so is the value."""
        self.asset_name = asset_name
        self.asset_metadata = dict(asset_metadata or {})
        self.type_hint = type_hint


@dataclass(frozen=True)
class InputContext:
    asset_name: str
    downstream_asset: str | None = None
    asset_metadata: Mapping[str, str] = field(default_factory=dict)
    type_hint: Any = None
    partition: PartitionContext | None = None
    unrecorded_keys: Sequence[str] = ()
    """Those of the partition's keys that history knows of no value for."""
