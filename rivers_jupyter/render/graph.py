"""Draws steps and their states as SVG, or writes them as DOT."""

import base64
import unicodedata
from collections.abc import Mapping, Sequence

from rivers.events import StepInfo
from rivers_jupyter.render.layout import Topology, lay_out
from rivers_jupyter.render.markup import escape, faint, stylesheet
from rivers_jupyter.render.words import kind_of

States = Mapping[str, tuple[str, str]]
"""By step: its state, and a few words for it."""

MOST_NODES, MOST_EDGES = 1000, 3000
_HEIGHT, _MARGIN, _LONGEST_NAME, _LONGEST_KIND = 42, 4, 34, 14
_RING = "M5 0A5 5 0 1 1-5 0A5 5 0 1 1 5 0"
ICONS = {
    **dict.fromkeys(("done", "fresh", "cached"), "M-4.5 0.5l3 3l6-7"),
    **dict.fromkeys(("queued", "missing", "defined"), _RING),
    **dict.fromkeys(("skipped", "canceled"), f"{_RING}M-3.5 3.5l7-7"),
    **dict.fromkeys(("waiting", "snapshot"), f"{_RING}M0-2.5V0l2 1.5"),
    "running": "M5 0A5 5 0 1 1 0-5",
    "retrying": "M4.5 2A5 5 0 1 1 4-3M4.5-6v3.5h-3.5",
    "stale": "M0-5l5.5 9.5h-11z",
    "failed": "M-4-4l8 8M4-4l-8 8",
}


def _clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _title(step: StepInfo) -> str:
    return _clipped(step["key"].removeprefix(f"{step['parent']}/"), _LONGEST_NAME)


def _width(step: StepInfo) -> int:
    """An estimate, since fonts are the browser's. The second line keeps room for a state."""

    def columns(text: str) -> float:
        return sum(
            1.8 if unicodedata.east_asian_width(c) in "WF" else 1.3 if c in "mwMW" else 1
            for c in text
        )

    kind = _clipped(kind_of(step), _LONGEST_KIND)
    return round(max(136, 38 + 7.3 * columns(_title(step)), 108 + 5.4 * columns(kind)))


def is_drawable(steps: Sequence[StepInfo]) -> bool:
    return len(steps) <= MOST_NODES and sum(len(step["after"]) for step in steps) <= MOST_EDGES


def svg(steps: Sequence[StepInfo], states: States) -> str:
    index = {step["key"]: number for number, step in enumerate(steps)}
    clusters: dict[str, list[int]] = {}
    for step in steps:
        if step["parent"] or step["kind"] == "graph":
            clusters.setdefault(step["parent"] or step["key"], []).append(index[step["key"]])
    edges = tuple((index[key], index[step["key"]]) for step in steps for key in step["after"])
    widths = tuple(map(_width, steps))
    layout = lay_out(Topology(widths, _HEIGHT, edges, tuple(map(tuple, clusters.values()))))
    width, height = (round(length) + 2 * _MARGIN for length in layout.size)
    curves = "".join(
        "M{:.0f} {:.0f}C".format(*curve[0]) + " ".join(f"{x:.0f} {y:.0f}" for x, y in curve[1:])
        for curve in layout.curves
    )
    tips = "".join(_tip(*curve[-2], *curve[-1]) for curve in layout.curves)
    frames = (
        f'<rect class="frame" x="{x:.0f}" y="{y:.0f}" width="{w:.0f}" height="{h:.0f}" rx="10"/>'
        for (x, y), (w, h) in layout.frames
    )
    nodes = (
        _node(step, *states[step["key"]], x - box / 2, y - _HEIGHT / 2, box)
        for step, box, (x, y) in zip(steps, widths, layout.centres, strict=True)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="rv-graph" width="{width}" '
        f'height="{height}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" '
        f'style="min-width:{width * 0.62:.0f}px"><style>:root.rv-graph{{color-scheme:light dark}}'
        f"{stylesheet('states', 'graph')}</style>{''.join(frames)}"
        f'<path class="edge" d="{curves}"/><path class="tip" d="{tips}"/>{"".join(nodes)}</svg>'
    )


def _tip(from_x: float, from_y: float, x: float, y: float) -> str:
    along = complex(x - from_x, y - from_y) or 1
    left, right = (along / abs(along) * complex(-6, side) for side in (3, -3))
    corners = (f"{x + corner.real:.1f} {y + corner.imag:.1f}" for corner in (0j, left, right))
    return f"M{'L'.join(corners)}z"


def _node(step: StepInfo, state: str, words: str, x: float, y: float, width: int) -> str:
    return (
        f'<g class="node rv-{state}" data-step="{escape(step["key"])}" '
        f'transform="translate({x:.0f} {y:.0f})"><rect width="{width}" height="{_HEIGHT}" rx="7"/>'
        f'<g transform="translate(15 14.5)"><path class="icon" d="{ICONS[state]}"/></g>'
        f'<text class="name" x="27" y="19">{escape(_title(step))}</text>'
        f'<text class="kind" x="10" y="34">{escape(_clipped(kind_of(step), _LONGEST_KIND))}</text>'
        f'<text class="progress" x="{width - 9}" y="34">{escape(words)}</text></g>'
    )


def picture(steps: Sequence[StepInfo], states: States) -> str:
    """As an image, which is all of SVG that an untrusted notebook keeps."""
    if not steps:
        return ""
    if not is_drawable(steps):
        hint = f"Too large to draw ({len(steps):,} steps). Select a part: `%rivers graph +NAME`."
        return f'<div class="rv-picture">{faint(hint)}</div>'
    drawing = svg(steps, states)
    style = drawing.partition(' style="')[2].partition('"')[0]
    source = base64.b64encode(drawing.encode()).decode()
    return (
        f'<div class="rv-picture" tabindex="0"><img alt="The graph of {len(steps)} steps" '
        f'style="{style}" src="data:image/svg+xml;base64,{source}"></div>'
    )


def dot(steps: Sequence[StepInfo], states: States) -> str:
    import graphviz

    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR"}, node_attr={"shape": "box", "style": "rounded"}
    )
    ids = {step["key"]: f"step{number}" for number, step in enumerate(steps)}
    for step in steps:
        label = graphviz.escape(step["key"]) + "\\n" + states[step["key"]][0]
        graph.node(ids[step["key"]], graphviz.nohtml(label.replace("&", "&amp;")))
        graph.edges((ids[key], ids[step["key"]]) for key in step["after"])
    return str(graph.source)
