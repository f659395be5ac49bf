"""Draws steps and their states as SVG, or writes them as DOT."""

import base64
import functools
import unicodedata

from rivers.spelling import clipped
from rivers_jupyter.render.diagram import Diagram, Frame, Marks, Node, mark_of
from rivers_jupyter.render.layout import Cluster, Point, Topology, lay_out
from rivers_jupyter.render.markup import escape, faint, stylesheet

MOST_IN_A_PICTURE = 1000
_EDGES_A_NODE = 3
_HEIGHT, _MARGIN, _LONGEST_NAME, _LONGEST_KIND = 42, 6, 34, 14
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


@functools.lru_cache(maxsize=8192)
def _columns(text: str) -> float:
    """An estimate, since fonts are the browser's."""
    return sum(
        1.8 if unicodedata.east_asian_width(c) in "WF" else 1.3 if c in "mwMW" else 1 for c in text
    )


def _width(node: Node) -> int:
    """The second line keeps room for a state."""
    title, kind = clipped(node.title, _LONGEST_NAME), clipped(node.kind, _LONGEST_KIND)
    first = 38 + 7.3 * _columns(title) + 18 * node.is_folded
    return round(max(136, first, 108 + 5.4 * _columns(kind)))


def is_drawable(diagram: Diagram, most: int = MOST_IN_A_PICTURE) -> bool:
    return len(diagram.nodes) <= most and len(diagram.edges) <= most * _EDGES_A_NODE


def too_large(diagram: Diagram, command: str) -> str:
    size = f"{len(diagram.nodes):,} boxes and {len(diagram.edges):,} arrows"
    return faint(f"Too large to draw ({size}). Select a part: `%rivers {command} +NAME`.")


def svg(diagram: Diagram, marks: Marks) -> str:
    nodes, edges, frames = diagram
    widths = tuple(map(_width, nodes))
    members: dict[str | None, list[int]] = {}
    for index, node in enumerate(nodes):
        members.setdefault(node.frame, []).append(index)
    number = {frame.id: index for index, frame in enumerate(frames)}
    clusters = (
        Cluster(number.get(frame.frame or ""), tuple(members.get(frame.id, ()))) for frame in frames
    )
    topology = Topology(widths, _HEIGHT, tuple(edges), tuple(clusters))
    layout = lay_out(topology)
    width, height = (round(length) + 2 * _MARGIN for length in layout.size)
    parts = [
        *(_frame(frame, *box) for frame, box in zip(frames, layout.frames, strict=True)),
        _edges(topology),
        *(
            _node(node, marks, x - box / 2, y - _HEIGHT / 2, box)
            for node, box, (x, y) in zip(nodes, widths, layout.centres, strict=True)
        ),
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="rv-graph" width="{width}" '
        f'height="{height}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" '
        f'style="min-width:{width * 0.62:.0f}px"><style>:root.rv-graph{{color-scheme:light dark}}'
        f"{stylesheet('states', 'graph')}</style>{''.join(parts)}</svg>"
    )


def _fold_control(name: str, x: float, y: float, sign: str) -> str:
    return (
        f'<g class="fold" data-do="fold" data-on="{escape(name)}" transform="translate({x:.0f} '
        f'{y:.0f})"><circle r="9"/><path d="M-3.5 0h7{"M0-3.5v7" * (sign == "+")}"/></g>'
    )


def _frame(frame: Frame, corner: Point, size: Point) -> str:
    (x, y), (width, height) = corner, size
    title = escape(clipped(frame.title, int((width - 40) / 6.5)))
    return (
        f'<g class="frame"><rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" '
        f'height="{height:.0f}" rx="10"/><text x="{x + 11:.0f}" y="{y + 16:.0f}">{title}</text>'
        f"{_fold_control(frame.id, x + width - 15, y + 12, '-')}</g>"
    )


@functools.lru_cache(maxsize=4)
def _edges(topology: Topology) -> str:
    return "".join(_edge(*ends, curve) for ends, curve in lay_out(topology).curves.items())


def _edge(tail: int, head: int, curve: list[Point]) -> str:
    start, *rest = (f"{x:.0f} {y:.0f}" for x, y in curve)
    tip = complex(*curve[-1])
    along = tip - complex(*curve[-2]) or 1
    left, right = (tip + along / abs(along) * complex(-5, side) for side in (3, -3))
    barbs = f"M{left.real:.0f} {left.imag:.0f}L{rest[-1]} {right.real:.0f} {right.imag:.0f}"
    return f'<path class="edge" data-ends="{tail} {head}" d="M{start}C{" ".join(rest)}{barbs}"/>'


def _node(node: Node, marks: Marks, x: float, y: float, width: int) -> str:
    state, words, _ = mark_of(node, marks)
    box = f'width="{width}" height="{_HEIGHT}" rx="7"'
    return (
        f'<g class="node rv-{state}" data-step="{escape(node.id)}" '
        f'transform="translate({x:.0f} {y:.0f})">'
        + f'<rect class="under" x="3" y="3" {box}/>'
        * node.is_folded
        + f'<rect {box}/><g transform="translate(15 14.5)"><path class="icon" d="{ICONS[state]}"/>'
        f'</g><text class="name" x="27" y="19">{escape(clipped(node.title, _LONGEST_NAME))}</text>'
        f'<text class="kind" x="10" y="34">{escape(clipped(node.kind, _LONGEST_KIND))}</text>'
        f'<text class="progress" x="{width - 9}" y="34">{escape(words)}</text>'
        f"{_fold_control(node.id, width - 14, 14, '+') if node.is_folded else ''}</g>"
    )


def picture(diagram: Diagram, marks: Marks) -> str:
    """As an image, which is all of SVG that an untrusted notebook keeps."""
    if not diagram.nodes:
        return ""
    if not is_drawable(diagram):
        return f'<div class="rv-picture">{too_large(diagram, "graph")}</div>'
    drawing = svg(diagram, marks)
    style = drawing.partition(' style="')[2].partition('"')[0]
    source = base64.b64encode(drawing.encode()).decode()
    return (
        f'<div class="rv-picture" tabindex="0"><img alt="The graph of {len(diagram.nodes)} steps" '
        f'style="{style}" src="data:image/svg+xml;base64,{source}"></div>'
    )


def dot(diagram: Diagram, marks: Marks) -> str:
    import graphviz

    graph = graphviz.Digraph(
        graph_attr={"rankdir": "LR"}, node_attr={"shape": "box", "style": "rounded"}
    )
    for number, node in enumerate(diagram.nodes):
        label = graphviz.escape(node.id) + "\\n" + mark_of(node, marks).state
        graph.node(f"step{number}", graphviz.nohtml(label.replace("&", "&amp;")))
    graph.edges((f"step{tail}", f"step{head}") for tail, head in diagram.edges)
    return str(graph.source)
