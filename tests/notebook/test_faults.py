"""No fault costs more than the step that it hit."""

import sys
from pathlib import Path

import loky
import psutil
import pytest
from support.signals import IN_A_CELL, signal, wait_for, wait_until

import rivers as rs

pytestmark = pytest.mark.skipif(
    sys.platform == "win32", reason="They use POSIX signals and limits."
)
SLOW = """
quick = rs.Asset(lambda: 1, name="quick")
@rs.Asset
def slow(quick):
    signal("started")
    while not was_signalled("go"):
        print("still here")
        time.sleep(0.01)
    return N
after = rs.Asset(lambda slow: slow, name="after")
N = 1
"""


def last_status(kernel):
    return kernel.value("rivers_jupyter.workspace().repo.storage.get_runs()[0].status")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("death", "message"),
    [
        ("os._exit(3)", "exited with code 3"),
        ("os.kill(os.getpid(), 9)", "memory ran out"),
        ("__import__('ctypes').string_at(0)", "died of SIGSEGV"),
    ],
)
def test_a_dying_worker_costs_one_step(kernel, death, message):
    kernel.run(IN_A_CELL)
    kernel.run(f"""
        errors = []
        @rs.Hook.failure
        def note(context):
            errors.append(context.error)
            signal("died")
        @rs.Asset(hooks=[note])
        def doomed():
            if not was_signalled("died"):
                print("last words")
                {death}
        a, b = (rs.Asset(lambda: wait_for("died") or 1, name=name) for name in "ab")
    """)
    cell = kernel.fail("%rivers run --workers 3")
    assert message in cell.traceback and "last words" in cell.text
    assert message in kernel.value("errors")[0]
    assert kernel.states() == {"doomed": "failed", "a": "fresh", "b": "fresh"}
    assert kernel.ran() == {"doomed"}


def test_a_lost_worker_can_be_retried(kernel):
    kernel.run(IN_A_CELL)
    kernel.run("""
        @rs.Asset(retry=rs.RetryPolicy(retry_on=rs.RetryOn.TRANSIENT))
        def phoenix():
            return was_signalled("died") or signal("died") or os._exit(1)
    """)
    assert kernel.ran() == {"phoenix"}


@pytest.mark.parametrize("executor", ["parallel", "in_process"])
def test_an_interrupt_cancels_the_run_and_keeps_what_finished(kernel, executor):
    kernel.run(IN_A_CELL + SLOW)
    cell = kernel.start(f"%rivers run --executor {executor}")
    wait_for("started")
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: cell.is_done)
    assert cell.error["ename"] == "KeyboardInterrupt" and len(cell.traceback.splitlines()) == 1
    assert "1 ran · 2 canceled" in cell.text and last_status(kernel) == "Canceled"
    assert kernel.run("time.sleep(0.3)").text == cell.streams == ""
    signal("go")
    assert kernel.ran() == {"slow", "after"}


@pytest.mark.parametrize("stop", ["%rivers cancel", "handle.cancel()"])
def test_a_background_run_can_be_canceled(kernel, stop):
    kernel.run(IN_A_CELL + SLOW)
    kernel.run("handle = %rivers run --background")
    wait_for("started")
    kernel.run(stop)
    assert kernel.value("(handle.wait(60).materialized_assets, handle.status)") == (
        ["quick"],
        "Canceled",
    )


@pytest.mark.parametrize("executor", ["parallel", "in_process"])
def test_the_user_goes_on_editing_during_a_background_run(kernel, executor):
    kernel.run(IN_A_CELL + SLOW)
    cell = kernel.run(f"handle = %rivers run --background --executor {executor}")
    kernel.until(lambda: "still here" in "".join(c.live_text for c in kernel.cells.values()))
    assert (
        kernel.run(
            "N = 2\nimport threading\nthread = threading.Thread(target=print, args=['mine'])\nthread.start()\nthread.join()"
        ).streams
        == "mine\n"
    )
    signal("go")
    kernel.run("handle.wait(60)")
    assert "still here" in cell.html and cell.streams == ""
    assert (kernel.states()["slow"], kernel.load("slow --stale")) == (
        "stale",
        1 if executor == "parallel" else 2,
    )
    # What the step saw in process is unknown, so it is not current under the old value either.
    kernel.run("N = 1")
    assert kernel.states()["slow"] == ("fresh" if executor == "parallel" else "stale")


def test_two_runs_never_write_one_handlers_value_at_once(kernel):
    kernel.run(IN_A_CELL)
    kernel.run("""
        class Halves(rs.BaseIOHandler):
            def handle_output(self, context, obj):
                with open("value", "w", buffering=1) as file:
                    for _ in range(2):
                        print(obj, file=file)
                        time.sleep(0.1)
            def load_input(self, context): return open("value").read().split()
        made = rs.Asset(lambda ctx: ctx.run_id, name="made", io_handler=Halves())
        whole = rs.Asset(lambda made: 1 / (len(made) == 2 and made[0] == made[1]), name="whole")
        handles = [rivers_jupyter.workspace().repo.submit() for _ in range(3)]
    """)
    assert kernel.value("[handle.wait(60).success for handle in handles]") == [True] * 3


@pytest.mark.parametrize("moment", ["step", "write"])
def test_a_killed_kernel_leaves_nothing_behind(start_kernel, moment):
    source = f"""
        import subprocess
        class Stalls:
            def __reduce__(self): return signal("started") or time.sleep(600)
        @rs.Asset(pool="db")
        def value():
            if N == 2:
                subprocess.Popen(["sleep", "600"])
                return {"Stalls().__reduce__()" if moment == "step" else "['x' * 10**6, Stalls()]"}
            return str(N) * 100_000
        N = 1
        %rivers config pool_limits=db:1
    """
    kernel = start_kernel()
    kernel.run(IN_A_CELL)
    kernel.run(source)
    kernel.ran()
    process = psutil.Process(kernel.value("os.getpid()"))
    kernel.start("N = 2\n%rivers run")
    wait_for("started")
    family = process.children(recursive=True)
    # The part of a value that a kill in the middle of the write itself would leave.
    Path(".rivers/values/2").mkdir(exist_ok=True)
    Path(".rivers/values/2/partial").write_bytes(b"RIVERS")
    process.kill()
    wait_until(lambda: all(map(is_gone, family)))
    revived = start_kernel()
    revived.run(IN_A_CELL)
    revived.run(source)
    assert (last_status(revived), revived.load("value")) == ("Failure", "1" * 100_000)
    assert len(list(Path(".rivers/values").glob("*/*"))) == 1
    assert "Running" not in revived.run("%rivers runs").text
    revived.run("N = 3")
    assert revived.ran() == {"value"}


def test_two_kernels_share_one_store(start_kernel):
    source = """
        def chatter(ctx):
            for line in range(20): print(ctx.asset_name, line)
            return ctx.run_id
        assets = [rs.Asset(chatter, name=f"step{n}") for n in range(100)]
        %rivers register assets
    """
    kernels = [start_kernel(), start_kernel()]
    for kernel in kernels:
        kernel.run(source)
    cells = [kernel.start("%rivers run --force") for kernel in kernels]
    for kernel, cell in zip(kernels, cells, strict=True):
        kernel.until(lambda cell=cell: cell.is_done)
        assert cell.error is None
    storage = rs.Storage.embedded(".rivers", "pipeline")
    assert [run.status for run in storage.get_runs()] == ["Success"] * 2
    for run in storage.get_runs():
        assert [logs.stdout.count("\n") for logs in storage.get_run_logs(run.run_id)] == [20] * 100
    storage.close()


@pytest.mark.parametrize(
    ("limit", "message"),
    [(3_000_000, "value: its value cannot be written"), (1, "history.sqlite cannot be used")],
)
def test_a_disk_that_takes_no_more_gives_a_clear_error_and_loses_nothing(kernel, limit, message):
    kernel.run(
        "import resource\nN = 100_000\nvalue = rs.Asset(lambda: 'x' * N, name='value')\n%rivers config executor=in_process"
    )
    kernel.ran()
    kernel.run(
        f"N = 5_000_000\nbefore = resource.getrlimit(resource.RLIMIT_FSIZE)\nresource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, before[1]))"
    )
    traceback = kernel.fail("%rivers run").traceback
    kernel.attempt("resource.setrlimit(resource.RLIMIT_FSIZE, before)")
    assert message in traceback and "room" in traceback
    assert kernel.load("value --stale") == "x" * 100_000 and last_status(kernel) != "Running"
    assert len(list(Path(".rivers/values").glob("*/*"))) == 1
    assert kernel.ran() == {"value"}


def test_a_flood_of_prints_and_steps_stays_within_bounds(kernel):
    kernel.run("""
        assets = [rs.Asset(lambda: 1, name=f"step{n}") for n in range(2000)]
        loud = rs.Asset(lambda: [print("line", n) for n in range(100_000)] and 1, name="loud")
        %rivers register assets
    """)
    cell = kernel.run("%rivers run")
    seconds = (
        cell.messages[-1]["header"]["date"] - cell.messages[0]["header"]["date"]
    ).total_seconds()
    assert len(cell.messages) < 20 + 20 * seconds
    assert "line 99999" in cell.html and len(cell.html) < 100_000
    assert kernel.run("%rivers logs loud").streams.count("\n") == 100_001


def test_repeated_runs_leave_nothing_growing(kernel):
    kernel.run("""
        import gc, ipywidgets, psutil, threading, time
        value = rs.Asset(lambda: time.sleep(PAUSE) or "x" * 50_000, name="value")
        def after(runs):
            for _ in range(runs):
                rivers_jupyter.workspace().run(force=True)
            gc.collect()
            me = psutil.Process()
            widgets = sum(isinstance(item, ipywidgets.Widget) and item.comm is not None for item in gc.get_objects())
            threads = sum(thread.name != "rivers-idle" for thread in threading.enumerate())
            return widgets, threads, me.num_fds(), len(me.children())
        PAUSE = 0.25
    """)
    kernel.run("first = after(3)\nPAUSE = 0\nsecond = after(60)")
    first, second = kernel.value("(first, second)")
    assert first[0] == 0 and all(
        late <= early + 1 for early, late in zip(first, second, strict=True)
    )


def test_an_interrupt_stops_an_async_hook(kernel):
    kernel.run(IN_A_CELL)
    kernel.run("""
        import asyncio
        @rs.Hook.success
        async def dawdle(context):
            signal("started")
            await asyncio.sleep(3600)
        one = rs.Asset(lambda: 1, name="one", hooks=[dawdle])
    """)
    cell = kernel.start("%rivers run")
    wait_for("started")
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: cell.is_done)
    assert (last_status(kernel), kernel.states()) == ("Canceled", {"one": "fresh"})


def test_an_interrupt_that_a_hook_swallows_still_stops_the_run(kernel):
    kernel.run(IN_A_CELL)
    kernel.run("""
        @rs.Hook.success
        def dawdle(context):
            try:
                signal("started")
                wait_for("never")
            except BaseException:
                pass
        one = rs.Asset(lambda: 1, name="one", hooks=[dawdle])
        two = rs.Asset(lambda one: wait_for("never"), name="two")
    """)
    cell = kernel.start("%rivers run")
    wait_for("started")
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: cell.is_done)
    assert last_status(kernel) == "Canceled"
    assert kernel.states() == {"one": "fresh", "two": "missing"}


def test_an_interrupt_that_another_thread_receives_stops_the_run(kernel):
    kernel.run(
        IN_A_CELL + "one = rs.Asset(lambda: signal('started') or wait_for('never'), name='one')"
    )
    kernel.fail("""
        import threading
        from signal import SIGINT, pthread_kill
        interrupt = lambda: wait_for("started") or pthread_kill(threading.get_ident(), SIGINT)
        threading.Thread(target=interrupt).start()
        %rivers run
    """)
    assert last_status(kernel) == "Canceled"


def test_workers_are_warm_before_the_first_run_and_give_memory_back(kernel):
    kernel.run("""
        import os, numpy as np
        @rs.Asset
        def hog():
            cycle = [np.ones(50_000_000)]
            cycle.append(cycle)
            return os.getpid()
    """)
    process = psutil.Process(kernel.value("os.getpid()"))

    def warm():
        return {
            p.pid for p in process.children() if any("numpy" in m.path for m in p.memory_maps())
        }

    wait_until(lambda: len(warm()) == min(loky.cpu_count(), 8))
    early = warm()
    kernel.ran()
    assert kernel.load("hog") in early
    worker = psutil.Process(kernel.load("hog"))
    wait_until(lambda: worker.memory_info().rss < 300_000_000)
