"""Checks a job against the graph."""

from rivers.definitions.jobs import Job
from rivers.exceptions import GraphValidationError, NodeNotFoundError, PartitionValidationError
from rivers.partitions.fit import share_a_key
from rivers.planning.action_plan import targets_of
from rivers.planning.graph import Graph
from rivers.planning.selection import outputs_named
from rivers.repository.orders import Order


def job_outputs(graph: Graph, job: Job) -> list[str]:
    try:
        names = [n for item in job.assets for n in outputs_named(graph, item, NodeNotFoundError)]
    except NodeNotFoundError as error:
        raise NodeNotFoundError(f"Job {job.name!r}: {error}") from None
    defined = [graph.outputs[name].partitions_def for name in names]
    partitioned = list(dict.fromkeys(filter(None, defined)))
    if len(partitioned) > 1 and not job.action and not share_a_key(partitioned):
        raise PartitionValidationError(
            f"Job {job.name!r}: its assets have no partition key in common, so it could never "
            "run. Put those with other partitions in a job of their own."
        )
    if job.action:
        return targets_of(graph, job.action, names)
    if job.allow_incomplete_deps:
        return names
    owners, listed = {graph.producer[name].owner for name in names}, set(names)
    for step in graph.steps.values():
        for name in step.after if step.owner in owners else ():
            producer = graph.producer[name]
            if name not in listed and not producer.parent and producer.role != "external":
                raise GraphValidationError(
                    f"Job {job.name!r}: {step.owner} needs {name!r}, which is not in the job. "
                    "Add it, or set allow_incomplete_deps=True to use its stored value."
                )
    return names


def job_order(graph: Graph, job: Job) -> Order:
    return Order(
        job_outputs(graph, job),
        retry=job.retry,
        executor=job.executor,
        job=job.name,
        action=job.action,
    )
