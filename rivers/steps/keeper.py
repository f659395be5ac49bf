"""Stores one output of a step, and gives each of its partitions a version and an event."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from rivers import events
from rivers.definitions.actions import Outcome
from rivers.definitions.contexts import ExecutionContext, RecordsFacts
from rivers.definitions.record import OutputDef
from rivers.exceptions import AssetOutputValidationError
from rivers.fingerprints.fingerprint import content_version
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.past import Stored
from rivers.io_handlers.batches import by_key, scatter
from rivers.io_handlers.contexts import OutputContext
from rivers.metadata import to_json
from rivers.partitions.context import PartitionContext
from rivers.partitions.keys import WHOLE, name_at
from rivers.pickling.blobs import Blob
from rivers.results import ActionResult, Observation, Output, Result
from rivers.steps.annotations import check_type, value_hint
from rivers.steps.contacts import Contacts
from rivers.steps.figures import withdraw_figure
from rivers.steps.messages import Product, Request, Work
from rivers.steps.previews import preview
from rivers.steps.resources import ready

_EVENTS = {"external": events.Observation, "task": events.TaskOutput}


class Keeper:
    def __init__(
        self, work: Work, request: Request, context: ExecutionContext[Any], contacts: Contacts
    ) -> None:
        self._work, self._request, self._contacts = work, request, contacts
        self._context = context
        self._facts = context if isinstance(context, RecordsFacts) else RecordsFacts()
        self.batch: str | None = None
        self.is_sink = self.is_unversioned = False

    def keep(self, output: OutputDef, result: Result) -> list[Product]:
        work, request = self._work, self._request
        name = request.key if request.item else output.name
        partition = None if request.item else self._sound(output)
        keys = partition.texts if partition else (WHOLE,)
        hint = output.type_hint if work.role == "multi" else value_hint(work.returns)
        handled = OutputContext(name, output.metadata, hint, partition)
        metadata = {**self._facts.output_metadata, **result.metadata}
        parts: Mapping[str, Any] | None = None
        blobs: Mapping[str, Blob] = {}
        if keys and isinstance(result, Output):
            handled.output_metadata.update(metadata)
            parts = self._parts(name, partition, result.value, hint)
            value = parts if parts and partition and partition.is_batch else result.value
            blobs = self._write(output, handled, value)
            if (
                parts is None
                and len(keys) > 1
                and (blobs or hasattr(ready(output.io_handler), "keeps_by_key"))
            ):
                self.batch = f"{len(keys)} {os.urandom(8).hex()}"
        kind, facts = self._event_kind(result), handled.output_metadata | metadata
        told = {label: to_json(fact) for label, fact in facts.items()}
        declared = result.data_version or self._facts.data_version or handled.data_version
        inputs = list(self._input_versions())
        products: list[Product] = []
        for key in keys:
            if parts or not products:
                value = parts[key] if parts else getattr(result, "value", None)
                version = self._version(result, value, declared, is_appended=handled.is_appended)
            is_shown = isinstance(result, Output) and bool(parts or not products)
            data_version = declared or (None if isinstance(result, Observation) else version)
            event = kind(
                name_at(request.share.base, key) if request.share and key else request.key,
                name,
                preview(value) if is_shown else None,
                told,
                data_version,
                output.code_version,
                inputs,
                result.tags,
                key or None,
            )
            is_handled = isinstance(result, Output) and not blobs
            stored = Stored(name_at(name, key), blobs.get(key), version, data_version, is_handled)
            products.append(Product(request.key, stored, event))
        return products

    def _sound(self, output: OutputDef) -> PartitionContext | None:
        """The step's partitions, less those that it has marked as failed."""
        whole, failed = self._context.partition, getattr(self._context, "failed_partitions", ())
        return whole and PartitionContext.of(
            [key for key in whole.texts if key not in failed], output.partitions_def, whole.is_batch
        )

    def _parts(
        self, name: str, partition: PartitionContext | None, value: Any, hint: Any
    ) -> Mapping[str, Any] | None:
        """None for a value that belongs to a whole batch."""
        withdraw_figure(value)
        parts = by_key(partition, value) if partition else {WHOLE: value}
        if parts is None or partition is None or not partition.is_batch:
            check_type(name, value, hint)
            return parts
        odd = parts.keys() ^ {*partition.texts}
        for key in sorted(odd - getattr(self._context, "failed_partitions", {}).keys()):
            problem = f"has {key!r}, which it was not run for" if key in parts else f"lacks {key!r}"
            raise AssetOutputValidationError(
                f"{name}: its dict by key {problem}. Give each key of the batch, or call "
                "context.mark_partition_failed(key, error)."
            )
        # The annotation may describe the dict, or each value in it.
        try:
            check_type(name, value, hint)
        except AssetOutputValidationError:
            for key in partition.texts:
                check_type(name_at(name, key), parts[key], hint)
        return {key: parts[key] for key in partition.texts}

    def _write(self, output: OutputDef, handled: OutputContext, value: Any) -> dict[str, Blob]:
        name, partition, store = handled.asset_name, handled.partition, self._request.store
        if output.io_handler is None:
            parts = scatter(partition, value) if partition else {WHOLE: value}
            return {key: store.write(name_at(name, key), part) for key, part in parts.items()}
        handler = ready(output.io_handler)
        handled.is_appended = getattr(handler, "mode", None) == "append"
        with self._contacts.during(
            "off" if getattr(handler, "names_its_files", False) else "handler"
        ):
            handler.handle_output(handled, value)
        with self._contacts.during("handler"):
            for path in handled.files:
                self._contacts.file(str(path), "write")
        self.is_sink |= handled.is_appended
        return {}

    def _event_kind(self, result: Result) -> type[events.AssetEvent]:
        if self._work.action is None:
            return _EVENTS.get(self._work.role, events.Materialization)
        verb, outcome = self._work.action
        if not isinstance(result, ActionResult):
            return events.Deletion if outcome is Outcome.Unmaterialize else events.ActionCompleted
        if result.is_materialized and outcome is not Outcome.MayMaterialize:
            raise AssetOutputValidationError(
                f"{self._request.key}: its action {verb!r} is declared as {outcome.name}, and says "
                "that it materialized. Declare it with outcome=rs.Outcome.MayMaterialize."
            )
        return events.Materialization if result.is_materialized else events.ActionCompleted

    def _input_versions(self) -> Iterator[tuple[str, str]]:
        for given in self._request.inputs.values():
            stored = (
                next(iter(given.values())) if type(given) is dict and len(given) == 1 else given
            )
            if isinstance(stored, Stored) and stored.data_version:
                yield stored.name, stored.data_version

    def _version(
        self, result: Result, value: Any, declared: str | None, *, is_appended: bool
    ) -> str:
        if value is not None:
            # Its readers may use what it put in a database, or get more than it appended.
            if is_appended or self._contacts.database_changes():
                return os.urandom(16).hex()
            content = content_version(value)
            return hash_of(content, declared) if declared else content
        if not isinstance(result, Observation):
            self.is_sink = True
        elif declared is None:
            self.is_unversioned = True
        # What such a step changed is out of sight, so each run of it counts as new.
        return hash_of(declared) if declared else os.urandom(16).hex()
