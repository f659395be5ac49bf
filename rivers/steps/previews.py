"""Small, JSON-safe pictures of values, made where the value is. They import no data library."""

import base64
import io
import math
import reprlib
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rivers.events import Preview, Table
from rivers.metadata import python_scalar
from rivers.spelling import clipped

_ROWS, _COLUMNS, _CELL, _TEXT = 6, 24, 60, 600
_LARGEST_HTML, _LARGEST_IMAGE, _WIDEST_FIGURE = 100_000, 1_000_000, 1400

_brief = reprlib.Repr()
_brief.maxlevel = 3
_brief.maxstring = _brief.maxother = _TEXT
_brief.maxlist = _brief.maxtuple = _brief.maxset = _brief.maxdict = 12
# reprlib sorts a dict's keys, which hides its order and costs as much as the dict is long.
_brief.repr_dict = lambda mapping, level: _dict_text(mapping, level)  # type: ignore[assignment,method-assign]


def brief(value: object) -> str:
    head = value[:_TEXT] if type(value) is bytes else python_scalar(value)
    return clipped(_brief.repr(head), _TEXT)


def preview(value: Any) -> Preview:
    name = type(value).__name__
    try:
        if type(value).__module__ == "builtins":
            return Preview(type=name, text=brief(value))
        if table := _table(value):
            shape = " × ".join(f"{length:,}" for length in table["shape"])
            return Preview(type=name, text=f"{name} of {shape}", table=table)
        if image := _image(value):
            return Preview(type=name, text=name, image=image)
        if isinstance(markdown := _rich(value, "_repr_markdown_"), str) and not hasattr(
            value, "_repr_html_"
        ):
            return Preview(type=name, text=clipped(markdown, _LARGEST_HTML))
        html = _rich(value, "_repr_html_")
        if isinstance(html, str) and len(html) <= _LARGEST_HTML:
            return Preview(type=name, text=brief(value), html=html)
        return Preview(type=name, text=brief(value))
    except Exception:  # A broken repr must not cost the step its result.
        return Preview(type=name, text=f"<{name}>")


def _dict_text(mapping: dict[Any, Any], level: int) -> str:
    shown = zip(range(_brief.maxdict if level > 0 else 0), mapping.items(), strict=False)
    entries = [": ".join(_brief.repr1(part, level - 1) for part in item) for _, item in shown]
    return "{" + ", ".join(entries + ["..."] * (len(entries) < len(mapping))) + "}"


def _is(value: object, module: str, *names: str) -> bool:
    return module in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[module], name) for name in names)
    )


def _table(value: Any) -> Table | None:
    if _is(value, "pandas", "DataFrame", "Series"):
        head = value.head(_ROWS)
        head = head.to_frame(value.name or "") if value.ndim == 1 else head.iloc[:, :_COLUMNS]
        columns = [(name, column.dtype, column.tolist()) for name, column in head.items()]
        if head.index.name or head.index.dtype.kind != "i":
            label = ", ".join(str(name) for name in head.index.names if name is not None)
            columns.insert(0, (label, "index", head.index.tolist()))
    elif _is(value, "polars", "DataFrame", "Series"):
        head = value.head(_ROWS)
        series = [head] if len(value.shape) == 1 else head.get_columns()[:_COLUMNS]
        columns = [(column.name, column.dtype, column.to_list()) for column in series]
    elif _is(value, "pyarrow", "Table", "RecordBatch"):
        head = value.slice(0, _ROWS)
        named = zip(head.column_names[:_COLUMNS], head.columns, strict=False)
        columns = [(name, column.type, column.to_pylist()) for name, column in named]
    elif _is(value, "numpy", "ndarray") and value.ndim in (1, 2) and value.size:
        head = value[:_ROWS, None] if value.ndim == 1 else value[:_ROWS, :_COLUMNS]
        columns = [(index, value.dtype, cells) for index, cells in enumerate(head.T.tolist())]
    else:
        return None
    return _as_table(columns, value.shape)


def _as_table(columns: Sequence[tuple[Any, Any, list[Any]]], shape: Iterable[int]) -> Table:
    return Table(
        columns=[_cell(name) for name, _, _ in columns],
        types=[_cell(kind) for _, kind, _ in columns],
        rows=[[*map(_cell, row)] for row in zip(*(cells for _, _, cells in columns), strict=True)],
        shape=[*map(int, shape)],
    )


def _cell(value: object) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:.5g}"
    return clipped(brief(value) if isinstance(value, list | dict | bytes) else str(value), _CELL)


def _image(value: Any) -> str | None:
    if _is(value, "matplotlib.axes", "Axes"):
        value = value.figure
    content: Any
    if _is(value, "matplotlib.figure", "Figure"):
        file = io.BytesIO()
        dpi = min(110, _WIDEST_FIGURE / max(value.get_size_inches()))
        value.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
        kind, content = "png", file.getvalue()
    elif content := _rich(value, "_repr_png_"):
        kind = "png"
        content = base64.b64decode(content) if isinstance(content, str) else content
    elif content := _rich(value, "_repr_svg_"):
        kind, content = "svg+xml", content.encode()
    else:
        return None
    if len(content) > _LARGEST_IMAGE:
        return None
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _rich(value: Any, method: str) -> Any:
    if isinstance(value, type) or not hasattr(type(value), method) or not hasattr(value, method):
        return None
    form = getattr(value, method)()
    return form[0] if isinstance(form, tuple) else form
