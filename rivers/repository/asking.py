"""Which partitions a request is for."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from rivers.definitions.actions import ActionPartitioning, Outcome
from rivers.exceptions import ExecutionError, PartitionValidationError
from rivers.partitions.definitions import Dynamic
from rivers.partitions.keys import WHOLE, KeyLike, PartitionKeyRange, texts_of
from rivers.planning.action_plan import actions_of
from rivers.planning.expansion import Keyring
from rivers.planning.graph import Graph


class AnyOf(NamedTuple):
    """Each asset takes those of the keys that it has."""

    keys: Sequence[str]


class ByAsset(NamedTuple):
    keys: Mapping[str, Sequence[str]]


Wanted = KeyLike | Sequence[KeyLike] | PartitionKeyRange | AnyOf | ByAsset
_HOW = "partition_key=..., or --partition KEY"


def keys_of(name: str, wanted: Wanted | None, keyring: Keyring) -> Sequence[str]:
    """With nothing wanted in particular, all that are complete."""
    definition = keyring[name]
    if definition is None:
        raise ExecutionError(f"{name} has no partitions, so it takes no key. Leave the key out.")
    try:
        if wanted is None:
            return definition.listed(complete=True)
        if isinstance(wanted, ByAsset):
            return [*map(definition.checked, wanted.keys.get(name, ()))]
        if isinstance(wanted, AnyOf):
            return [key for key in wanted.keys if definition.has(key)]
        if isinstance(wanted, PartitionKeyRange):
            return definition.within(wanted)
        return list(dict.fromkeys(map(definition.checked, texts_of(wanted))))
    except PartitionValidationError as problem:
        raise ExecutionError(f"{name}: {problem}") from None


def having(
    names: Collection[str], wanted: Wanted | None, keyring: Keyring
) -> tuple[list[str], Wanted | None]:
    """For a request that names no assets: those that have any of the keys, and the keys."""
    partitioned = [name for name in names if keyring[name]]
    found, refusals = [], []
    for name in partitioned:
        try:
            found.append(keys_of(name, wanted, keyring))
        except ExecutionError as error:
            refusals.append(error)
    if not found:
        none = ExecutionError("No asset has partitions. Give one a partitions_def.")
        raise refusals[0] if refusals else none
    if not refusals:
        return partitioned, wanted
    wanted = AnyOf([*dict.fromkeys(key for keys in found for key in keys)])
    return [name for name in partitioned if keys_of(name, wanted, keyring)], wanted


def asked_of_assets(
    names: Collection[str], wanted: Wanted | None, keyring: Keyring, *, needs_key: bool
) -> dict[str, Sequence[str]]:
    partitioned = [name for name in names if keyring[name]]
    if partitioned and wanted is None and needs_key:
        raise ExecutionError(
            f"{partitioned[0]} is partitioned, and the run has no key. Give {_HOW}, "
            "or use backfill() for many."
        )
    if wanted is not None and not partitioned:
        raise ExecutionError("Nothing in the selection has partitions. Leave the key out.")
    return {name: keys_of(name, wanted, keyring) for name in partitioned}


def asked_of_action(
    graph: Graph,
    verb: str,
    targets: Collection[str],
    wanted: Wanted | None,
    keyring: Keyring,
    recorded: Callable[[str], Collection[str]],
    *,
    is_backfill: bool,
) -> dict[str, Sequence[str]]:
    """A key never widens to a whole asset, since the action may be one that deletes."""
    asked: dict[str, Sequence[str]] = {}
    for name in targets:
        action = actions_of(graph, name)[verb]
        partitioning = action.partitioning
        if wanted is None and not is_backfill:
            if keyring[name] and partitioning is ActionPartitioning.Required:
                raise ExecutionError(f"{name}: its action {verb!r} needs a key. Give {_HOW}.")
            asked[name] = (WHOLE,)
        elif partitioning is ActionPartitioning.Keyless:
            raise ExecutionError(f"{name}: its action {verb!r} takes no key. Leave the key out.")
        elif (
            action.outcome is Outcome.Unmaterialize
            and isinstance(graph.outputs[name].partitions_def, Dynamic)
            and not isinstance(wanted, PartitionKeyRange | AnyOf | ByAsset | None)
            and {*texts_of(wanted)} <= {*recorded(name)}
        ):
            # A dynamic key that was removed still has data. A former time window is refused,
            # since under today's definition it would cover the rows of others.
            asked[name] = texts_of(wanted)
        else:
            asked[name] = keys_of(name, wanted, keyring)
    return asked
