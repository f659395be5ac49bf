"""What a handler is told about the value that it stores or loads."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rivers.definitions.contexts import RecordsFacts


class OutputContext(RecordsFacts):
    def __init__(
        self,
        asset_name: str,
        asset_metadata: Mapping[str, str] | None = None,
        type_hint: Any = None,
    ) -> None:
        super().__init__()
        self.asset_name = asset_name
        self.asset_metadata = dict(asset_metadata or {})
        self.type_hint = type_hint


@dataclass(frozen=True)
class InputContext:
    asset_name: str
    downstream_asset: str | None = None
    asset_metadata: Mapping[str, str] = field(default_factory=dict)
    type_hint: Any = None
