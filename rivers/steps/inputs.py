"""Loads stored values, for steps, hooks and `load_node` alike."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

from rivers.definitions.arguments import Argument, Reading, Source
from rivers.definitions.contexts import SelfDependency
from rivers.exceptions import ExecutionError, StorageError
from rivers.fingerprints.past import Stored
from rivers.io_handlers.batches import gather
from rivers.io_handlers.contexts import InputContext
from rivers.io_handlers.value_store import ValueStore
from rivers.partitions.context import PartitionContext
from rivers.partitions.keys import WHOLE, name_at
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


def load_partitions(
    source: Source,
    reading: Reading,
    stored: Mapping[str, Stored],
    store: ValueStore,
    reader: str | None,
) -> Any:
    """`stored` is by key."""
    if not reading.keys:
        return {} if reading.is_many else None
    if reading.keys[0] == WHOLE:
        return load(source, stored.get(WHOLE), store, reader)
    name, _, metadata, hint, _, definition, is_external = source
    partition = PartitionContext.of(reading.keys, definition, reading.is_many)
    if source.io_handler is not None:
        unrecorded = [] if is_external else [key for key in reading.keys if key not in stored]
        context = InputContext(name, reader, dict(metadata or {}), hint, partition, unrecorded)
        return ready(source.io_handler).load_input(context)
    return gather(
        name,
        partition,
        lambda key: load(Source(name_at(name, key)), stored.get(key), store, reader),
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
    read: Callable[[], Any]
    if isinstance(stored, dict):
        assert request.share is not None
        keys, is_batch = request.share.keys, request.share.is_batch
        reading = request.share.reads.get(source.name) or Reading(keys, is_batch)
        reader, is_valued = request.share.base, any(each.blob for each in stored.values())
        read = functools.partial(load_partitions, source, reading, stored, request.store, reader)
    else:
        is_valued = bool(stored and stored.blob)
        read = functools.partial(load, source, stored, request.store, request.key)
    if argument.kind == "upstream":
        return read()
    # An earlier partition that is lacking must not pass for the first.
    is_earlier = bool(request.share and source.name in request.share.reads)
    if source.io_handler is None and not (is_valued or is_earlier):
        return SelfDependency()
    try:
        return SelfDependency(read())
    except (LookupError, FileNotFoundError, StorageError):
        # A handler can hold a value that history has not heard of, so it is always asked.
        # But a value that is known to exist must not pass for a first run.
        if stored or is_earlier:
            raise
        return SelfDependency()
