"""Keeps each asset as a Delta table."""

import copy
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable
from deltalake.exceptions import TableNotFoundError
from filelock import FileLock

from rivers.exceptions import ConfigurationError, StorageError
from rivers.io_handlers.batches import by_key
from rivers.io_handlers.contexts import InputContext, OutputContext
from rivers.io_handlers.delta.frames import from_arrow, kind_of, to_arrow
from rivers.io_handlers.delta.rows import EXPRESSION, Rows, key_columns
from rivers.io_handlers.delta.writing import Merging, Write, read, schema_of
from rivers.io_handlers.handlers import BaseIOHandler, file_name
from rivers.metadata import MetadataValue
from rivers.partitions.context import PartitionContext
from rivers.partitions.definitions import PartitionsDefinition
from rivers.spelling import suggest

_MODES = ("overwrite", "append", "error", "ignore", "merge", "create_or_replace")
_MERGES = ("upsert", "update_only", "deduplicate_insert", "replace_delete_unmatched")
_OVERRIDES = ("mode", "schema_mode", "merge_predicate", "columns", "version")
_WRITTEN_AS = "rivers/frame"


def _check_choice(setting: str, given: object, options: tuple[str, ...]) -> None:
    if given not in options:
        raise ConfigurationError(f"{given!r} is no Delta {setting}. {suggest(str(given), options)}")


@dataclass(frozen=True)
class MergeConfig:
    merge_type: str
    predicate: str
    source_alias: str = "s"
    target_alias: str = "t"

    def __post_init__(self) -> None:
        _check_choice("merge_type", self.merge_type, _MERGES)


class DeltaIOHandler(BaseIOHandler):
    table_uri: str
    mode: str
    schema_mode: str | None
    storage_options: dict[str, str] | None
    writer_properties: Any
    commit_properties: Any
    table_config: dict[str, str] | None
    merge_config: MergeConfig | None
    names_its_files: ClassVar[bool] = True

    def __init__(
        self,
        table_uri: str | os.PathLike[str],
        mode: str = "overwrite",
        schema_mode: str | None = None,
        storage_options: Mapping[str, str] | None = None,
        writer_properties: Any = None,
        commit_properties: Any = None,
        table_config: Mapping[str, str] | None = None,
        merge_config: MergeConfig | None = None,
    ) -> None:
        given = {key: value for key, value in locals().items() if key in type(self).model_fields}
        _check_choice("mode", mode, _MODES)
        _check_choice("schema_mode", schema_mode or "merge", ("merge", "overwrite"))
        place = os.fspath(table_uri)
        place = url2pathname(urlparse(place).path) if place.startswith("file://") else place
        place = place.rstrip("/") if "://" in place else str(Path(place).expanduser().absolute())
        super().__init__(**given | {"table_uri": place})

    @property
    def local_folder(self) -> Path | None:
        return None if "://" in self.table_uri else Path(self.table_uri)

    def asset_table_uri(self, name: str, metadata: Mapping[str, str] | None = None) -> str:
        """Refuses metadata that the table could not be used with."""
        known = [EXPRESSION, *(f"delta/{name}" for name in _OVERRIDES)]
        for key in (key for key in metadata or () if key.startswith("delta/") and key not in known):
            raise ConfigurationError(f"{name}: {key!r} is no Delta setting. {suggest(key, known)}")
        return f"{self.table_uri}/{file_name(name)}"

    def partition_predicate(
        self,
        metadata: Mapping[str, str],
        partition: PartitionContext | None,
        table: DeltaTable | None = None,
    ) -> str | None:
        """SQL for the partition's rows. Give the table if its key is in a number or a timestamp."""
        schema = schema_of(table) if table else None
        return Rows(metadata, partition, schema).sql() if partition else None

    @contextmanager
    def opened(
        self, name: str, metadata: Mapping[str, str], *, to_change: bool
    ) -> Iterator[DeltaTable | None]:
        """Those who change a local table take turns, whichever process or storage they are in."""
        uri = self.asset_table_uri(name, metadata)
        version = None if to_change else metadata.get("delta/version")
        try:
            is_locked = to_change and self.local_folder
            with (
                FileLock(f"{uri}/_rivers.lock").acquire(poll_interval=0.005)
                if is_locked
                else nullcontext()
            ):
                table = None
                with suppress(TableNotFoundError):
                    if not self.local_folder or Path(uri, "_delta_log").is_dir():
                        table = DeltaTable(
                            uri, int(version) if version else None, self.storage_options
                        )
                yield table
        except Exception as error:  # deltalake raises a bare Exception for some faults.
            problem = str(error).partition("\n   0: ")[0].rstrip(".")
            ending = " Its table was left as it was." * to_change
            raise StorageError(f"{name}: {problem}.{ending}") from None

    def handle_output(self, context: OutputContext, obj: Any) -> None:
        name, metadata, partition = context.asset_name, context.asset_metadata, context.partition
        uri, mode = self.asset_table_uri(name, metadata), metadata.get("delta/mode", self.mode)
        schema_mode = metadata.get("delta/schema_mode", self.schema_mode)
        _check_choice("mode", mode, _MODES)
        _check_choice("schema_mode", schema_mode or "merge", ("merge", "overwrite"))
        is_inherited = self.merge_config and "delta/mode" not in metadata
        if mode != "merge" and (is_inherited or "delta/merge_predicate" in metadata):
            raise ConfigurationError(
                f"{name}: it has settings for a merge, and its mode is {mode!r}. Give the handler "
                "mode='merge', or set 'delta/mode' in the asset's metadata."
            )
        parts = [*((partition and by_key(partition, obj)) or {"": obj}).values()]
        parts = [
            part.collect() if kind_of(type(part)) == "polars.LazyFrame" else part for part in parts
        ]
        commit = copy.copy(self.commit_properties or CommitProperties())
        kind = kind_of(type(obj)) or kind_of(type(parts[0]))
        commit.custom_metadata = {**(commit.custom_metadata or {}), _WRITTEN_AS: kind or ""}
        # Each write replays the log since the last checkpoint, and deltalake makes one in 100.
        configuration = {"delta.checkpointInterval": "10", **(self.table_config or {})}
        write = Write(
            uri,
            mode,
            schema_mode,
            self._merging(name, metadata) if mode == "merge" else None,
            partition,
            metadata,
            {"storage_options": self.storage_options, "configuration": configuration},
            {"commit_properties": commit, "writer_properties": self.writer_properties},
            is_locked=bool(self.local_folder),
        )
        with self.opened(name, metadata, to_change=True) as table:
            frame = pa.concat_tables([*map(to_arrow, parts)], promote_options="permissive")
            wanted = self.table_config or {}
            if table and not wanted.items() <= table.metadata().configuration.items():
                table.alter.set_table_properties(wanted)
            write.carry_out(table, frame)
            written = table or DeltaTable(uri, storage_options=self.storage_options)
            written.update_incremental()  # Opening it again would read the whole log again.
            version = written.version()
            if self.local_folder:
                context.files.append(_identity(Path(uri), context, is_new=table is None))
        context.is_appended = mode == "append"
        if mode in ("merge", "ignore"):
            context.register_data_version(f"delta version {version}")  # It holds more than `obj`.
        context.add_output_metadata(
            {
                "delta/table_uri": MetadataValue.path(uri),
                "delta/mode": mode,
                "delta/num_rows": frame.num_rows,
                "delta/size_bytes": MetadataValue.bytes(frame.nbytes),
                "delta/version": version,
                "rivers/schema": MetadataValue.schema(frame.schema),
            }
        )

    def _merging(self, name: str, metadata: Mapping[str, str]) -> Merging:
        config = self.merge_config or MergeConfig("upsert", "")
        predicate = metadata.get("delta/merge_predicate", config.predicate)
        if not predicate.strip():
            raise ConfigurationError(
                f"{name}: a merge has to know which rows match. Give the handler a merge_config, "
                "as in rs.MergeConfig('upsert', 's.id = t.id')."
            )
        return Merging(config.merge_type, predicate, config.source_alias, config.target_alias)

    def load_input(self, context: InputContext) -> Any:
        name, metadata = context.asset_name, context.asset_metadata
        with self.opened(name, metadata, to_change=False) as table:
            if table is not None:
                if context.partition and context.unrecorded_keys:
                    _refuse_unmade(table, context, context.partition.definition)
                listed = metadata.get("delta/columns", "").strip()
                columns = json.loads(listed) if listed[:1] == "[" else listed.split(",")
                # A table with no rows yet may have only guessed types.
                partition = context.partition if table.file_uris() else None
                where = self.partition_predicate(metadata, partition, table)
                frame = read(table, where, [name.strip() for name in columns] if listed else None)
                return from_arrow(frame, kind_of(context.type_hint) or _written_as(table))
        raise StorageError(
            f"{name}: there is no Delta table at {self.asset_table_uri(name)}. Materialize it "
            "first or, if it is external, put the table there."
        )


def _identity(folder: Path, context: OutputContext, *, is_new: bool) -> Path:
    """A file that changes when the table is made anew, or is divided in another way.

    Either may undo what earlier writes did, and their results then no longer stand.
    """
    definition = context.partition.definition if context.partition else None
    division = (
        (key_columns(context.asset_metadata, definition), definition.grain) if definition else ()
    )
    file, start = folder / "_rivers_id", f"{division!a} "
    if is_new or not (file.exists() and file.read_text().startswith(start)):
        file.write_text(start + os.urandom(16).hex())
    return file


def _refuse_unmade(
    table: DeltaTable, context: InputContext, definition: PartitionsDefinition
) -> None:
    """A partition with no rows is empty only if a run is known to have left it so."""
    metadata, schema = context.asset_metadata, schema_of(table)
    columns = [*key_columns(metadata, definition).values()]
    present = (
        read(table, None, columns).group_by(columns).aggregate([]) if table.file_uris() else None
    )
    for key in context.unrecorded_keys:
        partition = PartitionContext([key], definition)
        if not (present and present.filter(Rows(metadata, partition, schema).expression())):
            raise StorageError(f"its partition {key!r} has no value yet. Materialize it first")


def _written_as(table: DeltaTable) -> str | None:
    for limit in (1, 50, None):
        for commit in table.history(limit):
            if _WRITTEN_AS in commit:
                return str(commit[_WRITTEN_AS]) or None
    return None
