import base64
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support.kernel import user_environment
from support.signals import IN_A_CELL, signal

PIPELINE = """
import os, pydantic

class Size(pydantic.BaseModel):
    label: str = "none"
    items: list[int] = []

class Source(rs.Asset):
    group = "raw"
    tags = ["daily"]
    @classmethod
    def materialize(cls, ctx: rs.AssetExecutionContext[Size]):
        print("reading")
        ctx.add_output_metadata({"share": rs.MetadataValue.percentage(0.25)})
        return ctx.config.label, ctx.config.items

middle = rs.Asset(lambda source: os.getpid(), name="middle", kinds="pid")
end = rs.Asset(lambda middle: N, name="end")
N = 1
"""


@pytest.fixture
def kernel(kernel):
    kernel.run(PIPELINE)
    return kernel


def graph_of(html):
    return base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", html)[1]).decode()


def test_selections(kernel):
    assert kernel.ran("middle") == {"source", "middle"}
    for selection, expected in {
        "Source": {"source"},
        "+middle": {"source", "middle"},
        "middle+": {"middle", "end"},
        "'*e'": {"source", "middle"},
        "group:raw kind:pid": {"source", "middle"},
        "tag:daily  # a comment": {"source"},
    }.items():
        assert kernel.ran(f"--force {selection}") == expected
    assert "Did you mean 'raw'" in kernel.fail("%rivers run group:rwa").traceback


def test_config_lasts_one_run_and_reaches_its_results_again(kernel):
    flags = """--config 'source.label=a {b} $c' --config source.items=[1,2]"""
    kernel.ran(f"source {flags}")
    assert kernel.load(f"source {flags}") == ("a {b} $c", [1, 2])
    assert "`config.label`" in kernel.fail("%rivers load source").traceback
    kernel.ran("source --config source.label=007")
    assert kernel.load("source --stale") == ("007", [])
    assert "a {b} $c" in kernel.run(f"%rivers show source {flags}").text


def test_executor_flags_settings_and_jobs(kernel):
    pid = kernel.value("os.getpid()")
    kernel.ran("--executor in_process")
    assert kernel.load("middle") == pid
    kernel.ran("middle --force --workers 1")
    assert kernel.load("middle") != pid
    kernel.run("part = rs.Job('part', [Source, middle], rs.Executor.in_process())")
    assert kernel.ran("--job part --force") == {"source", "middle"}
    assert kernel.load("middle") == pid
    assert "2 ran" in kernel.run("part.execute()").text
    kernel.run("%rivers config executor=in_process pipeline=other pool_limits=db:2")
    assert "executor       in_process" in kernel.run("%rivers config").text
    assert "No runs yet" in kernel.run("%rivers runs").text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rn", "Did you mean 'run'"),
        ("run --froce", "Did you mean '--force'"),
        ("run --workers 0", "1 or more"),
        ("run --executor gpu", "in_process, parallel"),
        ("run --config label=1", "ASSET.label=1"),
        ("run 'open", "never closed"),
        ("load", "NAME"),
        ("load end", "end is missing"),
        ("config worker=2", "Did you mean 'workers'"),
        ("config store_limit=big", "such as 10GB"),
        ("graph --save x.png", ".svg or .dot"),
        ("clean --all", "Add --yes"),
        ("runs ffff", "No run starts"),
    ],
)
def test_bad_commands_get_a_short_remedy(kernel, line, message):
    traceback = kernel.fail(f"%rivers {line}").traceback
    assert message in traceback and len(traceback.splitlines()) <= 2


def test_status_why_dry_run_and_a_stale_load(kernel, tmp_path):
    kernel.ran()
    kernel.run("N = 2")
    assert kernel.states() == {"source": "fresh", "middle": "fresh", "end": "stale"}
    assert kernel.run("%rivers why end").text == "end is stale\n  `N`: 1 → 2"
    assert "Would run up to 1" in kernel.run("%rivers run --dry-run").text
    assert "end is stale: `N`: 1 → 2" in kernel.fail("%rivers load end").traceback
    assert kernel.load("end --stale") == 1
    assert 'class="node rv-stale" data-step="end"' in graph_of(kernel.run("%rivers graph").html)
    kernel.run("%rivers graph +middle --save 'my graph.svg'\n%rivers graph --save g.dot")
    assert ">end<" not in (tmp_path / "my graph.svg").read_text()
    assert (tmp_path / "g.dot").read_text().count("->") == 2
    kernel.run("N = 1")
    assert kernel.load("end") == 1


def test_a_result_is_shown_once_assigned_or_not(kernel):
    for source in (
        "%rivers run",
        "result = %rivers run",
        "%rivers status",
        "result",
        "rivers_jupyter.workspace().repo",
    ):
        assert len(kernel.run(source).displays) == 1


def test_show_logs_runs_and_earlier_output(kernel):
    first = kernel.run("result = %rivers run")
    assert "[earlier] reading" in kernel.run("%rivers run").text
    assert "25.0%" in kernel.run("%rivers show source").html
    assert kernel.run("%rivers logs source").text == "── source\nreading\n"
    run_id = kernel.value("result.run_id")
    assert run_id[:8] in kernel.run("%rivers runs").text
    assert kernel.run(f"%rivers runs {run_id[:8]}").text == first.text


def test_clean_frees_superseded_values_and_with_all_current_ones(kernel):
    for number in (1, 2):
        kernel.run(f"N = {number}\n%rivers run")
    kernel.run("%rivers clean\nN = 1")
    assert kernel.ran() == {"end"}
    kernel.run("%rivers clean --all --yes")
    assert set(kernel.states().values()) == {"missing"}


def test_the_cell_magic_runs_what_its_cell_defines(kernel):
    source = "%%rivers --executor in_process\nclass Table(rs.Asset):\n    @classmethod\n    def materialize(cls, source):\n        return {}"
    cell = kernel.run(source.format("__import__('pandas').DataFrame({'word': ['hello']})"))
    assert "<details open>" in cell.html and "<td>hello</td>" in cell.html
    assert kernel.states() == {
        "source": "fresh",
        "middle": "missing",
        "end": "missing",
        "table": "fresh",
    }
    assert "line 5, in Table.materialize" in kernel.fail(source.format("1 / 0")).traceback


def test_a_failure_finishes_other_branches_and_shows_the_users_line(kernel):
    kernel.run("import pandas as pd\ndef pick(frame):\n    return frame['nope']")
    kernel.run(
        "class Broken(rs.Asset):\n    @classmethod\n    def materialize(cls):\n        return pick(pd.DataFrame())"
    )
    kernel.run("child = rs.Asset(lambda broken: 1, name='child')")
    traceback = kernel.fail("%rivers run").traceback
    assert traceback.splitlines() == [
        "ExecutionError: broken failed",
        "  Cell In[4], line 4, in Broken.materialize",
        "  →   4  return pick(pd.DataFrame())",
        "  Cell In[3], line 3, in pick",
        "      2  def pick(frame):",
        "  →   3      return frame['nope']",
        "  KeyError: 'nope'",
        "1 step downstream did not run.",
        "Step through it with: %rivers debug broken",
    ]
    assert kernel.states()["end"] == "fresh"
    assert kernel.ran("--no-raise") == set() and not kernel.value("_result.success")


def test_every_kind_of_step_shows_in_the_run_view(kernel):
    kernel.run("""
        class Pair(rs.MultiAsset):
            left, right = rs.AssetDef(), rs.AssetDef()
            materialize = classmethod(lambda cls: {"left": [1, 2], "right": "the right one"})
        @rs.Task(retry=rs.RetryPolicy(1))
        def shaky(n):
            if not os.path.exists(str(n)):
                open(str(n), "w")
                raise OSError("not yet")
        class Fan(rs.GraphAsset):
            compose = classmethod(lambda cls, left: left.map(shaky).collect())
        class Feed(rs.ExternalAsset):
            io_handler = "files"
            observe = classmethod(lambda cls: rs.Observation(data_version="etag"))
        first, second = (rs.Asset(lambda: wait_for("seen"), name=n, pool="db") for n in "12")
        RESOURCES = {"files": rs.PickleIOHandler("files")}
        %rivers config resources=RESOURCES pool_limits=db:1
    """)
    cell = kernel.start(IN_A_CELL + "%rivers run")
    kernel.until(lambda: cell.is_done or "waiting for the pool db" in cell.live_text)
    signal("seen")
    kernel.until(lambda: cell.is_done)
    for expected in ("the right one", "fan/shaky[1]", "2 items", "Try 1 failed: OSError: not yet"):
        assert expected in cell.html
    assert "waiting for the pool db" in cell.live_text
    assert "data version etag" in kernel.run("%rivers observe").text


def test_users_text_stays_text(kernel):
    odd = "<b>\"a\": 'b' & 日本 \\"
    kernel.run(f"""
        ODD = {odd!r}
        @rs.Asset(name=ODD, group=ODD)
        def odd():
            print(ODD)
            raise ValueError(ODD + "\\x00\\ud800")
    """)
    cell = kernel.run("%rivers run --no-raise\n%rivers graph --save g.dot\n%rivers status")
    assert "<b>" not in cell.html and "&lt;b&gt;&quot;a&quot;" in cell.html
    assert odd in "".join(ElementTree.fromstring(graph_of(cell.html)).itertext())


def test_help_and_completion(kernel):
    assert "%rivers why" in kernel.run("%rivers help").text
    assert "%rivers run late_rate --force" in kernel.run("%rivers help run").text
    kernel.run("daily = rs.Job('daily', [rs.Asset(lambda: 1, name='x')])")
    kernel.run("sorted_ = rs.Asset(lambda: 1, name='sorted_', group='raw')")
    for line, expected in (
        ("%rivers st", "status"),
        ("%rivers run mi", "middle"),
        ("value = %rivers load mi", "middle"),
        ("%rivers run +mi", "+middle"),
        ("%rivers run --f", "--force"),
        ("%%rivers --f", "--force"),
        ("%rivers run --job ", "daily"),
        ("%rivers run group:r", "group:raw"),
        ("%rivers daemon sto", "stop"),
    ):
        reply = kernel.client.complete(line, reply=True, timeout=60)["content"]
        completed = [line[: reply["cursor_start"]] + match for match in reply["matches"]]
        assert [text.split()[-1] for text in completed] == [expected], line


def test_slips_get_short_errors(kernel):
    assert "magics.py" not in kernel.fail("%%rivers\n1 / 0").traceback
    kernel.run("boom = rs.Asset(lambda: 1 / 0, name='boom')\nopen('notes', 'w').close()")
    assert "Add --inputs" in kernel.fail("%rivers debug boom").traceback
    assert "is a file" in kernel.fail("%rivers config store=notes").traceback


def test_terminal_ipython_gets_clean_text():
    script = "%load_ext rivers\nimport rivers as rs\na = rs.Asset(lambda: print('hi') or 7, name='a')\n%rivers run\n%rivers graph\n"
    command = [
        sys.executable,
        "-m",
        "IPython",
        "--simple-prompt",
        "--no-banner",
        "--HistoryManager.enabled=False",
    ]
    done = subprocess.run(
        command, input=script, capture_output=True, text=True, env=user_environment()
    )
    assert re.search(r"✓ a  7  \(.*\)\n    hi\n1 ran", done.stdout), done.stdout
    assert (
        "a (fresh)" in done.stdout
        and "<" not in done.stdout
        and "Traceback" not in done.stdout + done.stderr
    )
