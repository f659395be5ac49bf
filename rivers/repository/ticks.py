"""Checks schedules and sensors against a repository, and works out what one tick asks for."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from rivers.definitions.actions import ActionPartitioning
from rivers.definitions.jobs import Job
from rivers.definitions.requests import BackfillRequest, RunRequest, SensorResult, SkipReason
from rivers.definitions.triggers import Schedule, ScheduleEvaluationContext, Sensor, Trigger
from rivers.exceptions import NodeNotFoundError
from rivers.history.agenda import CONDITIONS
from rivers.partitions.definitions import Multi, PartitionsDefinition, TimeWindow
from rivers.partitions.keys import joined
from rivers.planning.action_plan import actions_of
from rivers.planning.expansion import Keyring
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named
from rivers.repository.arguments import as_list, checked_tags, priority_of
from rivers.repository.jobs import job_outputs
from rivers.spelling import suggest
from rivers.steps.resources import ready
from rivers.steps.step import run_in_own_loop

T = TypeVar("T", bound=Trigger)
MOST_REQUESTS = 10_000


def _parameters(trigger: Trigger, resources: Mapping[str, object]) -> Iterator[tuple[str, bool]]:
    """Each that is to be filled in, and whether it is the context."""
    declared = inspect.signature(trigger.evaluation_fn).parameters if trigger.evaluation_fn else {}
    for index, (name, parameter) in enumerate(declared.items()):
        is_context = index == 0 and name not in resources
        if name in resources or (is_context and parameter.default is parameter.empty):
            yield name, is_context
        elif parameter.default is parameter.empty:
            raise trigger.refusal(
                f"{trigger.name}: its parameter {name!r} is no resource. {suggest(name, resources)}"
            )


def check_triggers(
    triggers: Sequence[Trigger],
    graph: Graph,
    jobs: Mapping[str, Job],
    resources: Mapping[str, object],
) -> None:
    names = {CONDITIONS}
    for trigger in triggers:
        if trigger.name in names:
            raise trigger.refusal(
                f"The name {trigger.name!r} is taken. Give the {trigger.kind} another."
            )
        names.add(trigger.name)
        if isinstance(trigger, Sensor) and trigger.evaluation_fn is None:
            raise trigger.refusal(f"{trigger.name}: it has no function. Use it to decorate one.")
        if trigger.job_name is not None:
            job_named(trigger, trigger.job_name, jobs)
        for item in as_list(trigger.asset_selection or ()):
            outputs_named(graph, item, trigger.refusal)
        list(_parameters(trigger, resources))
        priority_of(checked_tags(trigger.tags))


def job_named(trigger: Trigger, name: str, jobs: Mapping[str, Job]) -> Job:
    if name not in jobs:
        raise trigger.refusal(
            f"{trigger.name}: there is no job named {name!r}. {suggest(name, jobs)}"
        )
    return jobs[name]


def call(
    trigger: Trigger, context: object, resources: Mapping[str, Any], jobs: Mapping[str, Job]
) -> SensorResult:
    if trigger.evaluation_fn is None:
        return SensorResult([RunRequest()])
    given = trigger.evaluation_fn(
        **{
            name: context if own else ready(resources[name])
            for name, own in _parameters(trigger, resources)
        }
    )
    given = run_in_own_loop(given) if inspect.iscoroutine(given) else given
    requests: list[RunRequest | BackfillRequest] = []
    skip, cursor = None, getattr(context, "cursor", None)
    for item in given if isinstance(given, list | tuple | Iterator) else [given]:
        if isinstance(item, SensorResult):
            requests += as_list(item.run_requests or ())  # type: ignore[arg-type]
            skip, cursor = item.skip_reason, cursor if item.cursor is None else item.cursor
        elif isinstance(item, SkipReason):
            skip = item
        elif item is not None:
            requests.append(item)
        if len(requests) > MOST_REQUESTS:
            raise trigger.refusal(
                f"{trigger.name}: it asks for over {MOST_REQUESTS:,} runs at once. Ask for a "
                "backfill, or use a cursor."
            )
    for odd in (each for each in requests if not isinstance(each, RunRequest | BackfillRequest)):
        raise trigger.refusal(
            f"{trigger.name}: it gave a {type(odd).__name__}. Give rs.RunRequest, "
            "rs.BackfillRequest, rs.SkipReason, rs.SensorResult or None."
        )
    if not all(isinstance(text, str | None) for text in (cursor, *(r.run_key for r in requests))):
        raise trigger.refusal(f"{trigger.name}: a cursor and a run_key have to be str.")
    for request in requests:
        if isinstance(request, RunRequest) and request.job_name:
            job_named(trigger, request.job_name, jobs)
    return SensorResult(requests, SkipReason(skip) if isinstance(skip, str) else skip, cursor)


def latest_window_keys(definition: PartitionsDefinition, at: datetime) -> list[str] | None:
    """None if it has no time windows. Its other dimensions are taken whole."""
    if isinstance(definition, TimeWindow):
        start = definition.grid.last_complete(at.astimezone(UTC).replace(tzinfo=None))
        return [definition.grid.key_at(start)] if start else []
    if not (isinstance(definition, Multi) and definition.grain):
        return None
    latest = {name: latest_window_keys(part, at) for name, part in definition.by_name}
    return joined(
        {
            n: part.listed() if latest[n] is None else latest[n] or []
            for n, part in definition.by_name
        }
    )


def _due_keys(
    schedule: Schedule, definition: PartitionsDefinition, at: datetime
) -> list[str] | None:
    """A change of the clocks moves a tick against UTC, which must not skip or repeat a window."""
    keys, now = latest_window_keys(definition, at), at.timestamp()
    previous = schedule.cron.latest(now - 2 * 24 * 3600, now - 1)
    if keys is None or previous is None:
        return keys
    before, after = (datetime.fromtimestamp(t, schedule.cron.zone) for t in (previous, now))
    shift = (before.utcoffset() or timedelta()) - (after.utcoffset() or timedelta())
    if not shift:
        return keys
    unmoved = latest_window_keys(definition, at.astimezone(UTC) - max(shift, timedelta()))
    done = set(latest_window_keys(definition, before) or ())
    return [key for key in dict.fromkeys([*(unmoved or ()), *keys]) if key not in done]


def schedule_tick(
    schedule: Schedule,
    at: datetime | None,
    resources: Mapping[str, Any],
    jobs: Mapping[str, Job],
    graph: Graph,
    keyring: Keyring,
) -> SensorResult:
    """A request with no key, for a job with time windows, is for the last one that has closed."""
    if not isinstance(at, datetime | None):
        raise schedule.refusal(f"{schedule.name}: give execution_time as a datetime.")
    at = at or datetime.now(schedule.cron.zone)
    at = at if at.tzinfo else at.replace(tzinfo=schedule.cron.zone)
    result = call(schedule, ScheduleEvaluationContext(at, schedule.name), resources, jobs)
    requests: list[RunRequest | BackfillRequest] = []
    for request in result.run_requests or ():
        keys = None
        if isinstance(request, RunRequest) and request.partition_key is None:
            job = job_named(schedule, request.job_name or str(schedule.job_name), jobs)
            definition = next(filter(None, map(keyring.__getitem__, job_outputs(graph, job))), None)
            is_keyless = job.action and any(
                actions_of(graph, name)[job.action].partitioning is not ActionPartitioning.Required
                for name in job_outputs(graph, job)
            )
            keys = _due_keys(schedule, definition, at) if definition and not is_keyless else None
            for key in keys or ():
                run_key = request.run_key and request.run_key + f" {key}" * (len(keys or ()) > 1)
                requests.append(replace(request, partition_key=key, run_key=run_key))
        requests += [request] * (keys is None)
    return replace(result, run_requests=requests)


def trigger_named(name: str, triggers: Sequence[T], kind: str) -> T:
    known = {trigger.name: trigger for trigger in triggers}
    if name not in known:
        raise NodeNotFoundError(f"There is no {kind} named {name!r}. {suggest(name, known)}")
    return known[name]
