"""What a step may give back, and what a run does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rivers.exceptions import ResultDefinitionError
from rivers.metadata import typed_metadata


class Result:
    """The facts that every kind of result can carry."""

    def __init__(
        self,
        output_name: str | None = None,
        metadata: Mapping[str, object] | None = None,
        data_version: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> None:
        for keyword, text in (("output_name", output_name), ("data_version", data_version)):
            if text is not None and not isinstance(text, str):
                raise ResultDefinitionError(
                    f"{type(self).__name__}: {keyword} is a {type(text).__name__}. "
                    "Give it as a str."
                )
        self.output_name = output_name
        self.metadata = typed_metadata(metadata)
        self.data_version = data_version
        self.tags = [tags] if isinstance(tags, str) else list(tags or ())
        if not all(isinstance(tag, str) for tag in self.tags):
            raise ResultDefinitionError(f"{type(self).__name__}: tags must be a list of str.")

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in vars(self).items() if key != "value")
        return f"{type(self).__name__}({', '.join(given)})"


class Output(Result):
    """A value to store, with facts about it."""

    def __init__(
        self,
        value: Any = None,
        output_name: str | None = None,
        metadata: Mapping[str, object] | None = None,
        data_version: str | None = None,
        tags: Sequence[str] | None = None,
    ) -> None:
        super().__init__(output_name, metadata, data_version, tags)
        self.value = value


class Materialization(Result):
    """Says that the step stored its data itself. It never reaches a handler."""


class Observation(Result):
    """What an external asset looks like now."""

    def __init__(
        self,
        metadata: Mapping[str, object] | None = None,
        data_version: str | None = None,
        output_name: str | None = None,
    ) -> None:
        super().__init__(output_name, metadata, data_version)


class ActionResult(Result):
    """Whether an action changed its asset's data."""

    is_materialized = False

    @staticmethod
    def unchanged(metadata: Mapping[str, object] | None = None) -> "ActionResult":
        return ActionResult(metadata=metadata)

    @staticmethod
    def materialized(
        metadata: Mapping[str, object] | None = None, data_version: str | None = None
    ) -> "ActionResult":
        result = ActionResult(metadata=metadata, data_version=data_version)
        result.is_materialized = True
        return result


@dataclass(frozen=True)
class DynamicOutput:
    """An item of a fan-out, whose key names its step."""

    key: str
    value: Any

    def __post_init__(self) -> None:
        if not isinstance(self.key, str) or not self.key:
            raise ResultDefinitionError(
                f"DynamicOutput: the key {self.key!r} cannot name a step. Give a non-empty str."
            )


@dataclass(frozen=True)
class RunResult:
    success: bool
    run_id: str
    materialized_assets: list[str]
    """What ran and succeeded."""
    failed_assets: list[tuple[str, str]]
    """A name and a message for each failure, and for each asset skipped because of one."""
    cached_assets: list[str]
    """What kept an earlier result."""
