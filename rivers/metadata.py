"""Typed facts that a step records about its output."""

from __future__ import annotations

import json
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, ClassVar

from rivers.exceptions import InvalidMetadataError

# The constructor `int` hides the builtin inside the class body.
_Int = int


@dataclass(frozen=True)
class MetadataValue:
    """One fact. Build it with a constructor such as `MetadataValue.int(3)`."""

    value: Any

    Text: ClassVar[type[MetadataValue]]
    Int: ClassVar[type[MetadataValue]]
    Float: ClassVar[type[MetadataValue]]
    Bool: ClassVar[type[MetadataValue]]
    Url: ClassVar[type[MetadataValue]]
    Path: ClassVar[type[MetadataValue]]
    Json: ClassVar[type[MetadataValue]]
    Markdown: ClassVar[type[MetadataValue]]
    Timestamp: ClassVar[type[MetadataValue]]
    Null: ClassVar[type[MetadataValue]]
    Bytes: ClassVar[type[MetadataValue]]
    Duration: ClassVar[type[MetadataValue]]
    Sql: ClassVar[type[Sql]]
    CodeBlock: ClassVar[type[CodeBlock]]
    Image: ClassVar[type[MetadataValue]]
    Percentage: ClassVar[type[MetadataValue]]
    List: ClassVar[type[MetadataValue]]
    DateRange: ClassVar[type[MetadataValue]]
    Schema: ClassVar[type[MetadataValue]]
    DataVersion: ClassVar[type[MetadataValue]]

    def raw_value(self) -> Any:
        """The value as plain Python."""
        if isinstance(self, MetadataValue.List):
            return [item.raw_value() for item in self.value]
        return self.value

    @staticmethod
    def text(value: str) -> MetadataValue:
        return MetadataValue.Text(_expect("text", value, str))

    @staticmethod
    def int(value: _Int) -> MetadataValue:
        return MetadataValue.Int(_Int(_expect("int", value, numbers.Integral)))

    @staticmethod
    def float_(value: float) -> MetadataValue:
        return MetadataValue.Float(float(_expect("float_", value, numbers.Real)))

    @staticmethod
    def bool_(value: bool) -> MetadataValue:
        return MetadataValue.Bool(_expect("bool_", value, bool))

    @staticmethod
    def url(value: str) -> MetadataValue:
        return MetadataValue.Url(_expect("url", value, str))

    @staticmethod
    def path(value: object) -> MetadataValue:
        return MetadataValue.Path(str(value))

    @staticmethod
    def json(value: object) -> MetadataValue:
        """JSON text, or data to be written as JSON."""
        try:
            if isinstance(value, str):
                json.loads(value)
                return MetadataValue.Json(value)
            return MetadataValue.Json(json.dumps(value))
        except (TypeError, ValueError) as error:
            raise InvalidMetadataError(f"MetadataValue.json needs valid JSON: {error}.") from None

    @staticmethod
    def md(value: str) -> MetadataValue:
        return MetadataValue.Markdown(_expect("md", value, str))

    @staticmethod
    def timestamp(value: float | datetime) -> MetadataValue:
        """Seconds since the epoch."""
        seconds = value.timestamp() if isinstance(value, datetime) else value
        return MetadataValue.Timestamp(float(_expect("timestamp", seconds, numbers.Real)))

    @staticmethod
    def null() -> MetadataValue:
        return MetadataValue.Null(None)

    @staticmethod
    def bytes(value: _Int) -> MetadataValue:
        """A size."""
        return MetadataValue.Bytes(_Int(_expect("bytes", value, numbers.Integral)))

    @staticmethod
    def duration(value: float | timedelta) -> MetadataValue:
        """Seconds."""
        seconds = value.total_seconds() if isinstance(value, timedelta) else value
        return MetadataValue.Duration(float(_expect("duration", seconds, numbers.Real)))

    @staticmethod
    def sql(query: str, dialect: str | None = None) -> MetadataValue:
        return Sql(_expect("sql", query, str), _expect("sql", dialect, str | None))

    @staticmethod
    def code_block(code: str, language: str | None = None) -> MetadataValue:
        return CodeBlock(
            _expect("code_block", code, str), _expect("code_block", language, str | None)
        )

    @staticmethod
    def image(value: str) -> MetadataValue:
        """A URL or a data URI."""
        return MetadataValue.Image(_expect("image", value, str))

    @staticmethod
    def percentage(value: float) -> MetadataValue:
        """A fraction: 0.25 shows as 25%."""
        return MetadataValue.Percentage(float(_expect("percentage", value, numbers.Real)))

    @staticmethod
    def list_(values: Iterable[object]) -> MetadataValue:
        return MetadataValue.List([_convert("list_", value) for value in values])

    @staticmethod
    def date_range(start: date, end: date) -> MetadataValue:
        ends = _expect("date_range", start, date), _expect("date_range", end, date)
        return MetadataValue.DateRange(ends)

    @staticmethod
    def schema(value: Any) -> MetadataValue:
        """Column types by name, from a mapping, pandas `dtypes`, or a polars or Arrow schema."""
        if hasattr(value, "items"):
            columns = value.items()
        elif hasattr(value, "names") and hasattr(value, "types"):
            columns = zip(value.names, value.types, strict=True)
        else:
            raise InvalidMetadataError(
                f"MetadataValue.schema cannot take a {type(value).__name__}. "
                "Give a mapping of column names to types, or an Arrow schema."
            )
        return MetadataValue.Schema({str(name): str(kind) for name, kind in columns})

    @staticmethod
    def data_version(value: str) -> MetadataValue:
        return MetadataValue.DataVersion(_expect("data_version", value, str))


@dataclass(frozen=True)
class Sql(MetadataValue):
    dialect: str | None = None


@dataclass(frozen=True)
class CodeBlock(MetadataValue):
    language: str | None = None


MetadataValue.Sql = Sql
MetadataValue.CodeBlock = CodeBlock
for _kind in MetadataValue.__annotations__.keys() - {"value", "Sql", "CodeBlock"}:
    _names = {"__qualname__": f"MetadataValue.{_kind}", "__module__": __name__}
    setattr(MetadataValue, _kind, type(_kind, (MetadataValue,), _names))


def python_scalar(value: Any) -> Any:
    """The Python twin of a NumPy scalar. Any other value comes back as it is."""
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        return value.item()
    return value


def _expect(constructor: str, value: object, kind: Any) -> Any:
    value = python_scalar(value)
    if not isinstance(value, kind):
        raise InvalidMetadataError(
            f"MetadataValue.{constructor} cannot take a {type(value).__name__}. "
            "Convert it, or use the constructor for its kind."
        )
    return value


def _convert(key: str, value: object) -> MetadataValue:
    match python_scalar(value):
        case MetadataValue() as typed:
            return typed
        case None:
            return MetadataValue.null()
        case bool(flag):
            return MetadataValue.Bool(flag)
        case int(number):
            return MetadataValue.Int(number)
        case float(fraction):
            return MetadataValue.Float(fraction)
        case str(text):
            return MetadataValue.Text(text)
    raise InvalidMetadataError(
        f"Metadata {key!r} is a {type(value).__name__}. Give a str, int, float, bool or None, "
        "or wrap it, as in rs.MetadataValue.json(...)."
    )


def typed_metadata(entries: Mapping[str, object] | None) -> dict[str, MetadataValue]:
    if entries is None:
        return {}
    if not isinstance(entries, Mapping) or not all(isinstance(key, str) for key in entries):
        raise InvalidMetadataError("Metadata must be a dict with text keys, as in {'rows': 3}.")
    return {key: _convert(key, value) for key, value in entries.items()}


def to_json(fact: MetadataValue) -> dict[str, Any]:
    fields = {"kind": type(fact).__name__, **vars(fact)}
    if isinstance(fact, MetadataValue.List):
        fields["value"] = [to_json(item) for item in fact.value]
    elif isinstance(fact, MetadataValue.DateRange):
        fields["value"] = [end.isoformat() for end in fact.value]
    return fields


def from_json(stored: Mapping[str, Any]) -> MetadataValue:
    fields = dict(stored)
    kind: type[MetadataValue] = getattr(MetadataValue, fields.pop("kind"))
    if kind is MetadataValue.List:
        fields["value"] = [from_json(item) for item in fields["value"]]
    elif kind is MetadataValue.DateRange:
        fields["value"] = tuple(
            (datetime if "T" in end else date).fromisoformat(end) for end in fields["value"]
        )
    return kind(**fields)
