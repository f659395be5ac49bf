"""Previews and captured output as HTML."""

from rivers.events import AssetEvent, Displayed, Preview, Table
from rivers_jupyter.render.facts import metadata_html
from rivers_jupyter.render.markup import escape, faint, preformatted
from rivers_jupyter.render.words import count_of
from rivers_jupyter.views.output import Output, TextBlock

GIST_LENGTH = 90
_LINES_IN_SIGHT = 10


def is_rich(preview: Preview) -> bool:
    return "table" in preview or "image" in preview or "html" in preview


def preview_html(preview: Preview) -> str:
    if "table" in preview:
        return _table(preview["table"])
    if "image" in preview:
        return f'<img alt="{escape(preview["text"])}" src="{escape(preview["image"])}">'
    if "html" in preview:
        # A value's own HTML gets no scripts, no network, and no way to restyle the notebook.
        policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        head = f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        document = f"{head}<body style='font:13px system-ui,sans-serif'>{preview['html']}"
        attributes = f'title="{escape(preview["type"])}" srcdoc="{escape(document)}"'
        return f'<iframe sandbox="" {attributes}></iframe>'
    return preformatted(preview["text"])


def _table(table: Table) -> str:
    named = zip(table["columns"], table["types"], strict=True)
    header = "".join(
        f"<th>{escape(name)} <small>{escape(kind)}</small></th>" for name, kind in named
    )
    rows = "".join(
        f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in table["rows"]
    )
    left = table["shape"][0] - len(table["rows"])
    hidden = table["shape"][1] - len(table["columns"]) if len(table["shape"]) > 1 else 0
    rest = [count_of(n, f"more {noun}") for n, noun in ((left, "row"), (hidden, "column")) if n > 0]
    more = faint(f"and {' and '.join(rest)}") if rest else ""
    content = f"<thead><tr>{header}</tr></thead><tbody>{rows}</tbody>"
    return f'<table class="rv-table">{content}</table>{more}'


def result_html(result: AssetEvent) -> str:
    """Whatever there is to say beyond the one-line gist."""
    preview, parts = result.preview, []
    if preview and (
        is_rich(preview) or len(preview["text"]) > GIST_LENGTH or "\n" in preview["text"]
    ):
        parts.append(preview_html(preview))
    return "".join(parts) + metadata_html(result.metadata)


def output_html(output: Output, step: str, *, is_earlier: bool = False) -> str:
    parts = [faint(f"Earlier output is in `%rivers logs {step}`.")] * bool(output.dropped)
    for block in output.blocks:
        content = (
            preview_html(block.preview) if isinstance(block, Displayed) else _text(block, step)
        )
        tags = ["earlier"] * is_earlier + ([f"hook {block.hook}"] if block.hook else [])
        labels = "".join(f'<span class="rv-tag">{escape(tag)}</span> ' for tag in tags)
        parts.append(
            f'<div class="rv-said{" rv-earlier" * is_earlier}">{labels}<div>{content}</div></div>'
        )
    return "".join(parts)


def _text(block: TextBlock, step: str) -> str:
    lines, style = block.tail, f"rv-{block.stream}"
    before = lines[:-_LINES_IN_SIGHT]
    last = preformatted("\n".join(lines[-_LINES_IN_SIGHT:]), style)
    if not before:
        return last
    rest = faint(f"The full log is in `%rivers logs {step}`.") if block.dropped else ""
    earlier = preformatted("\n".join(before), style)
    label = f"… {len(before) + block.dropped:,} earlier lines"
    return f'<details><summary class="rv-faint">{label}</summary>{rest}{earlier}</details>{last}'
