"""Between users' frames and the Arrow types that a Delta table can hold. No cast loses anything."""

import typing
from collections.abc import Collection
from typing import Any

import pyarrow as pa

from rivers.exceptions import StorageError

_KINDS = ("pandas.DataFrame", "polars.DataFrame", "polars.LazyFrame", "pyarrow.Table")
_SIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.int64()}


def kind_of(hint: Any) -> str | None:
    """For a type, or an annotation that holds one."""
    for option in (*getattr(hint, "__mro__", ()), *typing.get_args(hint)):
        library = getattr(option, "__module__", "").partition(".")[0]
        if (name := f"{library}.{getattr(option, '__name__', '')}") in _KINDS:
            return name
    return None


def from_arrow(table: Any, kind: str | None) -> Any:
    if kind == "pandas.DataFrame":
        # pandas would make floats of whole numbers beside a null, and round the large ones.
        frame = table.to_pandas()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and pa.types.is_integer(column.type):
                exact = column.to_pandas(integer_object_nulls=True)
                frame[name] = exact.astype(f"Int{column.type.bit_width}")
        return frame
    if kind is None or kind == "pyarrow.Table":
        return table
    import polars

    frame = polars.DataFrame(table)
    return frame.lazy() if kind == "polars.LazyFrame" else frame


def to_arrow(value: Any) -> Any:
    match kind_of(type(value)):
        case "pandas.DataFrame":
            # Filtering a frame leaves an unnamed index of row numbers, which says nothing.
            index = value.index
            is_plain = index.names == [None] and (index.dtype.kind == "i" or value.empty)
            is_repeated = all(name in value.columns for name in index.names)
            frame = value.reset_index(drop=is_plain or is_repeated)
            table = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
        case "polars.LazyFrame":
            table = value.collect().to_arrow()
        case "polars.DataFrame":
            table = value.to_arrow()
        case _ if hasattr(value, "__arrow_c_stream__") and getattr(value, "ndim", 2) == 2:
            table = pa.table(value)
        case _:
            raise StorageError(
                f"a {type(value).__name__} is no table. Return a pandas or polars frame, or a "
                "pyarrow Table"
            )
    return pa.table([*map(_storable, table.column_names, table.columns)], table.column_names)


def _storable(name: str, column: Any) -> Any:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_unsigned_integer(kind):
        kind = _SIGNED[kind.bit_width]
    elif pa.types.is_timestamp(kind):
        kind = pa.timestamp("us", kind.tz and "UTC")
    elif pa.types.is_decimal(kind):
        kind = pa.decimal128(38, kind.scale)  # The first values must not set how large others get.
    elif kind in (pa.large_string(), pa.string_view()):
        kind = pa.string()
    elif pa.types.is_duration(kind) or pa.types.is_time(kind):
        raise StorageError(f"Delta has no type for {name!r}, a {kind}. Make it a number or text")
    try:
        return column.cast(kind)
    except pa.ArrowException:
        raise StorageError(
            f"{name!r} does not fit Delta's nearest type, {kind}. Round it, or make it text"
        ) from None


def _family(kind: Any) -> str:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "number"
    if pa.types.is_temporal(kind):
        return "instant" if getattr(kind, "tz", None) else "time"
    return "nested" if pa.types.is_nested(kind) else str(kind).removeprefix("large_")


def converted(column: Any, kind: Any, *, is_key: bool) -> Any:
    """None unless every value comes through whole. A key may also turn into text, or from it."""
    if column.type == kind:
        return column
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if (column.type, kind) == (pa.float32(), pa.float64()):
        return column.cast(kind)
    families = {_family(column.type), _family(kind)}
    if len(families) > 1 and not (is_key and "string" in families):
        return None
    for steps in ([kind], [pa.date32(), kind]) if is_key else ([kind],):
        try:
            result = column
            for step in steps:
                result = result.cast(step)
            is_parsed = is_key and pa.types.is_string(column.type) and pa.types.is_temporal(kind)
            is_day = pa.types.is_timestamp(column.type) and pa.types.is_string(kind)
            if is_day and len(steps) == 1:
                continue
            if (
                is_parsed
                or has_unknown_items(column.type)
                or result.cast(column.type).equals(column)
            ):
                return result
        except pa.ArrowException:
            continue
    return None


def has_unknown_items(kind: Any) -> bool:
    """Lists that were all empty."""
    return bool(pa.types.is_list(kind) and pa.types.is_null(kind.value_type))


def conformed(table: Any, schema: Any, keys: Collection[str], *, may_differ: bool) -> Any:
    """With the table's own types. With `may_differ`, columns can be lacking or new."""
    new = [name for name in table.column_names if name not in schema.names]
    lacking = [name for name in schema.names if name not in table.column_names]
    if table.num_rows and (new or lacking) and not may_differ:
        raise StorageError(
            f"the frame {'has the new' if new else 'lacks the'} column {(new or lacking)[0]!r}, "
            "and the rest of the table has to stay as it is. Set schema_mode='merge' to allow "
            "that, or empty the table with its `delete` action and run it all again"
        )
    columns = {}
    for field in schema:
        column = table[field.name] if field.name not in lacking else pa.nulls(table.num_rows)
        columns[field.name] = converted(column, field.type, is_key=field.name in keys)
        if columns[field.name] is None:
            raise StorageError(
                f"{field.name!r} is {column.type} in the frame and {field.type} in the table, and "
                "converting it would change it. Cast it, or empty the table with its `delete` "
                "action and run it all again"
            )
    return pa.table(columns | {name: table[name] for name in new if table.num_rows})
