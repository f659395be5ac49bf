"""Checks that a verb gives each of its outputs, once."""

from collections.abc import Iterable, Mapping
from typing import Any

from rivers.definitions.contexts import ExecutionContext
from rivers.definitions.record import Declared
from rivers.exceptions import AssetOutputValidationError
from rivers.fingerprints.fingerprint import content_version
from rivers.fingerprints.past import Stored
from rivers.fingerprints.probes import Evidence
from rivers.results import ActionResult, DynamicOutput, Observation, Output, Result
from rivers.spelling import suggest
from rivers.steps.contacts import Contacts
from rivers.steps.keeper import Keeper
from rivers.steps.messages import Product, Report, Request, Work

MOST_ITEMS = 1_000_000


class Outputs:
    def __init__(
        self, work: Work, request: Request, context: ExecutionContext[Any], contacts: Contacts
    ) -> None:
        self._work, self._request, self._contacts = work, request, contacts
        self._keeper = Keeper(work, request, context, contacts)
        self._due = {output.name: output for output in work.outputs}
        self.are_yielded = work.role not in ("task", "split", "action")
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
            self.unreported += self._keeper.keep(self._due[name], self._as_result(item))
        del self._due[name]

    def _as_result(self, item: object) -> Result:
        if isinstance(item, Declared):
            name = item.definition.name
            raise self._refusal(
                f"it returned the definition of {name}. Take {name} as a parameter."
            )
        if self._work.action:
            if not isinstance(item, ActionResult | None):
                raise self._refusal(
                    f"its action returned a {type(item).__name__}. Return None or an ActionResult."
                )
            return item or Result()
        if isinstance(item, ActionResult):
            raise self._refusal("only an action gives an ActionResult. Return the value.")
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

    def evidence(self) -> Evidence:
        work = self._work
        if work.role == "external":
            # Its data version stands for all that observing it touched.
            doubts = ["it has no data version"] * self._keeper.is_unversioned
            return Evidence([], doubts, is_restorable=False)
        is_restorable = all(output.io_handler is None for output in work.outputs) and all(
            argument.kind != "self" for argument in work.arguments
        )
        found = self._contacts.evidence(is_sink=self._keeper.is_sink, is_restorable=is_restorable)
        return found._replace(batch=self._keeper.batch) if self._keeper.batch else found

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
