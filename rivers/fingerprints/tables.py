"""Arrays and frames by their logical content. Their pickles differ between equal values.

Each is described as plain parts. Equal values may still be described differently, which costs a
needless run. Different values never are.
"""

import sys
from typing import Any

from rivers.fingerprints.hashing import Hasher

_POLARS_ROWS = 250_000


class _HashingSink:
    closed = False

    def __init__(self) -> None:
        self.hasher = Hasher()

    def write(self, content: bytes) -> int:
        self.hasher.update(content)
        return len(content)

    def flush(self) -> None:
        pass


def describe_table(library: str, value: Any) -> tuple[Any, ...] | None:
    """None for anything that is not an array or a frame of this library."""
    describe = _DESCRIBERS.get(library)
    return describe(sys.modules[library], value) if describe else None


def is_lazy(library: str, value: object) -> bool:
    """Whether the value is a plan to read data later, so that its own content says too little."""
    name = type(value).__name__
    return (
        (library == "polars" and name == "LazyFrame")
        or (library == "pyarrow" and name.endswith(("Dataset", "Fragment")))
        or library in ("dask", "dask_expr", "ibis", "zarr")
        or (library == "xarray" and "Lazily" in name)
    )


def _numpy(np: Any, value: Any) -> tuple[Any, ...] | None:
    if type(value) not in (np.ndarray, np.memmap):
        return None
    if value.dtype.hasobject:
        return "objects", str(value.dtype), value.shape, value.ravel().tolist()
    # A frame's values are mostly laid out by column, and a copy would double the memory.
    is_flipped = value.ndim > 1 and value.flags.f_contiguous and not value.flags.c_contiguous
    flat = np.ascontiguousarray(value.T if is_flipped else value).reshape(-1)
    content = Hasher(flat.view(np.uint8) if flat.itemsize else b"").hexdigest()
    return "array", str(value.dtype), value.shape, is_flipped, content


def _pandas(pd: Any, value: Any) -> tuple[Any, ...] | None:
    kind = type(value)
    if kind is pd.DataFrame:
        columns = [_column(pd, column) for _, column in value.items()]
        return "frame", value.columns, value.index, columns, value.attrs
    if kind is pd.Series:
        return "series", value.name, value.index, _column(pd, value), value.attrs
    if kind is pd.RangeIndex:
        return "range", value.name, value.start, value.stop, value.step
    if kind is pd.MultiIndex:
        return "levels", [value.get_level_values(level) for level in range(value.nlevels)]
    if isinstance(value, pd.Index):
        return "index", value.name, getattr(value, "freqstr", None), _column(pd, value)
    return None


def _column(pd: Any, column: Any) -> tuple[Any, ...]:
    dtype, array = column.dtype, column.array
    if not isinstance(dtype, pd.api.extensions.ExtensionDtype):
        return "plain", column.to_numpy()
    if isinstance(dtype, pd.CategoricalDtype):
        return "categories", dtype.categories, dtype.ordered, array.codes
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return "arrow", repr(dtype), array.__arrow_array__()
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        return "masked", repr(dtype), array.isna(), array.to_numpy(dtype.numpy_dtype, na_value=0)
    return "other", array


def _pyarrow(pa: Any, value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, pa.Table | pa.RecordBatch):
        return type(value).__name__, value.schema, value.columns
    if not isinstance(value, pa.Array | pa.ChunkedArray):
        return None
    chunks = value.chunks if isinstance(value, pa.ChunkedArray) else [value]
    # Joining the chunks also drops whatever lies outside a slice. Arrow caps one at 2 GB.
    if chunks and value.nbytes < 1 << 30:
        chunks = [pa.concat_arrays(chunks)]
    table, sink = pa.table([pa.chunked_array(chunks, value.type)], names=[""]), _HashingSink()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return type(value).__name__, sink.hasher.hexdigest()


def _polars(pl: Any, value: Any) -> tuple[Any, ...] | None:
    if type(value) not in (pl.DataFrame, pl.Series):
        return None
    frame, sink = value.to_frame() if type(value) is pl.Series else value, _HashingSink()
    if pl.Object in frame.dtypes:
        return "objects", type(value).__name__, frame.to_dict(as_series=False)
    # The older layout stores strings in order. The newer one depends on how they were made.
    # Writing copies, so it goes a slice at a time.
    for part in frame.iter_slices(_POLARS_ROWS):
        part.rechunk().write_ipc_stream(sink, compat_level=pl.CompatLevel.oldest())
    return type(value).__name__, str(frame.schema), sink.hasher.hexdigest()


_DESCRIBERS = {"numpy": _numpy, "pandas": _pandas, "pyarrow": _pyarrow, "polars": _polars}
