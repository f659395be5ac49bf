"""Checks that a step's partitions fit those of its inputs."""

from collections.abc import Mapping

from rivers.definitions.record import OutputDef
from rivers.exceptions import PartitionValidationError
from rivers.partitions.mappings import Identity, PartitionMapping
from rivers.planning.step import Step
from rivers.spelling import suggest

_IDENTITY = Identity()


def with_mappings(
    step: Step, given: Mapping[str, PartitionMapping], known: Mapping[str, OutputDef]
) -> Step:
    """A step gets a mapping for every input as soon as it, or any of them, has partitions."""
    own = [output.partitions_def for output in step.outputs]
    if not (given or any(own) or any(known[name].partitions_def for name in step.after)):
        return step
    if any(own) and not all(own):
        raise PartitionValidationError(
            f"{step.key}: only some of its outputs have partitions. Give partitions_def to all."
        )
    if any(own) and any("@" in name for name in (step.key, *(o.name for o in step.outputs))):
        raise PartitionValidationError(f"{step.key}: a partitioned name cannot hold @. Rename it.")
    mappings = {name: given.get(name, _IDENTITY) for name in step.after}
    for output in step.outputs:
        if output.name in given:
            mappings[output.name] = given[output.name]
            if not given[output.name].looks_back():
                raise PartitionValidationError(
                    f"{step.key}: it can read only earlier partitions of itself. "
                    "Use rs.PartitionMapping.time_window(-1)."
                )
    for name, mapping in mappings.items():
        for definition in own:
            try:
                mapping.check(definition, known[name].partitions_def)
            except PartitionValidationError as problem:
                how = f"deps=[rs.AssetDef.input({name!r}, partition_mapping=...)]"
                raise PartitionValidationError(
                    f"{step.key}: it cannot read {name!r}, as {str(problem).rstrip('.')}."
                    + f" A mapping goes in {how}." * (name not in given)
                ) from None
    if strategy := step.definition.backfill_strategy:
        try:
            strategy.check(own[0])
        except PartitionValidationError as problem:
            raise PartitionValidationError(f"{step.key}: {problem}") from None
    own_names = {output.name for output in step.outputs}
    after = tuple(name for name in step.after if name not in own_names or name not in given)
    return step._replace(mappings=mappings, after=after)


def refuse_idle_mappings(step: Step, inputs: set[str]) -> None:
    for name in step.definition.mappings.keys() - inputs:
        raise PartitionValidationError(
            f"{step.key}: it has a partition mapping for {name!r}, which is not one of its "
            f"inputs. {suggest(name, inputs - {step.key})}"
        )
    if step.definition.backfill_strategy and not step.outputs[0].partitions_def:
        raise PartitionValidationError(
            f"{step.key}: it has a backfill_strategy and no partitions. Give it a partitions_def."
        )
