"""Small, JSON-safe pictures of values, made where the value is. They import no data library."""

import base64
import functools
import io
import itertools
import math
import re
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rivers.events import Preview, Table
from rivers.metadata import python_scalar
from rivers.spelling import clipped

_ROWS, _COLUMNS, _CELL, _TEXT, _PROSE = 6, 24, 60, 600, 3000
_LARGEST_HTML, _LARGEST_IMAGE, _WIDEST_FIGURE = 100_000, 1_000_000, 1400

_UNSEEN = re.compile(r"(?is)<(script|style)\b.*?</\1>|<(?!img|svg)[^>]*>")
_REPRS = {
    "image/png": "_repr_png_",
    "image/svg+xml": "_repr_svg_",
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
}


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 3, _TEXT, _TEXT
        self.maxlist = self.maxtuple = self.maxset = self.maxdict = 12

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        """reprlib sorts the keys, which hides their order and costs as much as the dict is long."""
        shown = itertools.islice(x.items(), self.maxdict if level > 0 else 0)
        entries = [": ".join(self.repr1(part, level - 1) for part in item) for item in shown]
        return "{" + ", ".join(entries + ["..."] * (len(entries) < len(x))) + "}"

    def repr_instance(self, x: Any, level: int) -> str:
        """A table in a list or a dict would leave no room for what is beside it."""
        if level < self.maxlevel and _is_table(x) and x.shape[0] > _ROWS:
            return _shape_text(x)
        return super().repr_instance(x, level)


_brief = _Brief()


def brief(value: object) -> str:
    head = value[:_TEXT] if type(value) is bytes else python_scalar(value)
    return clipped(_brief.repr(head), _TEXT)


def preview(value: Any) -> Preview:
    name = type(value).__name__
    try:
        if type(value) is str and "\n" in value[:_PROSE]:
            return Preview(type=name, text=clipped(value, _PROSE))
        if type(value).__module__ == "builtins":
            return Preview(type=name, text=brief(value))
        if _is_table(value):
            return Preview(type=name, text=_shape_text(value), table=_table(value))
        return _rich_preview(name, value)
    except Exception:  # A broken repr must not cost the step its result.
        return Preview(type=name, text=f"<{name}>")


def _rich_preview(name: str, value: Any) -> Preview:
    form_of = functools.partial(_form, value, _call(value, "_repr_mimebundle_") or {})
    if image := _image(value, form_of):
        return Preview(type=name, text=name, image=image)
    if isinstance(html := form_of("text/html"), str):
        if "<script" in html and not _UNSEEN.sub("", html).strip():
            return Preview(type=name, text=f"{name}, drawn by scripts. Load it to see it")
        if len(html) <= _LARGEST_HTML:
            return Preview(type=name, text=brief(value), html=html)
    elif isinstance(markdown := form_of("text/markdown"), str):
        return Preview(type=name, text=clipped(markdown, _LARGEST_HTML))
    return Preview(type=name, text=brief(value))


def _is(value: object, module: str, *names: str) -> bool:
    return module in sys.modules and isinstance(
        value, tuple(getattr(sys.modules[module], name, ()) for name in names)
    )


def _is_table(value: Any) -> bool:
    return (
        _is(value, "pandas", "DataFrame", "Series")
        or _is(value, "polars", "DataFrame", "Series")
        or _is(value, "pyarrow", "Table", "RecordBatch")
        or (_is(value, "numpy", "ndarray") and value.ndim in (1, 2) and value.size > 0)
    )


def _shape_text(table: Any) -> str:
    return f"{type(table).__name__} of {' × '.join(f'{length:,}' for length in table.shape)}"


def _table(value: Any) -> Table:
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
    else:
        head = value[:_ROWS, None] if value.ndim == 1 else value[:_ROWS, :_COLUMNS]
        columns = [(index, value.dtype, cells) for index, cells in enumerate(head.T.tolist())]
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


def _image(value: Any, form_of: Callable[[str], Any]) -> str | None:
    content: Any
    if figure := figure_of(value):
        file = io.BytesIO()
        dpi = min(110, _WIDEST_FIGURE / max(figure.get_size_inches()))
        figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
        kind, content = "png", file.getvalue()
    elif content := form_of("image/png"):
        kind = "png"
        content = base64.b64decode(content) if isinstance(content, str) else content
    elif content := form_of("image/svg+xml"):
        kind, content = "svg+xml", content.encode()
    else:
        return None
    if len(content) > _LARGEST_IMAGE:
        return None
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def figure_of(value: Any) -> Any:
    """The matplotlib figure that it is, or that it draws on as axes and seaborn's grids do."""
    if _is(value, "matplotlib.axes", "Axes") or _is(value, "seaborn.axisgrid", "_BaseGrid"):
        value = value.figure
    return value if _is(value, "matplotlib.figure", "Figure") else None


def _form(value: Any, bundle: Mapping[str, Any], kind: str) -> Any:
    return bundle.get(kind) or _call(value, _REPRS[kind])


def _call(value: Any, method: str) -> Any:
    if isinstance(value, type) or not hasattr(type(value), method) or not hasattr(value, method):
        return None
    is_bundle = method == "_repr_mimebundle_"
    form = getattr(value, method)(**({"include": None, "exclude": None} if is_bundle else {}))
    return form[0] if isinstance(form, tuple) else form
