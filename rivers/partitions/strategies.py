"""How a backfill shares its keys out among runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from rivers.exceptions import PartitionDefinitionError, PartitionValidationError
from rivers.partitions.definitions import Multi, PartitionsDefinition
from rivers.partitions.keys import parts_of


@dataclass(frozen=True)
class BackfillStrategy:
    kind: Literal["multi_run", "single_run", "per_dimension"]
    apart: tuple[str, ...] = ()
    together: tuple[str, ...] = ()

    @staticmethod
    def multi_run() -> BackfillStrategy:
        """A run for each key."""
        return BackfillStrategy("multi_run")

    @staticmethod
    def single_run() -> BackfillStrategy:
        """One run, in which each step gets all the keys at once."""
        return BackfillStrategy("single_run")

    @staticmethod
    def per_dimension(multi_run: Sequence[str], single_run: Sequence[str]) -> BackfillStrategy:
        """A run for each combination of the first dimensions, with all keys of the second."""
        are_lists = all(
            isinstance(names, list | tuple) and names for names in (multi_run, single_run)
        )
        if not are_lists or set(multi_run) & set(single_run):
            raise PartitionDefinitionError(
                "per_dimension takes two lists of dimensions, with none in both and neither empty."
            )
        return BackfillStrategy("per_dimension", tuple(multi_run), tuple(single_run))

    @staticmethod
    def from_parts(parts: Sequence[Any]) -> BackfillStrategy:
        """From its fields, as history keeps them."""
        return BackfillStrategy(parts[0], tuple(parts[1]), tuple(parts[2]))

    def check(self, definition: PartitionsDefinition) -> None:
        names = sorted((*self.apart, *self.together))
        if names and not (isinstance(definition, Multi) and names == list(definition.dimensions)):
            raise PartitionValidationError(
                f"per_dimension names {', '.join(names)}, which are not its dimensions. "
                "List each of them once."
            )

    def group_of(self, key: str) -> str:
        """Keys with the same answer share a run."""
        if self.kind == "per_dimension":
            return "|".join(map(parts_of(key).__getitem__, self.apart))
        return key if self.kind == "multi_run" else ""
