"""Metadata and source code as HTML. Nothing here loads from the network."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from rivers.spelling import clipped
from rivers_jupyter.render.markup import escape, faint, preformatted
from rivers_jupyter.render.words import duration, moment, size

_LONGEST, _LARGEST_IMAGE, _MOST_ROWS = 20_000, 1_400_000, 100


def code_html(source: str, language: str | None) -> str:
    import pygments
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language or "text")
    except ClassNotFound:
        return preformatted(source)
    printable = source.encode(errors="replace").decode()
    spans = pygments.highlight(printable, lexer, HtmlFormatter(nowrap=True, classprefix="rv-"))
    return f'<pre class="rv-text rv-code">{spans.rstrip()}</pre>'


@functools.cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default").disable("image")


def _link(address: str) -> str:
    if not address.lower().startswith(("http://", "https://")):
        return escape(address)
    return f'<a href="{escape(address)}" target="_blank" rel="noreferrer">{escape(address)}</a>'


def _pairs(rows: Mapping[str, str]) -> str:
    cells = "".join(
        f'<tr><td class="rv-faint">{escape(key)}</td><td><div>{html}</div></td></tr>'
        for key, html in list(rows.items())[:_MOST_ROWS]
    )
    more = faint(f"and {len(rows) - _MOST_ROWS:,} more") if len(rows) > _MOST_ROWS else ""
    return cells and f'<table class="rv-table">{cells}</table>{more}'


def _fact(fact: Mapping[str, Any]) -> str:
    value = fact["value"]
    text = clipped(str(value), _LONGEST)
    match fact["kind"]:
        case "Int":
            return f"{value:,}" if abs(value) >= 10_000 else text
        case "Bytes":
            return size(value)
        case "Duration":
            return duration(value)
        case "Percentage":
            return f"{value:.1%}"
        case "Timestamp" if 0 <= value < 1e11:
            return moment(value * 1e9)
        case "List":
            return ", ".join(map(_fact, value[:_MOST_ROWS])) + ", …" * (len(value) > _MOST_ROWS)
        case "DateRange":
            return escape(" to ".join(value))
        case "Schema":
            return _pairs({name: escape(kind) for name, kind in value.items()})
        case "Image" if value.startswith("data:image/"):
            is_small = len(value) <= _LARGEST_IMAGE
            return f'<img alt="" src="{escape(value)}">' if is_small else "An image of over 1 MB"
        case "Url" | "Image":
            return _link(text)
        case "Path" | "DataVersion":
            return f"<code>{escape(text)}</code>"
        case "Markdown":
            return str(_markdown().render(text.encode(errors="replace").decode()))
        case "Json" if text == value:
            return code_html(json.dumps(json.loads(value), indent=2, ensure_ascii=False), "json")
        case "Sql":
            return code_html(text, "sql")
        case "CodeBlock":
            return code_html(text, fact["language"])
    return preformatted(text) if "\n" in text else escape(text)


def metadata_html(metadata: Mapping[str, Mapping[str, Any]]) -> str:
    return _pairs({key: _fact(fact) for key, fact in metadata.items()})
