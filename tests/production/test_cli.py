import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from support.lab import write_notebook
from support.signals import IN_A_CELL, wait_for

TOUR = Path(__file__).parents[2] / "notebooks" / "01-tour.ipynb"
MODULE = """
import rivers as rs
from pathlib import Path
print("loading")

@rs.Asset(partitions_def=rs.PartitionsDefinition.static_(["a", "é"]),
          actions=[rs.AssetAction("drop", rs.Outcome.Unmaterialize)(lambda: None)])
def letters(ctx):
    print("making", ctx.partition_key)
    return ctx.partition_key

@rs.Asset
def size():
    return 10 // len(Path("data.txt").read_text())

repo = rs.CodeRepository([letters, size])
if __name__ == "__main__":
    raise SystemExit("This is for `python`, not for `rivers`.")
"""


def test_the_tour_runs_with_no_server(cli):
    shutil.copy(TOUR, ".")
    done = cli("run", TOUR.name)
    assert "12 ran" in done.stdout and "23.7% of flights were late" in done.stdout
    assert "Skipped cell" in done.stderr and " running" in done.stderr
    assert "12 up to date" in cli("run", TOUR.name).stdout


@pytest.mark.parametrize("suffix", [".py", ".IPYNB"])
def test_every_command_on_a_file_saved_on_windows(cli, suffix):
    folder = Path("mes données")
    folder.mkdir()
    file, data = folder / f"é pipeline{suffix}", folder / "data.txt"
    text = MODULE.replace("\n", "\r\n")
    if suffix != ".py":
        cells = (
            "%load_ext rivers\r\n%rivers config workers=1\r\n",
            text.partition("if __name__")[0],
            "%rivers run\r\n",
        )
        text = nbformat.writes(
            nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)])
        )
    file.write_bytes(text.encode("utf-8-sig"))

    def ask(command, *words, **options):
        return json.loads(cli(command, file, *words, "--json", **options).stdout)

    data.write_text("")
    failure = cli("run", file, "size", code=1).stderr
    assert "ZeroDivisionError" in failure and 'return 10 // len(Path("data.txt")' in failure
    assert f"rivers debug '{file}' size" in failure
    assert ask("run", "size", code=1)["failed_assets"][0][0] == "size"
    data.write_text("ab")
    assert ask("backfill", "--from", "é")["partition_keys"] == ["é"]
    assert ask("logs", "letters")[0]["text"] == "making é\n"
    assert (
        ask("run")["materialized_assets"] == ["letters", "size"] and (folder / ".rivers").is_dir()
    )
    data.write_text("abc")
    assert "the file `data.txt` changed" in cli("why", file, "size").stdout
    assert "Add --yes" in cli("action", file, "drop", "--partition", "a", code=2).stderr
    assert ask("action", "drop", "--partition", "a", "--yes")["success"]
    assert ask("status")["letters"]["partitions"] == {"a": "missing", "é": "fresh"}
    assert [run["action"] for run in ask("runs")] == ["drop", None, None, None, None]
    assert [step["states"] for step in ask("graph", "--save", "graph.svg")][1] == {"size": "stale"}
    assert Path("graph.svg").exists()


def test_a_notebook_shares_its_results_and_skips_what_it_must(start_kernel, cli):
    cells = [
        "%load_ext rivers_jupyter\n%matplotlib inline\nimport rivers as rs\nSIZE = 2",
        "%%rivers\n@rs.Asset\ndef rows():\n    return [0] * SIZE",
        "table = %rivers load rows",
        "open('leak', 'w').write(str(table))",
        "open('skipped', 'w')",
        "table = 1\nmore = rs.Asset(lambda rows: len(rows) + table, name='more')",
    ]
    write_notebook("report.ipynb", *cells)
    notebook = nbformat.read("report.ipynb", 4)
    notebook.cells[4].metadata.tags = ["rivers-skip"]
    nbformat.write(notebook, "report.ipynb")
    kernel = start_kernel(cells[0], name="report.ipynb")
    kernel.run(cells[1])
    done = cli("run", "report.ipynb", "--json")
    assert json.loads(done.stdout)["materialized_assets"] == ["more"]
    assert [line[:14] for line in done.stderr.splitlines() if "Skipped" in line] == [
        "Skipped cell 3",
        "Skipped cell 4",
    ]
    assert not (Path("leak").exists() or Path("skipped").exists())
    kernel.run(cells[5])
    assert kernel.load("more") == 3


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.py", b"def f(:\n", "a.py, line 1: SyntaxError"),
        ("a.py", b"\nimport not_there\n", "a.py, line 2: ModuleNotFoundError"),
        ("a.py", b"x = '\xe9'\n", "a.py, line 1: SyntaxError"),
        ("a.py", b"", "has no CodeRepository"),
        ("a.ipynb", b'{"cells": [', "a.ipynb is not a notebook"),
        ("a.ipynb", b"[]", "a.ipynb is not a notebook"),
        (
            "a.ipynb",
            b'{"cells": [{"cell_type": "code", "source": ["\\n", "1 / 0"]}]}',
            "a.ipynb, cell 1, line 2: ZeroDivisionError",
        ),
        ("a.txt", b"", "neither a .py nor an .ipynb"),
        ("gone.py", None, "does not exist"),
    ],
)
def test_a_broken_file_gets_one_line(cli, name, content, words):
    if content is not None:
        Path(name).write_bytes(content)
    (line,) = cli("run", name, code=2).stderr.splitlines()
    assert words in line


def test_help_and_mistakes(cli):
    assert (
        "backfill" in cli().stdout
        and "rivers run FILE late_rate --force" in cli("help", "run").stdout
    )
    assert "Did you mean 'status'" in cli("stats", "a.py", code=2).stderr
    assert "only for a notebook" in cli("run", "a.py", "--background", code=2).stderr


def test_sigterm_cancels_the_run(cli):
    source = f"import rivers as rs{IN_A_CELL}slow = rs.Asset(lambda: signal('began') or wait_for('never'), name='slow')"
    Path("slow.py").write_text(f"{source}\nrepo = rs.CodeRepository([slow])")
    with subprocess.Popen([Path(sys.executable).with_name("rivers"), "run", "slow.py"]) as process:
        wait_for("began")
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130 and "Canceled" in cli("runs", "slow.py").stdout


def test_the_definitions_in_a_skipped_cell_still_count(cli):
    cells = [
        "%load_ext rivers_jupyter\nimport rivers as rs\nAGE = {}\na = rs.Asset(lambda: 'old', name='a')",
        "@rs.Asset\ndef a():\n    return AGE['k']\nAGE['k'] = 'new'\nv = %rivers load a\nopen('leak', 'w')",
    ]
    write_notebook("n.ipynb", *cells)
    assert "already loaded" not in cli("run", "n.ipynb").stderr
    assert "new" in cli("show", "n.ipynb", "a").stdout and not Path("leak").exists()


def test_another_programs_output_stays_out_of_the_json(cli):
    write_notebook(
        "n.ipynb",
        "import os, rivers as rs\nos.system('echo noise')\na = rs.Asset(lambda: 1, name='a')",
    )
    assert json.loads(cli("run", "n.ipynb", "--json").stdout)["materialized_assets"] == ["a"]
