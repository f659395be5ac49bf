"""What works in a cell works in a step."""

from pathlib import Path

import pytest
from support.signals import IN_A_CELL, signal


def on_workers(kernel, arguments=""):
    cell = kernel.run(f"%rivers run {arguments}")
    assert "in process" not in cell.html, cell.text
    return cell


def test_a_loaded_instance_uses_the_live_class(kernel):
    kernel.run(
        "RATE = 1\nclass Model:\n    def rate(self): return RATE\nmodel = rs.Asset(lambda: Model(), name='model')"
    )
    on_workers(kernel)
    kernel.run("loaded = %rivers load model\nRATE = 2")
    assert kernel.value("(loaded.rate(), Model().rate(), type(loaded) is Model)") == (2, 2, True)


def test_a_dataclass_with_enum_keys_survives_its_cell_and_a_restart(start_kernel):
    types = """
        import dataclasses, enum
        class Colour(enum.Enum):
            RED = 1
        @dataclasses.dataclass
        class Paint:
            litres: dict
    """
    assets = """
        paint = rs.Asset(lambda: Paint({Colour.RED: 5}), name="paint")
        check = rs.Asset(lambda paint: (isinstance(paint, Paint), paint.litres[Colour.RED]), name="check")
    """
    for expected in ({"paint", "check"}, set()):
        kernel = start_kernel()
        kernel.run(types)
        kernel.run(assets)
        assert kernel.ran() == expected
        kernel.run(types)
        on_workers(kernel, "check --force")
        kernel.run("loaded = %rivers load paint")
        assert (
            kernel.load("check")
            == kernel.value("(isinstance(loaded, Paint), loaded.litres[Colour.RED])")
            == (True, 5)
        )
        kernel.close()


def test_validators_caches_cached_properties_and_queries(kernel):
    kernel.run("""
        import functools, pickle, pandas as pd, pydantic
        RATE = 1
        class Settings(pydantic.BaseModel):
            word: str = "a"
            @pydantic.field_validator("word")
            @classmethod
            def shout(cls, word): return word.upper() * RATE
        @functools.lru_cache
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        class Lazy:
            @functools.cached_property
            def value(self): return 7
        def work(config):
            rows = len(pd.DataFrame({"a": [1, 2, 3]}).query("a > @RATE"))
            return config.word, Settings(word="c").word, fib(50), pickle.loads(pickle.dumps(Lazy())).value, rows
        @rs.Asset
        def result(ctx: rs.AssetExecutionContext[Settings]): return work(ctx.config)
    """)
    on_workers(kernel, "--config result.word=b")
    assert kernel.load("result --stale") == kernel.value("work(Settings(word='b'))")


def test_each_step_starts_from_the_kernels_globals_and_changes_none(kernel):
    kernel.run("""
        SEEN = []
        class Counter: count = 0
        def bump():
            SEEN.append(1)
            Counter.count += 1
            return len(SEEN), Counter.count
        a, b = (rs.Asset(bump, name=name) for name in "ab")
    """)
    on_workers(kernel, "--workers 1")
    assert (kernel.load("a"), kernel.load("b"), kernel.value("SEEN")) == ((1, 1), (1, 1), [])


@pytest.mark.parametrize(
    ("held", "use"),
    [
        ("sqlite3.connect(':memory:')", "held.execute('SELECT 1').fetchone()[0]"),
        ("open('log', 'w')", "held.write('x')"),
    ],
)
def test_an_unpicklable_global_keeps_its_step_in_process_and_is_named(kernel, held, use):
    kernel.run(
        f"import sqlite3\nheld = {held}\ndef helper(): return {use}\none = rs.Asset(lambda: helper(), name='one')"
    )
    assert "Ran in process: `held` cannot be pickled" in kernel.run("%rivers run").text
    assert kernel.load("one") == 1


def test_directory_environment_path_and_local_modules_are_the_kernels(kernel, tmp_path):
    kernel.run("first = rs.Asset(lambda: 1, name='first')\n%rivers run")
    module = tmp_path / "lib" / "local.py"
    module.parent.mkdir()
    module.write_text("N = 1\ndef f(): return N, 'old'")
    kernel.run("""
        import importlib, os, sys
        sys.path.append(os.path.abspath("lib"))
        os.chdir("lib")
        os.environ["WORD"] = "set"
        import local
        def look(): return os.getcwd(), os.environ["WORD"], local.f()
        seen = rs.Asset(lambda: look(), name="seen")
    """)
    for text, action, expected in (
        ("N = 2\ndef f(): return N, 'edited before its first run'", "", (1, "old")),
        ("N = 3\ndef f(): return N, 'edited again'", "", (1, "old")),
        ("N = 4\ndef f(): return N, 'new'", "importlib.reload(local)", (4, "new")),
    ):
        module.write_text(text)
        kernel.run(action + "\n%rivers run seen --force")
        assert (
            kernel.load("seen") == kernel.value("look()") == (str(module.parent), "set", expected)
        )
    on_workers(kernel, "seen --force")


def test_steps_do_not_share_the_draws_of_a_global_generator(kernel):
    kernel.run(
        "import numpy as np\nrng = np.random.default_rng(0)\na, b, c = (rs.Asset(lambda: rng.random(), name=n) for n in 'abc')"
    )
    on_workers(kernel)
    assert len(set(map(kernel.load, "abc"))) == 3


def test_a_notebook_exception_keeps_its_type_message_and_line(kernel):
    kernel.run("""
        class Refused(Exception):
            def __init__(self, who, why):
                super().__init__(f"{who} said {why}")
        @rs.Asset
        def asker():
            raise Refused("bank", "no")
    """)
    traceback = kernel.fail("%rivers run").traceback
    assert "Refused: bank said no" in traceback and "Cell In[2], line 6" in traceback
    cell = kernel.fail("rivers_jupyter.workspace().repo.materialize()")
    assert cell.error["ename"] == "Refused" and "Cell In[2], line 6" in cell.traceback


@pytest.mark.parametrize("executor", ["parallel", "in_process"])
def test_all_that_a_step_says_appears_live_under_it_and_in_history(kernel, executor):
    kernel.run(IN_A_CELL)
    kernel.run("""
        import logging, subprocess, sys, warnings
        import matplotlib.pyplot as plt, pandas as pd
        from IPython.display import HTML, display as show
        from tqdm import tqdm
        logging.getLogger("mine").setLevel("INFO")
        warnings.filterwarnings("ignore", "hushed")
        @rs.Asset
        def chatty():
            print("said-print")
            logging.getLogger("mine").info("said-log")
            warnings.warn("said-warning")
            warnings.warn("hushed")
            display(pd.DataFrame({"said-frame": [1]}))
            show(HTML("<i>said-html</i>"))
            for _ in tqdm(range(3), desc="said-bar"): pass
            plt.plot([1, 2])
            plt.show()
            subprocess.run([sys.executable, "-c", "print('said-program')"])
            wait_for("seen")
            plt.plot([2, 1])
    """)
    said = [
        f"said-{kind}"
        for kind in ("print", "log", "warning", "frame", "html", "bar: 100%", "program")
    ]
    cell = kernel.start(f"result = %rivers run --executor {executor}")
    kernel.until(
        lambda: cell.is_done or all(text in cell.live_text for text in [*said, "image/png"])
    )
    assert not cell.is_done
    signal("seen")
    kernel.until(lambda: cell.is_done)
    assert (cell.streams, len(cell.displays), cell.html.count("image/png")) == ("", 1, 2)
    replayed = kernel.run(f"%rivers runs {kernel.value('result.run_id')}").html
    assert all(text in cell.html and text in replayed for text in said) and "hushed" not in replayed
    assert cell.html.count("said-bar") == 1
    assert kernel.run("print('next cell')").text == "next cell\n"


def test_figure_style_and_notebook_progress_bars_carry_over(kernel):
    kernel.run("""
        import matplotlib.pyplot as plt
        from tqdm.notebook import tqdm
        plt.rcParams["lines.linewidth"] = 9
        width = rs.Asset(lambda: [plt.plot([1])[0].get_linewidth() for _ in tqdm([1])], name="width")
    """)
    assert "100%" in on_workers(kernel).html
    assert kernel.load("width") == [9]


@pytest.mark.parametrize("executor", ["parallel", "in_process"])
def test_hooks_append_raise_and_print_in_order_once_each(kernel, executor):
    kernel.run("""
        seen = []
        @rs.Hook.success
        def note(context): seen.append(context.output)
        @rs.Hook.success
        def fail(context): raise OSError("hook trouble")
        @rs.Hook.success
        def tell(context): print("told", seen)
        one = rs.Asset(lambda: 1, name="one", hooks=[note, fail, tell])
    """)
    text = kernel.run(f"%rivers run --executor {executor}").text
    assert 0 < text.index("[fail] OSError: hook trouble") < text.index("[tell] told [1]")
    assert (kernel.value("seen"), text.count("told"), kernel.states()) == ([1], 1, {"one": "fresh"})


def test_joblib_and_async_steps_work_from_a_cell(kernel):
    kernel.run("""
        import asyncio, joblib, os
        def square(n): return n * n, os.getpid()
        @rs.Asset
        def squares():
            results = joblib.Parallel(2)(joblib.delayed(square)(n) for n in range(4))
            assert os.getpid() not in dict(results).values()
            return sum(n for n, _ in results)
        @rs.Asset
        async def awaited(squares):
            await asyncio.sleep(0)
            return squares
    """)
    on_workers(kernel)
    assert kernel.load("awaited") == 14


def test_debug_stops_on_the_users_line_with_real_inputs(kernel):
    kernel.run("""
        import json
        text = rs.Asset(lambda: "{broken", name="text")
        @rs.Asset
        def parsed(text):
            length = len(text)
            return json.loads(text)
    """)
    kernel.fail("%rivers run")
    kernel.run("inputs = %rivers debug parsed --inputs")
    assert kernel.value("inputs") == {"text": "{broken"}
    cell = kernel.start("%rivers debug parsed", stdin=True)
    for command in ("p 'length is', length", "q"):
        kernel.client.get_stdin_msg(timeout=60)
        kernel.client.input(command)
    kernel.until(lambda: cell.is_done)
    assert cell.error is None and "('length is', 7)" in cell.streams
    assert kernel.value("len(rivers_jupyter.workspace().repo.storage.get_runs())") == 1
    assert not list(Path(".rivers/values").iterdir())


def test_a_process_pool_works_from_a_cell(kernel):
    kernel.run("""
        import multiprocessing
        def square(n): return n * n
        @rs.Asset
        def squares():
            with multiprocessing.Pool(2) as pool:
                display("pooled", display_id=True).update("updated")
                return pool.map(square, [1, 2])
    """)
    assert "updated" in on_workers(kernel).text
    assert kernel.load("squares") == [1, 4]
