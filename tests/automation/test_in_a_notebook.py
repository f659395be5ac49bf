import signal
import subprocess
import sys
from pathlib import Path

from support.signals import wait_until

import rivers as rs

PIPELINE = """
import rivers as rs
from pathlib import Path
FACTOR = 2

class Scaled(rs.Asset):
    automation_condition = rs.AutomationCondition.eager()
    @classmethod
    def materialize(cls):
        return int(Path("number.txt").read_text()) * FACTOR

job = rs.Job("job", [Scaled])
yearly = rs.Schedule("0 0 1 1 *", "job", name="yearly")
"""


def preview_is(text, pipeline="pipeline"):
    storage = rs.Storage.embedded(".rivers", pipeline)

    def holds():
        runs = storage.get_runs(1, "Success")
        return runs and any(
            getattr(e, "preview", {}).get("text") == text for e in storage.replay(runs[0].run_id)
        )

    wait_until(holds)


def test_a_notebook_is_reactive_and_follows_redefinitions(kernel):
    Path("number.txt").write_text("1")
    assert "added scaled, job job, schedule yearly" in kernel.run(PIPELINE).text
    assert "The daemon is on" in kernel.run("%rivers daemon start --interval 0.1s").text
    preview_is("2")
    Path("number.txt").write_text("5")
    preview_is("10")
    kernel.run(PIPELINE.replace("* FACTOR", "+ FACTOR"))
    preview_is("7")
    assert "yearly  0 0 1 1 * UTC · next" in kernel.run("%rivers daemon on yearly").text
    assert "The daemon is off" in kernel.run("%rivers daemon stop").text
    kernel.run("%rivers export out.py")
    assert "schedules=[yearly]" in Path("out.py").read_text()
    kernel.run("del job")
    assert "no job named 'job'" in kernel.fail("%rivers daemon start").traceback


def test_the_daemon_in_a_terminal():
    Path("number.txt").write_text("4")
    Path("auto.py").write_text(PIPELINE + "repo = rs.CodeRepository([Scaled], [], [job], [yearly])")
    program = Path(sys.executable).with_name("rivers")
    with subprocess.Popen(
        [program, "daemon", "auto.py"], stdout=subprocess.PIPE, text=True
    ) as daemon:
        preview_is("8", "auto")
        assert "on in another process" in subprocess.check_output(
            [program, "daemon", "auto.py", "status"], text=True
        )
        daemon.send_signal(signal.SIGTERM)
        assert "launched 1 run" in daemon.communicate()[0]


def test_the_queue_waits_for_a_cell_and_for_a_typo_to_be_mended(kernel):
    kernel.run("""
import threading
RATE, go = 1, threading.Event()
rate = rs.Asset(lambda: RATE, name="rate")

@rs.Sensor(asset_selection=["rate"], default_status=rs.SensorStatus.Running)
def once():
    go.wait()
    return rs.RunRequest("once")

storage = rivers_jupyter.workspace().repo.storage
%rivers daemon start --interval 0.1s
""")
    kernel.run("""
import time
RATE = 999
go.set()
while not storage.get_runs():
    time.sleep(0.01)
rate = rs.Asset(lambda typo: RATE, name="rate")
RATE = 2
""")
    storage = rs.Storage.embedded(".rivers", "pipeline")
    wait_until(lambda: "waits for a fix" in storage.get_ticks("once")[0].message)
    kernel.run('rate = rs.Asset(lambda: RATE, name="rate")')
    preview_is("2")
