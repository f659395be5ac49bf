"""What a verb, a task or a hook is told about its run. All can be built by hand for tests."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from rivers.exceptions import ExecutionError, ResultDefinitionError
from rivers.metadata import MetadataValue, typed_metadata
from rivers.partitions.context import PartitionContext
from rivers.partitions.definitions import Window
from rivers.partitions.keys import KeyLike, texts_of

ConfigT = TypeVar("ConfigT", default=Any)
ValueT = TypeVar("ValueT", default=Any)

STEP_LOGGER = logging.getLogger("rivers.step")
STEP_LOGGER.setLevel(logging.INFO)


class RecordsFacts:
    """Gathers the metadata and the data version of an output."""

    def __init__(self) -> None:
        self.output_metadata: dict[str, MetadataValue] = {}
        self.data_version: str | None = None

    def add_output_metadata(self, metadata: Mapping[str, object]) -> None:
        self.output_metadata.update(typed_metadata(metadata))

    def register_data_version(self, version: str) -> None:
        if not isinstance(version, str):
            raise ResultDefinitionError(
                f"The data version is a {type(version).__name__}. Give it as a str."
            )
        self.data_version = version


class ExecutionContext(Generic[ConfigT]):
    log = STEP_LOGGER

    def __init__(
        self, run_id: str, config: ConfigT | None, partition: PartitionContext | None
    ) -> None:
        self.run_id = run_id
        self.config = cast(ConfigT, config)
        self.partition = partition

    @property
    def has_partition_key(self) -> bool:
        return self.partition is not None

    @property
    def partition_key(self) -> str:
        """As text. With several dimensions, `partition.key.keys` has them apart."""
        if self.partition is None:
            raise ExecutionError(
                "This step runs for no partition. Give its asset a partitions_def, or look at "
                "context.has_partition_key first."
            )
        return str(self.partition.key)

    @property
    def partition_time_window(self) -> Window | None:
        return self.partition.time_window() if self.partition else None


class _MarksFailures(ExecutionContext[ConfigT]):
    def __init__(
        self, run_id: str, config: ConfigT | None, partition: PartitionContext | None
    ) -> None:
        super().__init__(run_id, config, partition)
        self.failed_partitions: dict[str, str] = {}

    def mark_partition_failed(self, key: KeyLike, error: object) -> None:
        """The step's other partitions are kept, and this one counts as failed."""
        for text in texts_of(key):
            if self.partition is None or text not in self._keys:
                raise ExecutionError(f"{text!r} is not a key of this step, so it cannot fail here.")
            self.failed_partitions[text] = str(error)

    @cached_property
    def _keys(self) -> set[str]:
        return set(self.partition.texts if self.partition else ())


class AssetExecutionContext(_MarksFailures[ConfigT], RecordsFacts):
    def __init__(
        self,
        asset_name: str,
        tags: Sequence[str] = (),
        kinds: Sequence[str] = (),
        group: str | None = None,
        code_version: str | None = None,
        asset_metadata: Mapping[str, str] | None = None,
        *,
        is_multi_asset: bool = False,
        output_selection: Sequence[str] | None = None,
        config: ConfigT | None = None,
        run_id: str = "",
        partition: PartitionContext | None = None,
    ) -> None:
        _MarksFailures.__init__(self, run_id, config, partition)
        RecordsFacts.__init__(self)
        self.asset_name = asset_name
        self.tags = list(tags)
        self.kinds = list(kinds)
        self.group = group
        self.code_version = code_version
        self.asset_metadata = dict(asset_metadata or {})
        self.is_multi_asset = is_multi_asset
        self.output_selection = [asset_name] if output_selection is None else list(output_selection)


class TaskExecutionContext(ExecutionContext[ConfigT]):
    def __init__(
        self,
        task_name: str,
        tags: Sequence[str] = (),
        *,
        config: ConfigT | None = None,
        run_id: str = "",
        partition: PartitionContext | None = None,
    ) -> None:
        super().__init__(run_id, config, partition)
        self.task_name = task_name
        self.tags = list(tags)


class ActionContext(_MarksFailures[ConfigT]):
    def __init__(
        self,
        asset_name: str,
        action: str,
        asset_metadata: Mapping[str, str] | None = None,
        io_handler: Any = None,
        *,
        config: ConfigT | None = None,
        run_id: str = "",
        partition: PartitionContext | None = None,
    ) -> None:
        super().__init__(run_id, config, partition)
        self.asset_name = asset_name
        self.action = action
        self.asset_metadata = dict(asset_metadata or {})
        self.io_handler = io_handler


class HookContext(Generic[ConfigT]):
    def __init__(
        self,
        asset_name: str,
        run_id: str = "",
        hook_type: str = "success",
        output: Any = None,
        error: str | None = None,
        metadata: Mapping[str, str] | None = None,
        config: ConfigT | None = None,
        *,
        load_output: Callable[[], Any] | None = None,
        partition: PartitionContext | None = None,
    ) -> None:
        self.partition = partition
        self.asset_name = asset_name
        self.run_id = run_id
        self.hook_type = hook_type
        self.error = error
        self.metadata = dict(metadata) if metadata else None
        self.config = cast(ConfigT, config)
        self._load_output = load_output or (lambda: output)

    @cached_property
    def output(self) -> Any:
        """The asset's value. It enters this process only if a hook reads it."""
        return self._load_output()


class SelfDependency(Generic[ValueT]):
    """An asset's own last value, given to a parameter named `self`."""

    def __init__(self, inner: ValueT | None = None) -> None:
        self._inner = inner

    def get_inner(self) -> ValueT | None:
        return self._inner
