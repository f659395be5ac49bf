import os
import subprocess
import sys
from concurrent.futures import CancelledError

import pytest
from support.signals import calls, count_call, signal, wait_for, wait_until, was_signalled

import rivers as rs
from rivers import exceptions


def events_of(repo, run_id, kind):
    return [e for e in repo.storage.get_events_for_run(run_id) if e.event_type == kind]


@pytest.mark.parametrize(
    ("retry_on", "error", "attempts"),
    [
        (rs.RetryOn.ALL, ValueError, 2),
        (rs.RetryOn.TRANSIENT, ValueError, 1),
        (rs.RetryOn.TRANSIENT, TimeoutError, 2),
        (rs.RetryOn.TRANSIENT, MemoryError, 2),
        ([LookupError], KeyError, 2),
        ([LookupError], ValueError, 1),
        ([rs.FailureReason.TIMEOUT], TimeoutError, 2),
        ([rs.FailureReason.CANCELLED], CancelledError, 2),
    ],
)
def test_retry_on_chooses_what_is_tried_again(repository, retry_on, error, attempts):
    @rs.Asset(retry=rs.RetryPolicy(retry_on=retry_on))
    def flaky():
        if count_call("flaky") == 1:
            raise error

    assert repository(flaky).materialize(raise_on_error=False).success == (attempts == 2)
    assert calls("flaky") == attempts


@pytest.mark.parametrize(
    ("backoff", "delays"),
    [
        (rs.Backoff.constant(0.002), [2, 2, 2]),
        (rs.Backoff.linear(0.002, initial=0.001), [3, 5, 7]),
        (rs.Backoff.exponential(0.001, factor=3, max_delay=0.005), [1, 3, 5]),
        (rs.Backoff.fixed([0.004, 0.001]), [4, 1, 1]),
    ],
)
def test_backoff_sets_the_waits(repository, backoff, delays):
    repo = repository(rs.Asset(lambda: 1 / 0, name="bad", retry=rs.RetryPolicy(3, backoff)))
    retries = events_of(repo, repo.materialize(raise_on_error=False).run_id, "StepRetry")
    assert [round(1000 * event.metadata["delay"].value) for event in retries] == delays


def test_jitter_spreads_the_wait_within_bounds(repository):
    policy = rs.RetryPolicy(20, rs.Backoff.constant(0.002, jitter=0.5))
    repo = repository(rs.Asset(lambda: 1 / 0, name="bad", retry=policy))
    retries = events_of(repo, repo.materialize(raise_on_error=False).run_id, "StepRetry")
    delays = {event.metadata["delay"].value for event in retries}
    assert len(delays) == 20 and min(delays) >= 0.001 and max(delays) <= 0.003


def test_a_waiting_step_holds_no_slot_and_can_be_canceled(repository):
    patient = rs.RetryPolicy(1, rs.Backoff.constant(3600))
    waiting = rs.Asset(lambda: 1 / 0, name="waiting", retry=patient, pool="db")
    other = rs.Asset(lambda: 1, name="other", pool="db")
    repo = repository(waiting, other, pool_limits={"db": 1})
    handle = repo.submit()
    wait_until(lambda: repo.storage.get_latest_materialization("other"))
    repo.storage.request_cancellation(handle.run_id)
    assert handle.wait().materialized_assets == ["other"]
    assert repo.storage.get_run(handle.run_id).status == handle.status == "Canceled"


def hold_alone():
    os.mkdir("held")  # noqa: PTH102
    sum(range(300_000))
    os.rmdir("held")  # noqa: PTH106


@pytest.mark.parametrize(
    "settings",
    [{"pool": "db", "pool_slots": 2}, {"compute": rs.Compute(cpu=f"{os.cpu_count() * 600}m")}],
)
def test_pools_and_compute_keep_steps_apart(form, settings):
    assets = [form.single(name=f"step{number}", **settings)(hold_alone) for number in range(5)]
    repo = rs.CodeRepository(
        assets, pool_limits={"db": 3}, default_executor=rs.Executor.parallel(2)
    )
    assert len(events_of(repo, repo.materialize().run_id, "StepWaiting")) == 4


@pytest.mark.parametrize(
    "settings",
    [
        {"pool": "db", "pool_slots": 2},
        {"compute": rs.Compute(cpu=100_000)},
        {"compute": rs.Compute(memory="900Ti")},
        {"compute": rs.Compute(gpu=999)},
    ],
)
def test_a_request_that_can_never_fit_is_an_error(repository, settings):
    repo = repository(rs.Asset(lambda: 1, name="greedy", **settings), pool_limits={"db": 1})
    with pytest.raises(exceptions.ConfigurationError, match=r"greedy: .*could never start"):
        repo.materialize()
    assert repo.storage.get_runs() == []


@pytest.mark.parametrize(
    "build",
    [
        lambda: rs.Compute(memory="lots"),
        lambda: rs.RetryPolicy(-1),
        lambda: rs.RetryPolicy(retry_on=["ValueError"]),
        lambda: rs.Backoff.fixed([]),
        lambda: rs.Executor.parallel(0),
        lambda: rs.CodeRepository([], pool_limits={"db": 0}),
    ],
)
def test_a_senseless_limit_is_refused(build):
    with pytest.raises(exceptions.ConfigurationError):
        build()


def test_two_processes_share_a_pool_and_a_killed_one_frees_its_slots(tmp_path):
    holder = """
import time, rivers as rs
hog = rs.Asset(lambda: (open("holding.signal", "w"), time.sleep(600)), name="hog", pool="db")
repo = rs.CodeRepository([hog], pool_limits={"db": 1})
repo.resolve(rs.Storage.embedded("store"))
repo.materialize(run_id_override="hog")
"""
    process = subprocess.Popen([sys.executable, "-c", holder])
    try:
        wait_for("holding")
        repo = rs.CodeRepository(
            [rs.Asset(lambda: signal("ran"), name="next", pool="db")], pool_limits={"db": 1}
        )
        repo.resolve(rs.Storage.embedded(tmp_path / "store"))
        handle = repo.submit()
        wait_until(lambda: events_of(repo, handle.run_id, "StepWaiting"))
        assert (was_signalled("ran"), repo.storage.get_run("hog").status) == (False, "Running")
    finally:
        process.kill()
        process.wait()
    assert handle.wait(60).success
    assert repo.storage.get_run("hog").status == "Failure"
