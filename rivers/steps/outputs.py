"""Checks and stores what a verb gives."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from rivers import events
from rivers.definitions.contexts import RecordsFacts
from rivers.definitions.record import Declared, OutputDef
from rivers.exceptions import AssetOutputValidationError
from rivers.fingerprints.fingerprint import content_version
from rivers.fingerprints.hashing import hash_of
from rivers.fingerprints.past import Stored
from rivers.fingerprints.probes import Evidence
from rivers.io_handlers.contexts import OutputContext
from rivers.metadata import to_json
from rivers.results import DynamicOutput, Observation, Output, Result
from rivers.spelling import suggest
from rivers.steps.annotations import check_type, value_hint
from rivers.steps.contacts import Contacts
from rivers.steps.figures import withdraw_figure
from rivers.steps.messages import Product, Report, Request, Work
from rivers.steps.previews import preview
from rivers.steps.resources import ready

MOST_ITEMS = 1_000_000
_EVENTS = {"external": events.Observation, "task": events.TaskOutput}


class Outputs:
    def __init__(self, work: Work, request: Request, context: object, contacts: Contacts) -> None:
        self._work, self._request, self._contacts = work, request, contacts
        self._is_sink = self._unversioned = False
        self._facts = context if isinstance(context, RecordsFacts) else RecordsFacts()
        self._due = {output.name: output for output in work.outputs}
        self.are_yielded = work.role not in ("task", "split")
        self.unreported: list[Product] = []

    def take_yielded(self, item: object, report: Report) -> None:
        if not isinstance(item, Result):
            raise self._refusal(
                f"it yielded a {type(item).__name__}. Yield rs.Output(value, output_name=...), "
                "or return the value."
            )
        self._take(item.output_name, item)
        while self.unreported:
            report(self.unreported.pop())

    def take_returned(self, value: Any) -> None:
        if self._work.role == "split":
            with self._contacts.during("off"):
                self._split(value)
        elif self._work.role != "multi" or isinstance(value, Result):
            self._take(value.output_name if isinstance(value, Result) else None, value)
        elif isinstance(value, Mapping):
            for name, item in value.items():
                self._take(str(name), item)
        elif isinstance(value, list | tuple) and all(isinstance(item, Result) for item in value):
            for item in value:
                self._take(item.output_name, item)
        else:
            raise self._refusal(
                f"it returned a {type(value).__name__}. A multi asset returns a dict by output "
                "name, or yields rs.Output(value, output_name=...)."
            )

    def check_complete(self) -> None:
        if self._due:
            raise self._refusal(
                f"it never gave {', '.join(map(repr, self._due))}. "
                "Return or yield every output in context.output_selection."
            )

    def _take(self, name: str | None, item: object) -> None:
        work = self._work
        if name in work.unselected:
            return
        if work.role != "multi" and name in (None, work.own.name):
            name = work.outputs[0].name
        if name not in self._due:
            known = [*(output.name for output in work.outputs), *work.unselected]
            raise self._refusal(
                "one of its results has no output_name. Give it one."
                if name is None
                else f"it gave {name!r} twice. Give each output once."
                if name in known
                else f"it has no output {name!r}. {suggest(name, known)}"
            )
        with self._contacts.during("off"):
            self.unreported.append(self._store(self._due[name], self._as_result(item)))
        del self._due[name]

    def _as_result(self, item: object) -> Result:
        if isinstance(item, Declared):
            name = item.definition.name
            raise self._refusal(
                f"it returned the definition of {name}. Take {name} as a parameter."
            )
        is_external = self._work.role == "external"
        if item is None and is_external:
            return Observation()
        if isinstance(item, Observation) != is_external:
            raise self._refusal(
                "observe() must return rs.Observation(...) or None."
                if is_external
                else "only an external asset is observed. Return rs.Materialization(...)."
            )
        return item if isinstance(item, Result) else Output(item)

    def _store(self, output: OutputDef, result: Result) -> Product:
        work, request = self._work, self._request
        name = output.name if work.role == "multi" else request.key
        handled = OutputContext(name, output.metadata, output.type_hint)
        metadata = {**self._facts.output_metadata, **result.metadata}
        blob, picture = None, None
        if isinstance(result, Output):
            if work.role != "multi":
                handled.type_hint = value_hint(work.returns)
            check_type(name, result.value, handled.type_hint)
            withdraw_figure(result.value)
            if output.io_handler is None:
                blob = request.store.write(name, result.value)
            else:
                handled.output_metadata.update(metadata)
                handler = ready(output.io_handler)
                with self._contacts.during("handler"):
                    handler.handle_output(handled, result.value)
                self._is_sink |= getattr(handler, "mode", None) == "append"
            picture = preview(result.value)
        declared = result.data_version or self._facts.data_version or handled.data_version
        version = self._version(result, declared)
        data_version = declared or (None if isinstance(result, Observation) else version)
        event = _EVENTS.get(work.role, events.Materialization)(
            request.key,
            name,
            picture,
            {key: to_json(fact) for key, fact in (handled.output_metadata | metadata).items()},
            data_version,
            output.code_version,
            [
                (stored.name, stored.data_version)
                for stored in request.inputs.values()
                if isinstance(stored, Stored) and stored.data_version
            ],
            result.tags,
        )
        is_handled = isinstance(result, Output) and blob is None
        return Product(request.key, Stored(name, blob, version, data_version, is_handled), event)

    def _version(self, result: Result, declared: str | None) -> str:
        if isinstance(result, Output) and result.value is not None:
            if self._contacts.database_changes():
                return os.urandom(16).hex()  # Its readers may use what it put there, not its value.
            content = content_version(result.value)
            return hash_of(content, declared) if declared else content
        if not isinstance(result, Observation):
            self._is_sink = True
        elif declared is None:
            self._unversioned = True
        # What such a step changed is out of sight, so each run of it counts as new.
        return hash_of(declared) if declared else os.urandom(16).hex()

    def evidence(self) -> Evidence:
        work = self._work
        if work.role == "external":
            # Its data version stands for all that observing it touched.
            return Evidence([], ["it has no data version"] * self._unversioned, is_restorable=False)
        is_restorable = all(output.io_handler is None for output in work.outputs) and all(
            argument.kind != "self" for argument in work.arguments
        )
        return self._contacts.evidence(is_sink=self._is_sink, is_restorable=is_restorable)

    def _split(self, items: object) -> None:
        # A frame would give the names of its columns.
        is_misleading = isinstance(items, str | bytes | Mapping | set) or hasattr(items, "columns")
        if is_misleading or not isinstance(items, Iterable):
            raise self._refusal(
                f"it cannot fan out over a {type(items).__name__}. Return a list from upstream."
            )
        key, seen = self._request.key, set()
        for index, item in enumerate(items):
            keyed = item if isinstance(item, DynamicOutput) else DynamicOutput(str(index), item)
            if keyed.key in seen:
                raise self._refusal(f"two items have the key {keyed.key!r}. Make each unique.")
            if index == MOST_ITEMS:
                raise self._refusal(f"it has over {MOST_ITEMS:,} items. Group them in batches.")
            seen.add(keyed.key)
            name = f"{key}[{keyed.key}]"
            blob = self._request.store.write(name, keyed.value)
            self.unreported.append(
                Product(key, Stored(name, blob, content_version(keyed.value), None), None)
            )
        self._due.clear()

    def _refusal(self, problem: str) -> AssetOutputValidationError:
        return AssetOutputValidationError(f"{self._request.key}: {problem}")
