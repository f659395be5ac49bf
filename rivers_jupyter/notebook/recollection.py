"""View state that is put together from history, for the commands and the workbench alike."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain

from rivers.history.memory import StoredMemory
from rivers.history.records import RunRecord
from rivers.history.storage import Storage
from rivers.history.timings import last_durations
from rivers.partitions.keys import WHOLE, name_at
from rivers.planning.graph import Graph
from rivers.planning.plan import outline
from rivers.planning.step import Step
from rivers.reasons import Status
from rivers.repository.repository import CodeRepository
from rivers_jupyter.render.diagram import Mark
from rivers_jupyter.render.words import age, duration
from rivers_jupyter.views.run import RunView, StepView

_FAILED_ITEMS_SHOWN = 8


def steps_for(graph: Graph, names: Iterable[str]) -> dict[str, Step]:
    owners = {graph.producer[name].owner for name in names}
    return {key: step for key, step in graph.steps.items() if step.owner in owners}


def marks_for(repo: CodeRepository, statuses: Mapping[str, Status]) -> dict[str, Mark]:
    durations, marks = last_durations(repo.storage.store), {}
    for name, status in statuses.items():
        seconds = durations.get(repo.graph.producer[name].key) if status.is_current else None
        words = age(status.as_of) if status.as_of else duration(seconds) if seconds else ""
        if status.partitions:
            count = sum(state == status.state for state in status.partitions.values())
            words = f"{count:,} {status.state}"
        marks[name] = (
            Mark("failed", "broken")
            if status.is_broken
            else Mark(status.state, words or status.state, seconds)
        )
    return marks


def telling_key(status: Status) -> str:
    """Of a partitioned asset, the first key that failed, or else the last that has run."""
    states = status.partitions or {}
    failed = (key for key in states if states[key] == "failed")
    made = (key for key in reversed(list(states)) if states[key] != "missing")
    return next(chain(failed, made, reversed(list(states))), WHOLE)


def last_showing(
    repo: CodeRepository, statuses: Mapping[str, Status], key: str | None = None
) -> StepView | None:
    """What a step gave for these outputs, and what it said, or else how it last failed."""
    (name, status), storage = next(iter(statuses.items())), repo.storage
    step, key = repo.graph.producer[name], key or telling_key(status)
    instance, state = name_at(step.key, key), (status.partitions or {}).get(key, status.state)
    run_id = status.run_id or storage.store.last_run_of(
        instance, name_at(name, key) if state != "failed" else None
    )
    if run_id is None:
        return None
    view = StepView(instance, outline(repo.graph, {step.key: step})[0])
    for event in storage.replay(run_id, instance):
        view.apply(event)
    if view.instances:
        failures = StoredMemory(storage.store).failures
        failed = [part for part in view.instances if part.key in failures]
        for part in failed[:_FAILED_ITEMS_SHOWN]:
            for event in storage.replay(storage.store.last_run_of(part.key) or run_id, part.key):
                part.apply(event)
        view.tally = Counter(failed=len(failed), done=len(view.instances) - len(failed))
    view.results = {name: result for name, result in view.results.items() if name in statuses}
    view.own_state = "done" if view.results and view.own_state == "queued" else view.own_state
    return view


def past_run(storage: Storage, record: RunRecord) -> RunView:
    kind, _, backfill = record.launched_by.partition(":")
    record = (kind == "backfill" and storage.get_run(backfill)) or record
    view = RunView(storage.replay, storage.replay(record.run_id))
    if view.status != record.status:
        view.cut_short(record.status)
    return view
