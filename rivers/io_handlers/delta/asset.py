"""An asset in a Delta table, with the verbs that keep one up."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from deltalake import DeltaTable
from pydantic import BaseModel, NonNegativeInt, PositiveInt

from rivers.definitions.actions import (
    ActionConcurrency,
    ActionOrdering,
    ActionPartitioning,
    AssetAction,
    Outcome,
)
from rivers.definitions.assets import Asset
from rivers.definitions.contexts import ActionContext
from rivers.exceptions import ConfigurationError
from rivers.io_handlers.delta.handler import DeltaIOHandler
from rivers.io_handlers.delta.rows import Rows
from rivers.io_handlers.delta.writing import schema_of
from rivers.results import ActionResult


class OptimizeConfig(BaseModel):
    target_size: PositiveInt | None = None
    z_order_by: list[str] | str | None = None


class VacuumConfig(BaseModel):
    retention_hours: NonNegativeInt | None = None
    enforce_retention_duration: bool = True


@contextmanager
def _table(context: ActionContext[Any]) -> Iterator[DeltaTable | None]:
    if not isinstance(context.io_handler, DeltaIOHandler):
        raise ConfigurationError(
            f"{context.asset_name}: {context.action} works on a Delta table. "
            "Give the asset io_handler=rs.DeltaIOHandler(...)."
        )
    with context.io_handler.opened(
        context.asset_name, context.asset_metadata, to_change=True
    ) as table:
        yield table


def _properties(context: ActionContext[Any]) -> dict[str, Any]:
    return {n: getattr(context.io_handler, n) for n in ("writer_properties", "commit_properties")}


def _optimize(context: ActionContext[OptimizeConfig]) -> ActionResult:
    with _table(context) as table:
        if table is None or not table.file_uris():
            return ActionResult.unchanged()
        filters, config = None, context.config
        if context.partition:
            rows = Rows(context.asset_metadata, context.partition, schema_of(table))
            filters = rows.folder_filters(table.metadata().partition_columns) or None
        if order := config.z_order_by:
            columns = (
                [name.strip() for name in order.split(",")] if isinstance(order, str) else order
            )
            done = table.optimize.z_order(
                columns, filters, config.target_size, **_properties(context)
            )
        else:
            done = table.optimize.compact(filters, config.target_size, **_properties(context))
    return ActionResult.unchanged(
        {"files_added": done["numFilesAdded"], "files_removed": done["numFilesRemoved"]}
    )


def _vacuum(context: ActionContext[VacuumConfig]) -> ActionResult:
    with _table(context) as table:
        options = dict(context.config, commit_properties=context.io_handler.commit_properties)
        deleted = table.vacuum(dry_run=False, **options) if table else []
    return ActionResult.unchanged({"files_deleted": len(deleted)})


def _delete(context: ActionContext[Any]) -> None:
    with _table(context) as table:
        if table and table.file_uris():
            handler, metadata = context.io_handler, context.asset_metadata
            predicate = handler.partition_predicate(metadata, context.partition, table)
            done = table.delete(predicate, **_properties(context))
            print(f"Deleted {done.get('num_deleted_rows') or 0:,} rows")


class DeltaAsset(Asset):
    """Give it a `DeltaIOHandler` and a `materialize` classmethod."""

    optimize = AssetAction(
        "optimize",
        Outcome.Unchanged,
        concurrency=ActionConcurrency.Exclusive,
        partitioning=ActionPartitioning.Optional,
        description="Join small files into larger ones",
        fn=_optimize,
    )
    vacuum = AssetAction(
        "vacuum",
        Outcome.Unchanged,
        concurrency=ActionConcurrency.Exclusive,
        partitioning=ActionPartitioning.Keyless,
        description="Delete the files that only old versions of the table use",
        fn=_vacuum,
    )
    delete = AssetAction(
        "delete",
        Outcome.Unmaterialize,
        concurrency=ActionConcurrency.Exclusive,
        ordering=ActionOrdering.DownstreamFirst,
        partitioning=ActionPartitioning.Optional,
        description="Delete the rows of a partition, or of the whole table",
        fn=_delete,
    )
