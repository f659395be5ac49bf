"""Which rows of a table belong to some partitions, as SQL and as an Arrow expression."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, date, datetime, time
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rivers.exceptions import StorageError
from rivers.partitions.context import PartitionContext
from rivers.partitions.definitions import Multi, PartitionsDefinition, TimeWindow
from rivers.partitions.keys import parts_of

EXPRESSION = "delta/partition_expr"


class _Test(NamedTuple):
    """A column holds one of these values, or lies in one of these half-open ranges."""

    column: str
    values: Sequence[Any] = ()
    ranges: Sequence[tuple[Any, Any]] = ()


def key_columns(metadata: Mapping[str, str], definition: PartitionsDefinition) -> dict[str, str]:
    """By dimension. The only dimension of a plain definition has no name."""
    text = metadata.get(EXPRESSION, "")
    if not isinstance(definition, Multi):
        if not text:
            raise StorageError(
                f"it is partitioned, and no column is named for the key. Set "
                f"metadata={{{EXPRESSION!r}: 'COLUMN'}}"
            )
        return {"": text}
    try:
        columns = dict(json.loads(text))
    except (ValueError, TypeError):
        columns = {}
    if columns.keys() != definition.dimensions.keys() or len({*columns.values()}) < len(columns):
        example = json.dumps(dict.fromkeys(definition.dimensions, "COLUMN"))
        raise StorageError(
            f"{EXPRESSION} has to give each dimension a column of its own: {example}"
        )
    return {name: str(columns[name]) for name in definition.dimensions}


def _value(key: str, column: str, kind: Any) -> Any:
    """Only a key in its one true spelling, since `01` and `1` must not share their rows."""
    readers: dict[Callable[[Any], bool], Callable[[str], Any]] = {
        pa.types.is_string: str,
        pa.types.is_integer: int,
        pa.types.is_float64: float,
        pa.types.is_date: date.fromisoformat,
    }
    for is_kind, read in readers.items():
        try:
            if is_kind(kind) and str(value := read(key)) == key:
                return value
        except ValueError:
            break
    raise StorageError(
        f"the key {key!r} is no value of {column!r}, a {kind}. Make that column text"
    )


def _test(column: str, kind: Any, keys: Sequence[str], definition: PartitionsDefinition) -> _Test:
    if not (isinstance(definition, TimeWindow) and pa.types.is_temporal(kind)):
        return _Test(column, [_value(key, column, kind) for key in keys])
    ranges: list[tuple[Any, Any]] = []
    for start, end in sorted(filter(None, map(definition.window, keys))):
        if pa.types.is_date(kind) and {start.time(), end.time()} != {time()}:
            raise StorageError(
                f"{column!r} holds dates, which cannot tell these windows apart. Use a timestamp"
            )
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] == start else start, end))

    def bound(moment: datetime) -> date:
        return moment.date() if pa.types.is_date(kind) else moment.replace(tzinfo=kind.tz and UTC)

    return _Test(column, ranges=[(bound(start), bound(end)) for start, end in ranges])


def _literal(value: Any) -> str:
    text = value.isoformat() if isinstance(value, date) else value
    return "'{}'".format(text.replace("'", "''")) if isinstance(text, str) else repr(text)


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _any_of(parts: Sequence[Any], join: Callable[[Any, Any], Any]) -> Any:
    """Balanced, since parsers recurse once for each level."""
    half = len(parts) // 2
    return join(_any_of(parts[:half], join), _any_of(parts[half:], join)) if half else parts[0]


class Rows:
    def __init__(
        self, metadata: Mapping[str, str], partition: PartitionContext, schema: Any = None
    ) -> None:
        """With no schema, the SQL is right for text, and for days in dates and timestamps too."""
        definition = partition.definition
        self.columns = key_columns(metadata, definition)
        dimensions = definition.dimensions if isinstance(definition, Multi) else {"": definition}
        kinds = {
            name: _type_of(self.columns[name], each, schema) for name, each in dimensions.items()
        }
        keys = [
            parts_of(key) if isinstance(definition, Multi) else {"": key} for key in partition.texts
        ]
        # Keys that differ only in the dimension with most values share one test of it.
        widest = max(dimensions, key=lambda name: len({key[name] for key in keys}))
        groups: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for key in keys:
            others = {name: [part] for name, part in key.items() if name != widest}
            group = groups.setdefault(tuple(map(str, others.values())), {widest: [], **others})
            group[widest].append(key[widest])
        self._alternatives = [
            [_test(self.columns[n], kinds[n], own, dimensions[n]) for n, own in group.items()]
            for group in groups.values()
        ]

    def sql(self, alias: str = "") -> str:
        def condition(test: _Test) -> str:
            name = f"{alias}." * bool(alias) + quoted(test.column)
            if test.values:
                return f"{name} IN ({', '.join(map(_literal, test.values))})"
            spans = [
                f"({name} >= {_literal(a)} AND {name} < {_literal(b)})" for a, b in test.ranges
            ]
            return str(_any_of(spans, "({} OR {})".format))

        options = [f"({' AND '.join(map(condition, tests))})" for tests in self._alternatives]
        return str(_any_of(options, "({} OR {})".format))

    def expression(self) -> Any:
        def condition(test: _Test) -> Any:
            column = pc.field(test.column)
            spans = [(column >= start) & (column < end) for start, end in test.ranges]
            return column.isin(test.values) if test.values else _any_of(spans, pc.Expression.__or__)

        options = [
            _any_of([*map(condition, tests)], pc.Expression.__and__) for tests in self._alternatives
        ]
        return _any_of(options, pc.Expression.__or__)

    def refuse_strays(self, table: Any) -> None:
        is_own = self.expression()
        strays = table.select([*self.columns.values()]).filter(~is_own | is_own.is_null())
        if strays.num_rows:
            example = ", ".join(f"{name} = {v}" for name, v in strays[:1].to_pylist()[0].items())
            raise StorageError(
                f"{strays.num_rows:,} of its rows belong to no key of this run, such as one with "
                f"{example}. Filter the frame by context.partition_key or partition_time_window"
            )

    def folder_filters(self, folders: Sequence[str]) -> list[tuple[str, str, Any]]:
        """As near to these rows as a table's folders can get."""
        filters: list[tuple[str, str, Any]] = []
        for column, values, ranges in self._alternatives[0] if len(self._alternatives) == 1 else ():
            if column in folders and values:
                filters.append((column, "in", [*map(str, values)]))
            elif column in folders:
                filters += [(column, ">=", str(ranges[0][0])), (column, "<", str(ranges[-1][1]))]
        return filters


def _type_of(column: str, definition: PartitionsDefinition, schema: Any) -> Any:
    if schema is None:
        is_daily = isinstance(definition, TimeWindow) and definition.grid.fmt == "%Y-%m-%d"
        return pa.date32() if is_daily else pa.string()
    if column not in schema.names:
        raise StorageError(
            f"there is no column {column!r} for the key. Add it, or name another in {EXPRESSION}"
        )
    return schema.field(column).type
