"""Gathers what the inspector shows, from history alone. No value is ever loaded."""

import json
from collections.abc import Iterator, Mapping

from rivers import ActionPartitioning, CodeRepository, Outcome, Status
from rivers.history.timings import attempts_at
from rivers.partitions.keys import name_at
from rivers.planning.action_plan import actions_of
from rivers.planning.graph import Graph
from rivers.planning.step import Step
from rivers_jupyter.notebook.cells import Cells
from rivers_jupyter.notebook.recollection import last_showing, telling_key
from rivers_jupyter.notebook.sources import sources_of
from rivers_jupyter.render.diagram import Node, group_id
from rivers_jupyter.render.grid import Choice
from rivers_jupyter.render.inspector import Control, Dossier
from rivers_jupyter.render.words import some
from rivers_jupyter.views.run import RunView

_MOST_ATTEMPTS = 12
_RUN = Control("Run", "run", "Bring it up to date, with whatever upstream needs it")
_FORCE = Control("Force", "force", "Run it even if it is up to date")
_DEBUG = Control("Debug", "debug", "Call it in the kernel on its stored inputs. Nothing is stored")


def _is_group(node: Node) -> bool:
    return node.is_folded and node.id.startswith(group_id(""))


def present_dossier(
    node: Node,
    repo: CodeRepository,
    statuses: Mapping[str, Status],
    cells: Cells,
    chosen: Choice | None,
) -> Dossier:
    if _is_group(node):
        return Dossier(node.id, node.title, node.outputs, controls=[_RUN, _FORCE])
    graph = repo.graph
    step = graph.steps[node.id] if node.is_folded else graph.producer[node.id]
    outputs = [output.name for output in step.outputs if output.name in node.outputs]
    chosen = chosen if chosen and chosen.asset in outputs else None
    key = chosen.keys[-1] if chosen else telling_key(statuses[outputs[0]])
    return Dossier(
        node.id,
        node.id,
        reasons=[*dict.fromkeys(reason for name in outputs for reason in statuses[name].reasons)],
        step=last_showing(repo, {name: statuses[name] for name in outputs}, key),
        sources=sources_of(step.definition, cells),
        attempts=attempts_at(repo.storage.store, name_at(step.key, key), _MOST_ATTEMPTS),
        controls=[
            *_controls(step, statuses, has_range=bool(chosen)),
            *_actions(graph, outputs, chosen),
        ],
    )


def _controls(step: Step, statuses: Mapping[str, Status], *, has_range: bool) -> Iterator[Control]:
    if step.problem:
        return
    if not has_range:  # A range has its own buttons, under the grid.
        yield from (_RUN, _FORCE)
    has_code = step.verb is not None and step.role not in ("graph", "split")
    has_failed = any(statuses[output.name].state == "failed" for output in step.outputs)
    inputs = (name for name in step.after if name in statuses)
    if has_failed or (has_code and all(statuses[name].state != "missing" for name in inputs)):
        yield _DEBUG


def _actions(graph: Graph, outputs: list[str], chosen: Choice | None) -> Iterator[Control]:
    """On the range that is chosen in the grid, if there is one and the verb takes keys."""
    verbs = {verb: action for name in outputs for verb, action in actions_of(graph, name).items()}
    for verb, action in verbs.items() if not graph.producer[outputs[0]].problem else ():
        keys = chosen if action.partitioning is not ActionPartitioning.Keyless else None
        names = [n for n in ([keys.asset] if keys else outputs) if verb in actions_of(graph, n)]
        needs_key = action.partitioning is ActionPartitioning.Required and not keys
        if names and not (needs_key and graph.producer[outputs[0]].is_partitioned):
            subject = f"{keys.asset} for {keys.words}" if keys else f"all of {some(names)}"
            question = f"{verb} will remove {subject}." * (action.outcome is Outcome.Unmaterialize)
            target = json.dumps([verb, names, keys and keys.ends])
            yield Control(verb, "act", action.description or f"{verb} {subject}", question, target)


def past_dossier(node: Node, run: RunView) -> Dossier:
    if _is_group(node):
        return Dossier(node.id, node.title, node.outputs)
    step = run.steps.get(node.id) or next(
        step for step in run.steps.values() if node.id in step.info["outputs"]
    )
    run.recall(step)
    return Dossier(node.id, node.id, step=step)
