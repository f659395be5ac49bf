"""One write to a table. For a partition, it touches no other partition's rows or columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from rivers.exceptions import StorageError
from rivers.io_handlers.delta.frames import conformed, converted, has_unknown_items
from rivers.io_handlers.delta.rows import Rows, key_columns, quoted
from rivers.partitions.context import PartitionContext


class Merging(NamedTuple):
    kind: str
    predicate: str
    source: str
    target: str


def schema_of(table: DeltaTable) -> Any:
    return pa.schema(table.schema().to_arrow())


def read(table: DeltaTable, where: str | None, columns: list[str] | None = None) -> Any:
    found = table.to_pyarrow_table(columns=columns, filters=where, engine="datafusion")
    return found.cast(pa.schema(map(schema_of(table).field, found.column_names)))


class Write(NamedTuple):
    uri: str
    mode: str
    schema_mode: str | None
    merging: Merging | None
    partition: PartitionContext | None
    metadata: Mapping[str, str]
    creation: Mapping[str, Any]
    commit: Mapping[str, Any]
    is_locked: bool
    """Whether no other writer can come between looking at the table and writing to it."""

    def carry_out(self, table: DeltaTable | None, frame: Any) -> None:
        mode, partition = self.mode, self.partition
        if partition and (self.schema_mode == "overwrite" or mode == "create_or_replace"):
            raise StorageError(
                "replacing the table or its schema would harm its other partitions. Use "
                "mode='overwrite', with no schema_mode or with 'merge'"
            )
        if table and not partition and mode == "error":
            raise StorageError("its table exists, and the mode is 'error'. Choose another mode")
        if table and not partition and mode == "ignore":
            return
        is_replaced = not partition and (
            mode == "create_or_replace" or (mode == "overwrite" and self.schema_mode != "merge")
        )
        is_bare = bool(table and self.is_locked and frame.num_rows and not table.file_uris())
        if table is None or is_replaced or is_bare:
            self._start_afresh(table, frame)
        else:
            self._add(self._with_types_for(table, frame), frame)

    def _start_afresh(self, table: DeltaTable | None, frame: Any) -> None:
        keys = self._key_columns()
        if not frame.num_columns:
            if table:
                table.delete(**self.commit)
                return
            frame = pa.table({name: pa.array([], pa.string()) for name in keys or ["empty"]})
        for index, name in enumerate(frame.column_names):
            if pa.types.is_null(frame[name].type):
                frame = frame.set_column(index, name, pa.nulls(frame.num_rows, pa.string()))
        if self.partition and frame.num_rows:
            Rows(self.metadata, self.partition, frame.schema).refuse_strays(frame)
        if self.merging and self.merging.kind == "update_only":
            frame = frame[:0]
        # A folder for each timestamp would be a folder for each row.
        folders = [
            n for n in keys if n in frame.column_names and not pa.types.is_timestamp(frame[n].type)
        ]
        folders = folders if len(folders) < frame.num_columns else []
        if table and table.metadata().partition_columns != folders:
            DeltaTable.create(self.uri, frame.schema, "overwrite", folders, **self.creation)
        options = {**self.creation, **self.commit, "partition_by": folders or None}
        if table:
            write_deltalake(self.uri, frame, mode="overwrite", schema_mode="overwrite", **options)
        else:
            write_deltalake(self.uri, frame, mode="error", **options)

    def _key_columns(self) -> list[str]:
        partition = self.partition
        return [*key_columns(self.metadata, partition.definition).values()] if partition else []

    def _with_types_for(self, table: DeltaTable, frame: Any) -> DeltaTable:
        """A column that has held nothing but nulls takes the type of its first values."""
        schema = schema_of(table)
        misfits = (
            field
            for field in schema
            if field.name in frame.column_names
            and field.name not in self._key_columns()
            and converted(frame[field.name], field.type, is_key=False) is None
        )
        blank = [
            field.name
            for field in misfits
            if has_unknown_items(field.type)
            or not read(table, f"{quoted(field.name)} IS NOT NULL", [field.name])
        ]
        if not (blank and self.is_locked):
            return table
        # Delta cannot change a column's type, so the rows are written again, as they are.
        rows = read(table, None)
        for name in blank:
            column = converted(rows[name], frame[name].type, is_key=False)
            rows = (
                rows if column is None else rows.set_column(schema.names.index(name), name, column)
            )
        write_deltalake(table, rows, mode="overwrite", schema_mode="overwrite", **self.commit)
        return table

    def _add(self, table: DeltaTable, frame: Any) -> None:
        schema, is_merged = schema_of(table), self.schema_mode == "merge"
        rows = Rows(self.metadata, self.partition, schema) if self.partition else None
        given = frame.column_names
        frame = conformed(frame, schema, self._key_columns(), may_differ=is_merged)
        options = {**self.commit, "schema_mode": "merge" if is_merged else None}
        if rows:
            rows.refuse_strays(frame)
        if self.merging:
            # A column that the frame lacks keeps its values in the rows that are updated.
            frame = frame.select(given) if frame.num_rows else frame
            self._merge(table, frame, self.merging, rows.sql(self.merging.target) if rows else None)
        elif self.mode == "overwrite":
            write_deltalake(
                table, frame, mode="overwrite", predicate=rows.sql() if rows else None, **options
            )
        elif self.mode == "append" or not (rows and read(table, rows.sql(), self._key_columns())):
            write_deltalake(table, frame, mode="append", **options)
        elif self.mode == "error":
            raise StorageError(
                "that partition has rows, and the mode is 'error'. Choose another mode"
            )

    def _merge(self, table: DeltaTable, frame: Any, merging: Merging, own: str | None) -> None:
        kind, predicate, source, target = merging
        matching = f"({predicate}) AND {own}" if own else predicate
        merger = table.merge(
            frame, matching, source, target, self.schema_mode == "merge", **self.commit
        )
        if kind != "deduplicate_insert":
            merger = merger.when_matched_update_all(own)
        if kind != "update_only":
            merger = merger.when_not_matched_insert_all()
        if kind == "replace_delete_unmatched":
            merger = merger.when_not_matched_by_source_delete(own)
        merger.execute()
