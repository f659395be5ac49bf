"""Which boxes and arrows stand for some steps, when groups and compound assets are folded."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from rivers.events import StepInfo
from rivers_jupyter.render.words import count_of, duration, kind_of

_MOST_UNFOLDED = 60
MOST_URGENT_FIRST = (
    *("running", "retrying", "failed", "waiting", "queued", "stale", "missing"),
    *("skipped", "canceled", "snapshot", "done", "fresh", "cached", "defined"),
)


class Mark(NamedTuple):
    state: str
    words: str
    seconds: float | None = None


Marks = Mapping[str, Mark]
"""By output."""


class Node(NamedTuple):
    id: str
    title: str
    kind: str
    frame: str | None
    outputs: list[str]
    is_folded: bool = False


class Frame(NamedTuple):
    """Drawn around something that is unfolded. Its id is that of the node it folds into."""

    id: str
    title: str
    frame: str | None


class Diagram(NamedTuple):
    nodes: list[Node]
    edges: list[tuple[int, int]]
    frames: list[Frame]


def group_id(group: str) -> str:
    return f"group:{group}"


def usual_folds(steps: Sequence[StepInfo]) -> set[str]:
    """A small graph is shown whole, and a large one by its groups."""
    folds = {step["key"] for step in steps if step["kind"] == "multi"}
    if len(steps) > _MOST_UNFOLDED:
        folds |= {step["key"] for step in steps if step["kind"] == "graph"}
        sizes = Counter(step["group"] for step in steps if not step["parent"])
        if len(sizes) > 1:
            folds |= {group_id(group) for group, size in sizes.items() if group and size > 1}
    return folds


def frames_around(step: StepInfo, by_key: Mapping[str, StepInfo]) -> list[Frame]:
    """The outermost first."""
    owner, frames = by_key.get(step["parent"] or "", step), []
    if owner["group"]:
        frames.append(Frame(group_id(owner["group"]), owner["group"], None))
    if owner["kind"] in ("multi", "graph"):
        frames.append(Frame(owner["key"], owner["key"], frames[0].id if frames else None))
    return frames


def diagram_of(steps: Sequence[StepInfo], folds: Collection[str] | None = None) -> Diagram:
    folds = usual_folds(steps) if folds is None else folds
    by_key = {step["key"]: step for step in steps}
    sizes = Counter(step["group"] for step in steps if not step["parent"])
    nodes: dict[str, Node] = {}
    frames: dict[str, Frame] = {}
    home: dict[str, str] = {}
    for step in steps:
        around = frames_around(step, by_key)
        fold = next((frame for frame in around if frame.id in folds), None)
        frames |= {frame.id: frame for frame in around[: around.index(fold) if fold else None]}
        for output in step["outputs"]:
            if fold is None:
                title, frame = output.removeprefix(f"{step['parent']}/"), around[-1:]
                kind = "output" if step["kind"] == "multi" else kind_of(step)
                nodes[output] = Node(output, title, kind, frame[0].id if frame else None, [])
            elif fold.id not in nodes:
                whole = by_key.get(fold.id)
                kind = kind_of(whole) if whole else count_of(sizes[fold.title], "asset")
                nodes[fold.id] = Node(fold.id, fold.title, kind, fold.frame, [], is_folded=True)
            home[output] = fold.id if fold else output
            nodes[home[output]].outputs.append(output)

    number = {name: index for index, name in enumerate(nodes)}
    edges: dict[tuple[int, int], None] = {}
    for step in steps:
        for before in step["after"]:
            made = by_key[before]["outputs"]
            for source in [name for name in made if name in step.get("reads", ())] or made:
                for output in step["outputs"]:
                    edges[number[home[source]], number[home[output]]] = None
    return Diagram([*nodes.values()], [(a, b) for a, b in edges if a != b], [*frames.values()])


def mark_of(node: Node, marks: Marks) -> Mark:
    """A folded node shows the most urgent of what is in it."""
    parts = [marks[output] for output in node.outputs]
    if not node.is_folded:
        return parts[0]
    worst = min(parts, key=lambda mark: MOST_URGENT_FIRST.index(mark.state))
    if len(set(parts)) == 1 and not node.id.startswith(group_id("")):
        return worst
    count = sum(mark.state == worst.state for mark in parts)
    if worst.state not in ("done", "fresh", "cached", "defined"):
        return Mark(worst.state, f"{count:,} {worst.state}" if count < len(parts) else worst.state)
    # The outputs of a multi asset share one mark, and its time counts once.
    seconds = sum(mark.seconds or 0 for mark in set(parts))
    return Mark(worst.state, duration(seconds) if seconds else worst.words, seconds)


def node_states(diagram: Diagram, marks: Marks) -> dict[str, tuple[str, str]]:
    return {node.id: mark_of(node, marks)[:2] for node in diagram.nodes}
