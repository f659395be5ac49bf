"""From what users name to the outputs that they mean."""

import fnmatch
from collections.abc import Iterable, Sequence

from rivers.definitions.record import OutputDef, name_of
from rivers.exceptions import AssetNotFoundError, RiversError
from rivers.planning.graph import Graph
from rivers.spelling import suggest


def outputs_named(
    graph: Graph, item: object, refusal: type[RiversError] = AssetNotFoundError
) -> list[str]:
    """For an asset, a task or a class, or the name of one. A multi asset gives all its outputs."""
    name = name_of(item)
    if name is None:
        raise refusal(f"{item!r} names no asset. Give a name, an asset or its class.")
    if name in graph.producer and (isinstance(item, str) or name not in graph.steps):
        return [name]
    step = graph.steps.get(name) or next(
        (
            step
            for step in graph.steps.values()
            if not step.parent and getattr(step.definition.source_class, "__name__", None) == name
        ),
        None,
    )
    if step is None:
        whole, _, key = name.partition("@")
        remedy = (
            f"Name {whole}, and give the key apart: --partition {key}, or partition_key=."
            if whole in graph.producer and graph.producer[whole].is_partitioned
            else suggest(name, (*graph.producer, *graph.steps))
        )
        raise refusal(f"There is no asset named {name!r}. {remedy}")
    return [output.name for output in step.outputs]


def _select(graph: Graph, terms: Iterable[str]) -> list[str]:
    """For terms such as `name`, `+name`, `name+`, a glob, `group:G`, `tag:T` and `kind:K`."""
    chosen: set[str] = set()
    for term in terms:
        if term in graph.producer:
            chosen.add(term)
            continue
        matches = _matches(graph, term.removeprefix("+").removesuffix("+"))
        chosen.update(matches)
        if term.startswith("+"):
            chosen |= graph.upstream(matches)
        if term.endswith("+"):
            chosen |= graph.downstream(matches)
    return [name for name in graph.producer if name in chosen]


def labels_of(output: OutputDef) -> dict[str, tuple[str, ...]]:
    groups = (output.group,) if output.group else ()
    return {"group": groups, "tag": output.tags, "kind": output.kinds}


def _matches(graph: Graph, term: str) -> list[str]:
    facet, colon, wanted = term.partition(":")
    if colon and facet in ("group", "tag", "kind"):
        labels: dict[str, list[str]] = {}
        for name in graph.public:
            for label in labels_of(graph.outputs[name])[facet]:
                labels.setdefault(label, []).append(name)
        if wanted not in labels:
            raise AssetNotFoundError(
                f"No asset has the {facet} {wanted!r}. {suggest(wanted, labels)}"
            )
        return labels[wanted]
    if term not in graph.producer and set(term) & set("*?["):
        if matches := [name for name in graph.public if fnmatch.fnmatchcase(name, term)]:
            return matches
        raise AssetNotFoundError(f"No asset matches {term!r}. {suggest(term, graph.public)}")
    return outputs_named(graph, term)


def selected(graph: Graph, selection: Sequence[object]) -> list[str]:
    """Terms such as `+name` and `group:G`, or classes. Nothing selects all."""
    terms = [item for item in selection if isinstance(item, str)]
    objects = (item for item in selection if not isinstance(item, str))
    terms += [name for item in objects for name in outputs_named(graph, item)]
    return _select(graph, terms) if selection else graph.public
