import subprocess
import sys
import threading
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from support.kernel import user_environment
from support.signals import calls, signal, wait_for, wait_until, was_signalled

import rivers as rs
from rivers.exceptions import ScheduleDefinitionError, SensorDefinitionError

ON, SENSING = rs.ScheduleStatus.Running, rs.SensorStatus.Running
ONE = rs.Asset(lambda: 1, name="one")
DAYS = rs.Asset(lambda: 1, name="days", partitions_def=rs.PartitionsDefinition.daily("2024-01-01"))


def start(world, *triggers, assets=(ONE, DAYS), **settings):
    kinds = (
        [each for each in triggers if isinstance(each, kind)] for kind in (rs.Schedule, rs.Sensor)
    )
    world.start(assets, [], [rs.Job(asset.name, [asset]) for asset in assets], *kinds, **settings)


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Paris"])
@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *"])
@pytest.mark.parametrize("season", [0, 1])
def test_once_a_day_across_both_clock_changes_with_restarts(world, zone, cron, season):
    eve = {"America/New_York": ("03-08", "11-01"), "Europe/Paris": ("03-29", "10-25")}[zone][season]
    world.set(f"2024-{eve}T12:00Z")
    for _ in range(3 * 24 * 3):
        start(world, rs.Schedule(cron, "one", default_status=ON, timezone=zone))
        world.advance(1200)
    ticks = world.storage.get_ticks("one_schedule")
    days = [datetime.fromtimestamp(tick.timestamp / 1e9, ZoneInfo(zone)).day for tick in ticks]
    assert len(set(days)) == len(days) == len(world.storage.get_runs(status="Success")) == 3


def test_the_last_closed_window_and_only_the_last_missed_tick(world):
    start(world, rs.Schedule("0 3 * * *", "days", default_status=ON, tags={"team": "x"}))
    assert world.ran() == []
    (run,) = world.advance(86400)
    assert (str(run.partition_key), run.launched_by, run.job_name) == (
        "2024-01-10",
        "schedule:days_schedule",
        "days",
    )
    assert (run.tags, run.status) == ([("team", "x")], "Success")
    assert (world.ran(5 * 86400), world.ran()) == (["days 2024-01-15"], [])


def test_a_switch_is_stored_and_no_tick_is_missed_while_off(world):
    schedule = rs.Schedule("0 * * * *", "one")
    start(world, schedule)
    assert world.ran() + world.ran(7200) == []
    world.daemon.switch("one_schedule", True)
    start(world, schedule)
    assert (world.ran(), world.ran(3600)) == ([], ["one"])
    world.daemon.switch("one_schedule", False)
    world.advance()
    world.now += 7200
    world.daemon.switch("one_schedule", True)
    assert world.ran() == []


def test_a_sensors_cursor_run_keys_resources_and_backfills(world):
    seen = []

    @rs.Sensor(job_name="one", default_status=SENSING, minimum_interval="1m")
    def counter(context, limit):
        seen.append((context.cursor, context.last_tick_time and context.last_tick_time.minute))
        number = int(context.cursor or 0)
        print("looking at", number)
        if number >= limit:
            return rs.SkipReason("enough")
        fill = rs.BackfillRequest(["days"], ["2024-01-02", "2024-01-03"], run_key="fill")
        return rs.SensorResult([rs.RunRequest(f"run {number // 2}"), fill], cursor=str(number + 1))

    start(world, counter, resources={"limit": 3})
    assert sorted(world.ran(0)) == ["days 2024-01-02", "days 2024-01-03", "one"]
    assert (world.ran(59), world.ran(1)) == ([], [])
    start(world, counter, resources={"limit": 3})
    assert world.ran(60) == ["one"]
    for _ in range(150):
        world.advance(60)
    assert seen[:3] == [(None, None), ("1", 0), ("2", 1)]
    ticks = world.storage.get_ticks("counter")
    assert [tick.status for tick in ticks] == ["Skipped", "Success", "Skipped", "Success"]
    assert (ticks[0].message, ticks[0].logs) == ("enough", "looking at 3\n")
    assert world.repo.get_backfill(ticks[-1].run_ids[1]).completed_partitions == 2


def test_only_so_many_ticks_are_kept(world):
    start(
        world,
        rs.Sensor("one", "chatty", lambda: rs.SkipReason(str(world.now)), default_status=SENSING),
    )
    for _ in range(130):
        world.advance()
    assert len(world.storage.get_ticks("chatty", 1000)) == 100


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(3), "SystemExit"),
        (lambda: "go", "it gave a str"),
        (
            lambda: rs.SensorResult([rs.RunRequest(job_name="dais")], cursor="x"),
            "Did you mean 'days'",
        ),
        (lambda: rs.RunRequest(job_name="days"), "days is partitioned"),
        (lambda: (rs.RunRequest() for _ in iter(int, 1)), "over 10,000 runs"),
    ],
)
def test_a_sensor_that_goes_wrong_is_recorded(world, function, words):
    good = rs.Sensor(
        None, "good", lambda: rs.RunRequest(), default_status=SENSING, asset_selection=[ONE]
    )
    start(world, rs.Sensor("one", "bad", function, default_status=SENSING), good)
    assert world.ran() == ["one"]
    (tick,) = world.storage.get_ticks("bad")
    assert tick.status == "Failed" and words in tick.message


def test_a_sensor_that_hangs_holds_nothing_up(world):
    release, entered = threading.Event(), []
    hanging = rs.Sensor(
        "one",
        "hanging",
        lambda: entered.append(1) or (release.wait() and rs.RunRequest()),
        default_status=SENSING,
    )
    start(world, hanging, rs.Schedule("* * * * *", "one", default_status=ON))
    world.daemon.start()
    world.now += 301
    wait_until(
        lambda: world.storage.get_runs(status="Success") and world.storage.get_ticks("hanging")
    )
    world.daemon.stop()
    release.set()
    assert "has not returned" in world.storage.get_ticks("hanging")[0].message and entered == [1]
    assert [run.launched_by for run in world.storage.get_runs()] == ["schedule:one_schedule"]


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: rs.Schedule("0 25 * * *", "one"), ScheduleDefinitionError, "no cron schedule"),
        (
            lambda: rs.Schedule("0 0 30 2 *", "one"),
            ScheduleDefinitionError,
            "no cron schedule|never comes round",
        ),
        (
            lambda: rs.Schedule("0 0 * * *", "one", timezone="Europe/Pariss"),
            ScheduleDefinitionError,
            "'Europe/Paris'",
        ),
        (lambda: rs.Schedule("0 0 * * *", "onne"), ScheduleDefinitionError, "no job named 'onne'"),
        (lambda: rs.Sensor("one"), SensorDefinitionError, "no function"),
        (lambda: rs.Sensor("one", minimum_interval="often"), SensorDefinitionError, "no interval"),
        (
            lambda: rs.Sensor("one", "s", lambda context, db: None),
            SensorDefinitionError,
            "'db' is no resource",
        ),
        (
            lambda: rs.Sensor(None, "s", lambda: None, asset_selection=["x"]),
            SensorDefinitionError,
            "no asset named",
        ),
    ],
)
def test_validation(world, make, error, words):
    with pytest.raises(error, match=words):
        start(world, make())


def test_the_queue_goes_by_priority_and_within_its_limits(world):
    def work(ctx):
        signal(f"{ctx.partition_key} began")
        wait_for(f"{ctx.partition_key} may end")

    plans = {
        "low": ("-1", "c"),
        "a1": ("9", "a"),
        "a2": ("8", "a"),
        "b": ("5", "b"),
        "never": ("-5", "d"),
    }
    asset = rs.Asset(work, partitions_def=rs.PartitionsDefinition.static_(list(plans)))
    requests = [
        rs.RunRequest(key, {"rivers/priority": p, "db": db}, key) for key, (p, db) in plans.items()
    ]
    queue = rs.RunQueueConfig(2, [rs.TagConcurrencyLimit("db", 1, per_unique_value=True)])
    start(
        world,
        rs.Sensor("work", "all", lambda: requests, default_status=SENSING),
        assets=[asset],
        run_queue=queue,
    )

    def going():
        world.daemon.poll()
        return {str(run.partition_key) for run in world.storage.get_runs(status="Running")}

    def finish(key):
        signal(f"{key} may end")
        wait_until(
            lambda: (
                key in {str(run.partition_key) for run in world.storage.get_runs(status="Success")}
            )
        )

    assert going() == {"a1", "b"}
    world.storage.request_cancellation(world.storage.get_runs(1, "Queued")[0].run_id)
    finish("b")
    assert going() == {"a1", "low"}
    finish("a1")
    assert going() == {"a2", "low"}
    for key in ("a2", "low"):
        finish(key)
    assert going() == set() and not was_signalled("never began")


DAEMON = """
import os, sys, threading
import rivers as rs
from support.signals import count_call, signal

if len(sys.argv) > 1:
    owner, method = {"tick": (rs.AutomationDaemon, "_launch"), "launch": (rs.RunHandle, "__init__")}[sys.argv[1]]
    setattr(owner, method, lambda *_, **__: os._exit(9))
work = rs.Asset(lambda: count_call("work"), name="work")
once = rs.Sensor("job", "once", lambda: count_call("ticks") and rs.RunRequest("key"), 0.1, rs.SensorStatus.Running)
repo = rs.CodeRepository([work], [], [rs.Job("job", [work], rs.Executor.in_process())], [], [once])
daemon = rs.AutomationDaemon(repo, rs.Storage.embedded("store"))
daemon.start()
signal(f"{os.getpid()} {daemon.is_active}")
threading.Event().wait()
"""


@pytest.fixture
def spawn():
    processes, environment = [], user_environment(PYTHONPATH=str(Path(__file__).parents[1]))

    def start_one(*words):
        processes.append(subprocess.Popen([sys.executable, "-c", DAEMON, *words], env=environment))
        return processes[-1]

    yield start_one
    for process in processes:
        process.kill()
        process.wait()


@pytest.mark.parametrize("dies_after", ["tick", "launch"])
def test_a_kill_before_the_run_starts_neither_loses_nor_doubles_it(world, spawn, dies_after):
    assert spawn(dies_after).wait() == 9
    (queued,) = world.storage.get_runs(status="Queued")
    spawn()
    wait_until(lambda: world.storage.get_runs(status="Success") and calls("ticks") > 4)
    assert ([run.run_id for run in world.storage.get_runs()], calls("work")) == ([queued.run_id], 1)


def test_a_second_daemon_stands_by_and_takes_over(world, spawn):
    first = spawn()
    wait_for(f"{first.pid} True")
    start(world, rs.Sensor("one", "second", lambda: rs.RunRequest("key"), default_status=SENSING))
    assert (world.daemon.poll(), world.daemon.is_active, world.storage.get_ticks("second")) == (
        None,
        False,
        [],
    )
    world.daemon.start()
    first.kill()
    wait_until(lambda: world.storage.get_ticks("second"))
    wait_for(f"{spawn().pid} False")


@pytest.mark.parametrize(
    "request_", [rs.BackfillRequest(partition_keys=[]), rs.RunRequest(partition_key=[])]
)
def test_an_empty_list_of_keys_runs_nothing(world, request_):
    start(world, rs.Sensor(job_name="days", default_status=SENSING, name="s")(lambda: request_))
    assert world.advance() == []


def test_a_spent_run_key_whose_partition_is_gone_holds_nothing_up(world):
    files = rs.Asset(lambda: 1, name="files", partitions_def=rs.PartitionsDefinition.dynamic("f"))
    keys = ["a"]

    @rs.Sensor(job_name="files", default_status=SENSING)
    def arrivals():
        return [rs.RunRequest(key, partition_key=key) for key in keys]

    start(world, arrivals, assets=[files])
    world.storage.add_dynamic_partitions("f", ["a", "b"])
    assert world.ran() == ["files a"]
    world.storage.delete_dynamic_partition("f", "a")
    keys.append("b")
    assert world.ran(60) == ["files b"]


@pytest.mark.parametrize(("month", "first"), [(3, 28), (10, 24)])
def test_a_change_of_the_clocks_neither_skips_nor_repeats_a_window(world, month, first):
    start(world, rs.Schedule("30 0 * * *", "days", timezone="Europe/London"))
    ticks = [datetime(2024, month, first, 0, 30) + timedelta(days) for days in range(7)]
    results = [world.repo.evaluate_schedule("days_schedule", tick) for tick in ticks]
    days = [datetime.fromisoformat(r.partition_key) for each in results for r in each.run_requests]
    assert len(days) >= 6 and days == [days[0] + timedelta(n) for n in range(len(days))]


def test_a_secret_in_a_runs_tags_is_not_stored(world, monkeypatch):
    monkeypatch.setenv("FEED_TOKEN", "hunter2hunter2")
    request = rs.RunRequest(tags={"source": "feed?t=hunter2hunter2"})
    start(world, rs.Sensor("one", "feed", lambda: request, default_status=SENSING))
    assert [run.tags for run in world.advance()] == [[("source", "feed?t=***")]]


def test_trying_a_tick_refuses_what_the_daemon_would(world):
    lost = rs.Sensor(None, "lost", lambda: rs.RunRequest(job_name="onne"))
    start(world, lost, rs.Schedule("0 0 * * *", "one"))
    with pytest.raises(SensorDefinitionError, match="Did you mean 'one'"):
        world.repo.evaluate_sensor("lost")
    with pytest.raises(ScheduleDefinitionError, match="as a datetime"):
        world.repo.evaluate_schedule("one_schedule", "tomorrow")
    with pytest.raises(rs.exceptions.ConfigurationError, match="as a list"):
        rs.RunQueueConfig(tag_concurrency_limits=rs.TagConcurrencyLimit("db", 1))
