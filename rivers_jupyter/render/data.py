"""Results and records as plain data, for `--json`."""

import dataclasses
from collections.abc import Mapping

from rivers import PartitionKey
from rivers.reasons import Reason


def as_data(value: object) -> object:
    if isinstance(value, Reason | PartitionKey):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {
            field.name: as_data(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    return value if isinstance(value, str | int | float | None) else repr(value)
