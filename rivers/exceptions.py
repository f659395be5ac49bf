"""Every error that rivers raises. A message names the asset, the cause and the remedy."""


class RiversError(Exception):
    """The base of all errors below."""


class AssetDefinitionError(RiversError):
    """An asset, or one of its settings, is malformed."""


class TaskDefinitionError(RiversError):
    """A task, or one of its settings, is malformed."""


class ResultDefinitionError(RiversError):
    """An `Output`, `Materialization`, `Observation` or `DynamicOutput` is malformed."""


class InvalidMetadataError(RiversError):
    """A value cannot be recorded as metadata."""


class ConfigurationError(RiversError):
    """A setting of a run, a repository or the workspace cannot be used."""


class GraphValidationError(RiversError):
    """The definitions do not fit together."""


class CycleError(GraphValidationError):
    """Some steps depend on themselves."""

    steps: list[str]


class AssetNotFoundError(RiversError):
    """A selection names something that is not defined."""


class NodeNotFoundError(RiversError):
    """A job or a look-up names something that is not defined."""


class AssetOutputValidationError(RiversError):
    """A step gave something other than what it declared."""


class ExecutionError(RiversError):
    """A run, or one of its steps, could not be carried out."""


class UnregisteredJobError(ExecutionError, ValueError):
    """A job was executed before it was added to a repository."""


class StorageError(RiversError):
    """History or a stored value cannot be read or written."""


class PartitionDefinitionError(RiversError):
    """A partition key, definition, mapping or strategy is malformed."""


class PartitionValidationError(RiversError):
    """The partitions of assets do not fit together, or a key is not one of an asset's."""


class ScheduleDefinitionError(RiversError):
    """A schedule, or what it asks for, is malformed."""


class SensorDefinitionError(RiversError):
    """A sensor, or what it asks for, is malformed."""
