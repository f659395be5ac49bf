"""Edits that make other tools serve an old result, each in a real kernel."""

import http.server
import threading
from pathlib import Path

import pytest
from support.kernel import PREAMBLE

BYSTANDER = "bystander = rs.Asset(lambda: 0, name='bystander')\n"


def test_a_number_in_a_verb_and_a_decorators_argument(kernel):
    source = """
        import functools
        def times(factor):
            return lambda f: functools.wraps(f)(lambda *args: factor * f(*args))
        class Scaled(rs.Asset):
            @classmethod
            @times({})
            def materialize(cls): return {}
    """
    for factor, number in ((1, 1), (1, 2), (3, 2)):
        kernel.run(source.format(factor, number))
        assert (kernel.ran(), kernel.load("scaled")) == ({"scaled"}, factor * number)


def test_a_helper_a_local_file_a_bases_method_and_a_class_attribute(kernel):
    Path("local.py").write_text("def inner(): return 1")
    base = "class Base(rs.Asset):\n    @classmethod\n    def part(cls): return {}"
    kernel.run(
        "import importlib, local\ndef helper(): return local.inner() + 10\n"
        + BYSTANDER
        + base.format(100)
    )
    kernel.run(
        "class Sum(Base):\n    extra = 1000\n    materialize = classmethod(lambda cls: helper() + cls.part() + cls.extra)"
    )
    kernel.ran()
    for edit, reason, total in (
        (
            "def helper(): return local.inner() + 20",
            "+def helper(): return local.inner() + 20",
            1121,
        ),
        (
            "open('local.py', 'w').write('def inner(): return 2 ')\nimportlib.reload(local)",
            "`local.inner` changed",
            1122,
        ),
        (base.format(200), "`Base.part` changed", 1222),
        ("Sum.extra = 2000", "`Sum.extra`: 1000 → 2000", 2222),
    ):
        kernel.run(edit)
        assert kernel.states() == {"sum": "stale", "bystander": "fresh"}
        assert reason in kernel.run("%rivers why sum").text
        assert (kernel.ran(), kernel.load("sum")) == ({"sum"}, total)


def test_globals_rebound_appended_to_and_changed_in_one_cell(kernel):
    kernel.run("seen = rs.Asset(lambda: (LATER, ITEMS[-1], int(BIG.n.sum())), name='seen')")
    kernel.run("import pandas as pd\nLATER, ITEMS, BIG = 1, [1], pd.DataFrame({'n': [0] * 10**6})")
    kernel.ran()
    for edit, expected in (
        ("LATER = 2", (2, 1, 0)),
        ("ITEMS.append(2)", (2, 2, 0)),
        ("BIG.loc[654_321, 'n'] = 2", (2, 2, 2)),
    ):
        kernel.run(edit)
        assert (kernel.ran(), kernel.load("seen")) == ({"seen"}, expected)


def test_lookalike_inputs_differ_and_equal_ones_do_not(kernel):
    kernel.run(
        "import numpy as np, pandas as pd\ndown = rs.Asset(lambda up: repr(up), name='down')"
    )
    frame = "pd.DataFrame({'a': [1, 2], 'b': ['x', 'y']})"
    for value in (
        "1",
        "1.0",
        "'1'",
        "np.arange(4)",
        "np.arange(4).reshape(2, 2)",
        frame + ".rename(columns=str.upper)",
        frame,
    ):
        kernel.run(f"up = rs.Asset(lambda: {value}, name='up')")
        assert kernel.ran() == {"up", "down"}
    kernel.run(
        "up = rs.Asset(lambda: pd.DataFrame([(1, 'x'), (2, 'y'), (3, 'z')], columns=['a', 'b']).head(2), name='up')"
    )
    assert kernel.ran() == {"up"}


@pytest.mark.parametrize(
    "total",
    [
        "sum(pd.read_csv(path).n.sum() for path in glob.glob(f'{FOLDER}/*.csv'))",
        "pl.read_csv(f'{FOLDER}/*.csv')['n'].sum()",
        "duckdb.sql(f\"SELECT sum(n) FROM '{FOLDER}/*.csv'\").fetchall()[0][0]",
    ],
)
def test_a_csv_rewritten_at_the_same_length_and_a_file_added(kernel, total):
    Path("data").mkdir()
    kernel.run(
        f"import duckdb, glob, pandas as pd, polars as pl\nFOLDER = 'data'\ntotal = rs.Asset(lambda: int({total}), name='total')"
    )
    for file, number, expected in (("a", 1, 1), ("a", 2, 2), ("b", 3, 5)):
        Path(f"data/{file}.csv").write_text(f"n\n{number}\n")
        assert (kernel.ran(), kernel.load("total"), kernel.ran()) == ({"total"}, expected, set())


def test_a_server_whose_answer_changes(kernel):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        kernel.run(f"""
            from urllib.request import urlopen
            fetched = rs.Asset(lambda: urlopen("http://127.0.0.1:{server.server_port}/answer").read(), name="fetched")
            text = rs.Asset(lambda fetched: fetched.decode(), name="text")
        """)
        for answer in ("one", "two"):
            Path("answer").write_text(answer)
            assert (kernel.ran(), kernel.states()["fetched"]) == ({"fetched", "text"}, "snapshot")
            cell = kernel.run("value = %rivers load text")
            assert kernel.value("value") == answer and "text is as of" in cell.text
        assert kernel.run("%rivers run text").text.count("(as of ") == 2
        server.shutdown()


def test_comments_other_cells_a_restart_and_another_executor_run_nothing(start_kernel):
    shared = "import dataclasses, math\nWORDS = {'a', 'b', 'c', 'd'}\n@dataclasses.dataclass\nclass Box:\n    held: set\n"
    first = start_kernel(PYTHONHASHSEED="1")
    first.run(
        shared
        + "@rs.Asset\ndef boxed(): return Box({w for w in WORDS if w in {'a', 'c', 'x'}}), math.sqrt(4)"
    )
    first.run("size = rs.Asset(lambda boxed: len(boxed[0].held), name='size')")
    assert first.ran() == {"boxed", "size"}
    first.close()
    second = start_kernel(PYTHONHASHSEED="2")
    second.run("size = rs.Asset(lambda boxed: len(boxed[0].held), name='size')\n" + shared)
    second.run(
        "@rs.Asset\ndef boxed():\n    'Docs.'\n    # A note.\n    return (Box({w for w in WORDS\n if w in {'a', 'c', 'x'}}),\n math.sqrt(4))"
    )
    assert second.ran("--executor in_process") == set()
    assert second.ran("boxed --force --executor in_process") == {"boxed"} and second.ran() == set()


def test_mutation_by_a_consumer_or_a_cell_reaches_no_other_reader(kernel):
    kernel.run("""
        import numpy as np
        ones = rs.Asset(lambda: np.ones(2_000_000), name="ones")
        vandal = rs.Asset(lambda ones: ones.fill(0), name="vandal")
        %rivers run --executor in_process
        loaded = %rivers load ones
        loaded[:] = 5
        total = rs.Asset(lambda ones: int(ones.sum()), name="total")
    """)
    assert (kernel.ran(), kernel.load("total")) == ({"total"}, 2_000_000)


def test_a_deleted_and_a_truncated_value_are_rebuilt(kernel):
    kernel.run("a, b = (rs.Asset(lambda n=n: n * 100_000, name=n) for n in 'ab')\n" + BYSTANDER)
    kernel.ran()
    first, second = Path(".rivers/values").glob("*/*")
    first.unlink()
    second.write_bytes(second.read_bytes()[:500])
    assert "gone or damaged" in kernel.run("%rivers why a").text
    assert (kernel.ran(), kernel.load("a"), kernel.load("b")) == (
        {"a", "b"},
        "a" * 100_000,
        "b" * 100_000,
    )


def test_two_notebooks_in_one_folder_each_get_their_own_value(start_kernel):
    source = PREAMBLE + "\nname = rs.Asset(lambda: {!r}, name='name')\n" + BYSTANDER
    kernels = {
        word: start_kernel(source.format(word), name=f"{word}.ipynb") for word in ("one", "two")
    }
    assert [kernel.ran() for kernel in kernels.values()] == [{"name", "bystander"}, {"name"}]
    for word, kernel in kernels.items():
        assert (
            kernel.load("name")
            == kernel.value("rivers_jupyter.workspace().repo.load_node('name')")
            == word
        )
