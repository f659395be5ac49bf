"""What Tab offers in a `%rivers` line."""

import re
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from rivers.definitions.executors import EXECUTORS
from rivers.history.agenda import CONDITIONS
from rivers.planning.action_plan import actions_of
from rivers.planning.selection import labels_of
from rivers_jupyter.commands.table import COMMANDS
from rivers_jupyter.notebook.automating import VERBS
from rivers_jupyter.notebook.pipeline import Pipeline

_LINE = re.compile(r"\s*(?:[\w\s,]+=\s*)?%(%?)rivers\s(.*)")


def _options(pipeline: Pipeline, done: list[str]) -> list[str] | None:
    """After these words. None leaves it to IPython, for a variable or a path."""
    repo, (command, *given) = pipeline.latest, done or ["help"]
    graph = repo.graph
    if command == "help" or command not in COMMANDS:
        return list(COMMANDS)
    if command in ("register", "export") or done[-1] == "--save":
        return None
    if done[-1] in ("--job", "--executor"):
        return [*repo.jobs] if done[-1] == "--job" else [*EXECUTORS, "dask"]
    if command == "config":
        return [f"{key}=" for key in pipeline.settings.described()]
    arguments = COMMANDS[command].arguments
    flags = [argument.name for argument in arguments if argument.name != "words"]
    if command == "daemon":
        names = [CONDITIONS, *(trigger.name for trigger in (*repo.schedules, *repo.sensors))]
        return [*names, *flags] if given else [*VERBS]
    if command == "action" and not given:
        return [verb for name in graph.public for verb in actions_of(graph, name)]
    labels = (
        f"{facet}:{label}"
        for output in map(graph.outputs.__getitem__, graph.public)
        for facet, held in labels_of(output).items()
        for label in held
    )
    takes_selection = any("SEL" in each.settings.get("metavar", "") for each in arguments)
    return [*graph.public, *(labels if takes_selection else ()), *flags]


def matcher_for(pipeline: Pipeline) -> Any:
    def rivers_matcher(context: CompletionContext) -> Any:
        line = _LINE.fullmatch(context.text_until_cursor)
        if line is None:
            return {"completions": []}
        *done, typed = re.split(r"\s+", "run " * bool(line[1]) + line[2].lstrip())
        options, typed = _options(pipeline, done), typed.removeprefix("+")
        found = [option for option in dict.fromkeys(options or ()) if option.startswith(typed)]
        return {
            "completions": [SimpleCompletion(option, type="param") for option in found],
            "matched_fragment": typed,
            "suppress": options is not None,
            "ordered": True,
        }

    # Before IPython's own matchers, so that it can silence them.
    return context_matcher(priority=100)(rivers_matcher)
