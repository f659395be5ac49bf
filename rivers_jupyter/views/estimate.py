"""How much longer a run will take, going by how long its steps took before."""

import statistics

from rivers_jupyter.views.run import ENDED, RunView, StepView


def _work_left(step: StepView, expected: float | None) -> float | None:
    if step.state in ENDED:
        return 0
    if step.instances:
        ended = sum(step.tally[state] for state in ENDED)
        ran = step.tally["done"] + step.tally["failed"]
        return (step.seconds or 0) / ran * (len(step.instances) - ended) if ran else None
    if expected is None:
        return None
    return max(expected - (step.seconds or 0), 0) if step.state == "running" else expected


def seconds_left(run: RunView) -> float | None:
    """The longer of the critical path and an even share of the work. None if too much is new."""
    left = {key: _work_left(step, run.expected.get(key)) for key, step in run.steps.items()}
    known = [seconds for seconds in left.values() if seconds]
    if len(known) <= sum(seconds is None for seconds in left.values()):
        return None
    typical = statistics.median(known)
    work = {key: typical if seconds is None else seconds for key, seconds in left.items()}
    paths: dict[str, float] = {}
    for key, step in run.steps.items():
        paths[key] = work[key] + max((paths.get(k, 0) for k in step.info["after"]), default=0)
    places = {span.place for span in run.spans}
    # A fan-out's time already allows for its instances overlapping, and async steps all overlap.
    shared = sum(seconds for key, seconds in work.items() if not run.steps[key].instances)
    return max(*paths.values(), 0 if "async" in places else shared / max(len(places), 1))
