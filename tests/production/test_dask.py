"""What is particular to Dask. The rest of the suite also runs on it, through `executor`."""

import os
import socket
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from support.cluster import running_cluster
from support.signals import IN_A_CELL, calls, count_call, signal, wait_for, wait_until

import rivers as rs
from rivers.exceptions import ConfigurationError, ExecutionError


@pytest.fixture
def cluster_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


def on(address, *assets, **settings):
    return rs.CodeRepository(assets, default_executor=rs.Executor.dask(address), **settings)


def test_a_notebook_changes_only_its_executor(kernel, dask_address):
    kernel.run(f"%rivers config executor={dask_address.replace('tcp', 'dask')}{IN_A_CELL}")
    kernel.run("""
        import dataclasses, numpy as np
        BIG = np.arange(100_000)
        @dataclasses.dataclass
        class Box:
            content: object
        class Made(rs.Asset):
            hooks = [rs.Hook.success(lambda context: print("hook saw", len(context.output.content)))]
            @classmethod
            def materialize(cls):
                os.system("echo from a program")
                wait_for("go")
                return Box(BIG * 2)
        total = rs.Asset(lambda made: int(made.content.sum()), name="total")
        stuck = rs.Asset(lambda: print("asleep") or time.sleep(600), name="stuck")
    """)
    cell = kernel.start("%rivers run total")
    kernel.until(lambda: "from a program" in cell.live_text)
    signal("go")
    kernel.until(lambda: cell.is_done)
    assert "hook saw 100000" in cell.text and kernel.load("total") == 9_999_900_000
    cell = kernel.start("%rivers run stuck")
    kernel.until(lambda: "asleep" in cell.live_text)
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: cell.is_done)
    assert "1 canceled" in cell.text and kernel.ran("total") == set()


def test_a_local_cluster_and_a_client(dask_address):
    from distributed import Client

    where = rs.Asset(lambda: os.getppid(), name="parent")
    local = on(None, where)
    local.materialize()
    assert local.load_node("parent") == os.getpid()
    with Client(dask_address, set_as_default=False) as client:
        joined = on(client, where)
        joined.materialize()
        assert joined.load_node("parent") in client.run(os.getpid).values()


@pytest.mark.parametrize("is_pure", [True, False])
def test_killing_a_worker_loses_no_result(cluster_folder, is_pure):
    def first():
        count_call("first")
        return np.arange(5_000_000), os.getppid()

    def second(first, extra=None):
        if count_call("second") == 1:
            Path("parent").write_text(str(os.getppid()))
            signal("began")
            wait_for("never")
        return int(first[0].sum())

    assets = (
        rs.Asset(first),
        rs.Asset(second, retry=None if is_pure else rs.RetryPolicy(retry_on=rs.RetryOn.TRANSIENT)),
    )
    with running_cluster(cluster_folder) as cluster:
        repo = on(cluster.address, *assets, resources={} if is_pure else {"extra": "a database"})
        handle = repo.submit()
        wait_for("began")
        (doomed,) = (
            w for w in cluster.workers.values() if w.pid == int(Path("parent").read_text())
        )
        doomed.kill()
        run_id = handle.wait(90).run_id
    kinds = [event.event_type for event in repo.storage.get_events_for_run(run_id)]
    assert ("StepRetry" in kinds, calls("first"), calls("second")) == (not is_pure, 1, 2)
    assert repo.load_node("second") == repo.load_node("first")[0].sum() == 12_499_997_500_000


class InFolder(rs.BaseIOHandler):
    folder: str = "kept"

    def handle_output(self, context, obj):
        Path(self.folder).mkdir()

    def load_input(self, context):
        return None


def test_workers_that_cannot_see_the_clients_disk(cluster_folder, tmp_path, module, monkeypatch):
    module("own_helpers", "def double(n): return 2 * n")
    import own_helpers

    (cluster_folder / "theirs.txt").write_text("theirs")
    assets = [
        rs.Asset(lambda: (own_helpers.double(2), own_helpers.__file__), name="helped"),
        rs.Asset(
            lambda: [os.environ["NAMED"], *(name for name in os.environ if "UNNAMED" in name)],
            name="variables",
        ),
        rs.Asset(lambda: datetime.fromtimestamp(0).hour, name="hour"),
        rs.Asset(lambda: Path("theirs.txt").read_text(), name="read"),
    ]
    with running_cluster(cluster_folder, ["far"], hidden=tmp_path) as cluster:
        monkeypatch.setenv("NAMED", "named")
        monkeypatch.setenv("TZ", "JST-9")
        monkeypatch.setenv("UNNAMED_SECRET", "hidden")
        repo = on(cluster.address, *assets)
        repo.materialize()
        for handler in (rs.PickleIOHandler("kept"), InFolder()):
            kept = rs.Asset(lambda: 1, name="kept", io_handler=handler)
            with pytest.raises(ConfigurationError, match=r"kept: its handler .* cannot see"):
                on(cluster.address, kept).materialize()
    value, file = repo.load_node("helped")
    assert repo.load_node("hour") == 9
    assert value == 4 and file.startswith(str(cluster_folder))
    assert (repo.load_node("variables"), repo.load_node("read")) == (["named"], "theirs")
    assert (repo.status()["helped"].state, repo.status()["read"].state) == ("fresh", "snapshot")


def test_compute_becomes_worker_resources(dask_address):
    def asking(**amounts):
        return on(dask_address, rs.Asset(lambda: 1, name="hungry", compute=rs.Compute(**amounts)))

    assert asking(cpu="500m", memory="1Mi").materialize().success
    for amounts in ({"cpu": 2}, {"gpu": 1}):
        with pytest.raises(ConfigurationError, match="hungry: no Dask worker has the resources"):
            asking(**amounts).materialize()


def test_a_scheduler_that_does_not_answer():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        repo = on(f"dask://127.0.0.1:{closed.getsockname()[1]}", rs.Asset(lambda: 1, name="one"))
        with pytest.raises(ExecutionError, match="No Dask scheduler answers at tcp://127"):
            repo.materialize()
    assert repo.storage.get_runs() == []


def test_a_worker_that_differs(cluster_folder):
    from distributed import Client

    pretences = {
        "and no rivers": "import importlib.metadata as m; m.distributions = lambda **_: []",
        "has Python 3.99": "import sys; sys.version_info = (3, 99, 0)",
    }
    with (
        running_cluster(cluster_folder, ["odd"]) as cluster,
        Client(cluster.address, set_as_default=False) as client,
    ):
        for words, source in pretences.items():
            client.run(exec, source, {})
            with pytest.raises(ExecutionError, match=words):
                on(client, rs.Asset(lambda: 1, name="one")).materialize()


def test_a_scheduler_that_dies_ends_the_run(cluster_folder):
    with running_cluster(cluster_folder, ["only"]) as cluster:
        handle = on(
            cluster.address, rs.Asset(lambda: signal("began") or wait_for("never"), name="slow")
        ).submit(raise_on_error=False)
        wait_for("began")
        cluster.scheduler.kill()
        wait_until(lambda: handle.status != "Running")
    assert "slow: Dask failed" in handle.wait().failed_assets[0][1]
