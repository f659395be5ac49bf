import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from support.signals import calls, count_call, signal, wait_for

LIBRARIES = """
import duckdb, functools, glob, sqlite3, numpy as np, pandas as pd, polars as pl
import pyarrow.csv, pyarrow.dataset, pyarrow.parquet as pq
from concurrent.futures import ThreadPoolExecutor
from polars import read_csv
def at(kind): return f"{'data'}/{'t' * 2}." + kind
"""


def write_data(number):
    Path("data").mkdir(exist_ok=True)
    frame = pd.DataFrame({"n": [number]})
    frame.to_csv("data/tt.csv", index=False)
    frame.to_parquet("data/tt.parquet")
    Path("parts").mkdir(exist_ok=True)
    frame.to_parquet("parts/one.parquet")
    np.save("data/tt.npy", frame.n)
    with closing(sqlite3.connect("data/tt.db")) as connection:
        frame.to_sql("t", connection, if_exists="replace")
    with duckdb.connect("data/tt.duck") as connection:
        connection.execute("CREATE OR REPLACE TABLE t AS FROM frame")
    if not Path("data/tt.views").exists():
        with duckdb.connect("data/tt.views") as connection:
            connection.execute("CREATE VIEW v AS FROM 'data/tt.csv'")


@pytest.mark.parametrize(
    "reading",
    [
        "open(at('csv')).read()[2]",
        "Path(at('csv')).read_text()[2]",
        "ThreadPoolExecutor().submit(Path(at('csv')).read_text).result()[2]",
        "pd.read_csv(at('csv')).n[0]",
        "pd.read_parquet(at('parquet')).n[0]",
        "pd.read_parquet('parts').n[0]",
        "np.load(at('npy'))[0]",
        "np.loadtxt(at('csv'), skiprows=1)",
        "pl.read_csv(at('csv')).item()",
        "read_csv(at('csv')).item()",
        "pl.scan_parquet(Path(at('parquet'))).collect().item()",
        "pl.read_csv(source='data/*.' + 'csv').item()",
        "pyarrow.csv.read_csv(at('csv'))['n'][0].as_py()",
        "pq.read_table(at('parquet'))['n'][0].as_py()",
        "pq.ParquetFile(at('parquet')).read()['n'][0].as_py()",
        "pyarrow.dataset.dataset('parts').to_table()['n'][0].as_py()",
        "duckdb.sql(f\"FROM '{at('csv')}'\").fetchall()[0][0]",
        "duckdb.connect().execute('FROM read_parquet(?)', [at('parquet')]).fetchall()[0][0]",
        "duckdb.sql(f\"-- don't\\nSELECT n, '' FROM read_csv('{at('c')}*')\").fetchall()[0][0]",
        "duckdb.connect(at('views'), read_only=True).sql('FROM v').fetchall()[0][0]",
        "pl.sql(f\"SELECT n FROM read_csv('{at('csv')}')\").collect().item()",
        "sqlite3.connect(':memory:').execute(\"ATTACH 'data/tt.db' AS o\").execute('SELECT n FROM o.t').fetchone()[0]",
        "duckdb.read_csv(at('csv')).fetchall()[0][0]",
        "duckdb.connect(at('duck'), read_only=True).sql('FROM t').fetchall()[0][0]",
        "sqlite3.connect(at('db')).execute('SELECT n FROM t').fetchone()[0]",
    ],
)
def test_a_file_that_was_read_is_tracked(cells, reading):
    write_data(1)
    cells(LIBRARIES + f"reader = rs.Asset(lambda: int({reading}), name='reader')")
    assert (cells.update(), cells.load("reader")) == ({"reader"}, 1)
    Path("data/unrelated.txt").write_text("")
    assert cells.state("reader") == "fresh", cells.why("reader")
    write_data(2)
    assert (cells.update(), cells.load("reader")) == ({"reader"}, 2)


def test_a_remembered_read_is_still_tracked(cells):
    write_data(1)
    cells(LIBRARIES + "@functools.cache\ndef read(): return open(at('csv')).read()\nread()")
    cells("a, b = (rs.Asset(lambda: read(), name=name) for name in 'ab')")
    cells.update()
    write_data(2)
    assert (cells.update(), cells.load("b")) == ({"a", "b"}, "n\n2\n")


def test_a_lazy_frame_does_not_hide_its_file_from_readers(cells):
    write_data(1)
    cells(LIBRARIES + "plan = rs.Asset(lambda: pl.scan_csv(at('csv')), name='plan')")
    cells("value = rs.Asset(lambda plan: plan.collect().item(), name='value')")
    cells.update()
    write_data(2)
    assert (cells.update(), cells.load("value")) == ({"plan", "value"}, 2)


@pytest.mark.parametrize(
    "looking",
    [
        "len(glob.glob('data/*.txt'))",
        "len(list(Path('data').glob('*.txt')))",
        "len(list(Path().rglob('*.txt')))",
        "len(os.listdir('data'))",
        "len(list(Path('data').iterdir()))",
        "sum(len(files) for _, _, files in os.walk('data'))",
        "os.path.exists(at('txt'))",
        "Path(at('txt')).is_file()",
    ],
)
def test_a_file_that_appears_is_noticed(cells, looking):
    Path("data").mkdir()
    cells(LIBRARIES + f"count = rs.Asset(lambda: int({looking}), name='count')")
    assert (cells.update(), cells.update()) == ({"count"}, set())
    Path("data/tt.txt").write_text("")
    assert (cells.update(), cells.load("count")) == ({"count"}, 1)


def test_touching_a_file_changes_nothing_but_changing_directory_can(cells):
    for folder in (".", "other"):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "in.txt").write_text(folder)
    cells("text = rs.Asset(lambda: Path('in.txt').read_text(), name='text')")
    cells.update()
    os.utime("in.txt", (1, 1))
    assert cells.update() == set()
    os.chdir("other")
    assert (cells.update(), cells.load("text")) == ({"text"}, "other")


@pytest.mark.parametrize(
    "writing",
    [
        "Path(at('out')).write_text(str(N))",
        "pl.DataFrame({'n': [N]}).write_parquet(at('out'))",
        "duckdb.sql(f\"COPY (SELECT {N}) TO '{at('out')}'\")",
        "Path('data/tmp').write_text(str(N)), os.replace('data/tmp', at('out'))",
    ],
)
def test_a_written_file_must_stay_as_written_and_is_never_undone(cells, writing):
    Path("data").mkdir()
    cells(LIBRARIES + f"N = 1\nwriter = rs.Asset(lambda: ({writing}, 0)[-1], name='writer')")
    assert (cells.update(), cells.update()) == ({"writer"}, set())
    Path("data/tt.out").unlink()
    assert cells.why("writer") == "its output file `data/tt.out` changed"
    assert cells.update() == {"writer"}
    for number in (2, 1):
        cells(f"N = {number}")
        assert cells.update() == {"writer"}


def test_a_steps_temporary_files_are_not_inputs(cells):
    cells("""
        import tempfile
        @rs.Asset
        def scratch():
            with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
                Path(folder, "a").write_text("a")
                return os.listdir(folder), open(file.name).read(), len(dict(os.environ)) > 0
    """)
    assert (cells.update(), cells.why("scratch")) == ({"scratch"}, "")


def test_a_file_that_is_only_appended_to_is_neither_input_nor_output(cells):
    cells("logger = rs.Asset(lambda: open('run.log', 'a').write('x'), name='logger')")
    cells.update()
    Path("run.log").write_text("other lines")
    assert cells.update() == set()


@pytest.mark.parametrize(
    ("reaching", "reason"),
    [
        ("__import__('subprocess').run(['true']).returncode", "another program"),
        ("__import__('datetime').date.today().year", "the clock"),
        ("time.time() > 0", "the clock"),
        ("time.strftime('%Y')", "the clock"),
        ("str(db)", "the resource `db`"),
    ],
)
def test_what_cannot_be_checked_is_a_snapshot(cells, reaching, reason):
    parameter = "db" if "db" in reaching else ""
    cells(f"""
        import time
        RESOURCES = {{"db": 1}}
        source = rs.Asset(lambda {parameter}: {reaching}, name="source")
        reader = rs.Asset(lambda source: source, name="reader")
    """)
    cells.update()
    statuses = cells.repo.status()
    assert (statuses["source"].state, reason in cells.why("source")) == ("snapshot", True)
    assert statuses["reader"].as_of == statuses["source"].as_of > 0
    assert (cells.update(), cells.update("source"), cells.update("reader")) == (
        {"source"},
        {"source"},
        set(),
    )


def test_the_cache_setting_overrides_snapshots(cells, monkeypatch):
    cells("""
        import time
        trusted = rs.Asset(lambda: time.time(), name="trusted", cache=True)
        hourly = rs.Asset(lambda: time.time(), name="hourly", cache="1h")
        always = rs.Asset(lambda: 1, name="always", cache=False)
        reader = rs.Asset(lambda hourly, always: 1, name="reader")
    """)
    cells.update()
    assert cells.update() == cells.update("reader") == {"always"}
    later = time.time_ns() + 3601 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert cells.why("hourly") == "it is older than cache='1h'"
    assert cells.update("trusted", "reader") == {"hourly", "always", "reader"}


def test_a_sink_runs_again_only_when_stale_and_is_never_undone(cells):
    cells.names["count_call"] = count_call
    cells(
        "import time\nN = 1\nsink = rs.Asset(lambda: (count_call('sink'), time.time(), N, None)[-1], name='sink')"
    )
    assert (cells.update(), cells.update()) == ({"sink"}, set())
    for number in (2, 1):
        cells(f"N = {number}")
        cells.update()
    assert calls("sink") == 3


@pytest.mark.parametrize("library", ["sqlite3", "duckdb"])
def test_steps_that_share_a_database_do_not_set_each_other_off(cells, library):
    cells(f"""
        import contextlib, {library} as engine
        N = 1
        def execute(*statements):
            with contextlib.closing(engine.connect("shared.db")) as connection:
                rows = [connection.execute(statement).fetchall() for statement in statements]
                connection.commit()
            return rows[-1]
        def fill(table, query):
            execute(f"DROP TABLE IF EXISTS {{table}}", f"CREATE TABLE {{table}} AS {{query}}")
            return "done"
        a = rs.Asset(lambda: fill("a", f"SELECT {{N}}"), name="a")
        b = rs.Asset(lambda a: fill("b", "SELECT * FROM a"), name="b")
    """)
    assert (cells.update(), cells.update()) == ({"a", "b"}, set())
    cells("N = 2")
    assert (cells.update(), cells.update()) == ({"a", "b"}, set())
    assert cells.names["execute"]("SELECT * FROM b", "DROP TABLE b", "SELECT * FROM a") == [(2,)]
    assert cells.update() == {"a", "b"}


@pytest.mark.parametrize("exists", [True, False])
def test_a_folder_that_a_native_writer_fills_is_an_output(cells, exists):
    if exists:
        Path("out").mkdir()
    cells(
        LIBRARIES
        + "parts = rs.Asset(lambda: pd.DataFrame({'k': [1], 'n': [2]}).to_parquet('out', partition_cols=['k']), name='parts')"
    )
    assert (cells.update(), cells.update()) == ({"parts"}, set())
    shutil.rmtree("out")
    assert (cells.update(), len(pd.read_parquet("out"))) == ({"parts"}, 1)


def test_the_newest_file_in_a_folder(cells):
    Path("in").mkdir()
    for age, name in enumerate("ab"):
        Path("in", name).touch()
        os.utime(f"in/{name}", (age, age))
    cells(
        "newest = rs.Asset(lambda: max(os.scandir('in'), key=lambda e: e.stat().st_mtime).name, name='newest')"
    )
    cells.update()
    os.utime("in/a", (9, 9))
    assert (cells.update(), cells.load("newest")) == ({"newest"}, "a")


@pytest.mark.parametrize(
    "reading",
    [
        "Settings().region",
        "next((os.environ[k] for k in os.environ if k.startswith('RIVERS_R')), 'none')",
    ],
)
def test_variables_that_are_read_in_bulk(cells, monkeypatch, reading):
    cells("""
        from pydantic_settings import BaseSettings
        class Settings(BaseSettings, env_prefix="RIVERS_"):
            region: str = "none"
    """)
    cells(f"region = rs.Asset(lambda: {reading}, name='region')")
    assert (cells.update(), cells.update()) == ({"region"}, set())
    monkeypatch.setenv("RIVERS_REGION", "north")
    assert (cells.update(), cells.load("region")) == ({"region"}, "north")


def test_a_variable_that_a_worker_sets_for_itself_is_no_input(cells):
    cells(
        "own = rs.Asset(lambda: os.environ.setdefault('RIVERS_OWN', 'x') and os.environ['RIVERS_OWN'], name='own', metadata={'rivers/executor': 'parallel'})"
    )
    assert (cells.update(), cells.update()) == ({"own"}, set())


@pytest.mark.parametrize(
    "reading",
    [
        "pd.read_csv('data/tt.csv').n[0]",
        "pl.read_csv(at('csv')).item()",
        "sqlite3.connect(at('db')).execute('SELECT n FROM t').fetchall()[0][0]",
    ],
)
def test_a_file_that_changes_while_the_step_runs_leaves_it_stale(cells, reading):
    write_data(1)
    cells(
        LIBRARIES
        + "import time\ndef pause():\n  open('read.signal', 'a').close()\n  while not os.access('saved.signal', os.F_OK): time.sleep(0.005)"
    )
    cells(f"reader = rs.Asset(lambda: (int({reading}), pause())[0], name='reader')")
    handle = cells.repo.submit()
    wait_for("read")
    write_data(2)
    signal("saved")
    handle.wait()
    assert (cells.update(), cells.load("reader")) == ({"reader"}, 2)


@pytest.mark.parametrize(
    "query",
    [
        "f\"ATTACH '{at('db')}' AS o\"",
        "'attach database ? as o', [at('db')]",
        "'SELECT date()'",
        "\"SELECT strftime('%s')\"",
    ],
)
def test_what_sqlite_reaches_unseen_makes_a_snapshot(cells, query):
    write_data(1)
    reading = f"sqlite3.connect(':memory:').execute({query}).fetchall()"
    cells(LIBRARIES + f"reader = rs.Asset(lambda: {reading}, name='reader')")
    assert (cells.update(), cells.state("reader")) == ({"reader"}, "snapshot")


def test_a_stored_value_that_is_altered_is_made_again_and_one_that_is_copied_is_not(cells):
    cells("large = rs.Asset(lambda: b'x' * 100_000, name='large')")
    cells.update()
    (file,) = Path(".rivers/values").glob("*/*")
    later = (file.stat().st_mtime + 60,) * 2
    os.utime(file, later)
    assert cells.update() == set()
    file.write_bytes(file.read_bytes().replace(b"xx", b"yy", 1))
    os.utime(file, later)
    assert (cells.update(), cells.load("large")) == ({"large"}, b"x" * 100_000)
