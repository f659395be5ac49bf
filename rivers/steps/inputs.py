"""Loads stored values, for steps, hooks and `load_node` alike."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from rivers.definitions.arguments import Argument, Source
from rivers.definitions.contexts import SelfDependency
from rivers.exceptions import ExecutionError, StorageError
from rivers.fingerprints.past import Stored
from rivers.io_handlers.contexts import InputContext
from rivers.io_handlers.value_store import ValueStore
from rivers.steps.contacts import Contacts
from rivers.steps.messages import Request
from rivers.steps.resources import ready


def load(source: Source, stored: Stored | None, store: ValueStore, reader: str | None) -> Any:
    name = stored.name if stored else source.name
    if source.io_handler is not None:
        context = InputContext(name, reader, dict(source.metadata or {}), source.hint)
        return ready(source.io_handler).load_input(context)
    if stored and stored.blob:
        return store.read(name, stored.blob)
    subject = f"{reader}: its input {name!r}" if reader else name
    if stored:
        raise ExecutionError(
            f"{subject} stored no value in the built-in store. Return a value from it and run it "
            "again, or list it in `deps` only to run after it."
        )
    raise ExecutionError(
        f"{subject} has no value yet. Materialize it first"
        + (", or add it to the selection." if reader else ".")
    )


def _stream(
    source: Source, items: list[Stored], request: Request, contacts: Contacts | None
) -> Iterator[Any]:
    for item in items:
        with contacts.during("off") if contacts else nullcontext():
            value = load(source, item, request.store, request.key)
        yield value


def load_argument(argument: Argument, request: Request, contacts: Contacts | None) -> Any:
    if argument.kind == "constant":
        return argument.value
    if argument.kind == "resource":
        return ready(argument.value)
    source, stored = argument.value, request.inputs.get(argument.name)
    if argument.name == request.item:
        source = Source(source.name)
    if isinstance(stored, list):
        items = _stream(source, stored, request, contacts)
        return list(items) if source.gathering == "list" else items
    if argument.kind == "upstream":
        return load(source, stored, request.store, request.key)
    if source.io_handler is None and not (stored and stored.blob):
        return SelfDependency()
    try:
        return SelfDependency(load(source, stored, request.store, request.key))
    except (LookupError, FileNotFoundError, StorageError):
        # A handler can hold a value that history has not heard of, so it is always asked.
        # But a value that is known to exist must not pass for a first run.
        if stored:
            raise
        return SelfDependency()
