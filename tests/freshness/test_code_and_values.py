import ast
import decimal
import importlib
import re
import textwrap
from pathlib import Path

import pytest

import rivers as rs

ASSET = "\n@rs.Asset\ndef result():\n    return {}\n"


@pytest.mark.parametrize(
    ("setup", "expression", "old", "new"),
    [
        ("def f(x=OLD): return x", "f()", 1, 2),
        ("def f(*, x=OLD): return x", "f()", 1, 2),
        ("def make(n): return lambda: n\nf = make(OLD)", "f()", 1, 2),
        ("def make(n): return lambda: n\nf, g = make(OLD), make(3 - OLD)", "f() - 0 * g()", 1, 2),
        ("import functools\nf = functools.partial(lambda x: x, OLD)", "f()", 1, 2),
        ("import functools\n@functools.lru_cache\ndef f(): return OLD", "f()", 1, 2),
        (
            "import functools\n@functools.singledispatch\ndef f(x): pass\n@f.register(int)\ndef _(x): return OLD",
            "f(0)",
            1,
            2,
        ),
        (
            "import contextlib\n@contextlib.contextmanager\ndef f(): yield OLD",
            "f().__enter__()",
            1,
            2,
        ),
        ("TABLE = {'f': lambda: OLD}", "TABLE['f']()", 1, 2),
        (
            "def even(n): return odd(n - 1) if n else OLD\ndef odd(n): return even(n - 1)",
            "even(4)",
            1,
            2,
        ),
        ("class K:\n  @property\n  def v(self): return OLD\nk = K()", "k.v", 1, 2),
        (
            "import functools\nclass K:\n  @functools.cached_property\n  def v(self): return OLD",
            "K().v",
            1,
            2,
        ),
        ("class K:\n  __slots__ = ('v',)\nk = K()\nk.v = OLD", "k.v", 1, 2),
        (
            "import dataclasses as d\n@d.dataclass(frozen=True)\nclass K:\n  v: int = OLD",
            "K().v",
            1,
            2,
        ),
        (
            "import dataclasses as d\n@d.dataclass\nclass K:\n  v: int = d.field(default_factory=lambda: OLD)",
            "K().v",
            1,
            2,
        ),
        ("import enum\nclass K(enum.IntEnum):\n  A = OLD", "K.A.value", 1, 2),
        ("import enum\nclass K(enum.Flag):\n  A = OLD\n  B = 4", "(K.A | K.B).value - 4", 1, 2),
        ("import typing\nclass K(typing.NamedTuple):\n  v: int = OLD", "K().v", 1, 2),
        (
            "import abc\nclass A(abc.ABC):\n  def v(self): return OLD\nclass K(A):\n  def v(self): return super().v()",
            "K().v()",
            1,
            2,
        ),
        (
            "class A:\n  def __init_subclass__(cls, v): cls.v = v\nclass K(A, v=OLD): pass",
            "K.v",
            1,
            2,
        ),
        (
            "import typing\nT = typing.TypeVar('T')\nclass K(typing.Generic[T]):\n  v = OLD",
            "K[int]().v",
            1,
            2,
        ),
        ("import pydantic\nclass K(pydantic.BaseModel):\n  v: int = OLD", "K().v", 1, 2),
        (
            "import pydantic\nclass K(pydantic.BaseModel):\n  v: int\n  @pydantic.field_validator('v')\n  def _(cls, v): return OLD",
            "K(v=0).v",
            1,
            2,
        ),
        (
            "import pydantic\nclass I(pydantic.BaseModel):\n  v: int = OLD\nclass K(pydantic.BaseModel):\n  i: I",
            "K(i={}).i.v",
            1,
            2,
        ),
        ("GONE = object()\ndef f(x=GONE): return OLD if x is GONE else 0", "f()", 1, 2),
        ("WORDS = {'a', 'b', ('c', OLD)}", "next(w[1] for w in WORDS if len(w) > 1)", 1, 2),
        ("import numpy as np\nBIG = np.full(50_000, OLD)", "int(BIG[-1])", 1, 2),
        (
            "import pandas as pd\nRATE = OLD",
            "pd.DataFrame({'a': range(3)}).query('a < @RATE').size",
            1,
            2,
        ),
        (
            "import pandas as pd\nRATE = OLD\nQUERY = 'a < @RATE'",
            "pd.DataFrame({'a': range(3)}).query(QUERY).size",
            1,
            2,
        ),
        (
            "import duckdb, pandas as pd\nframe = pd.DataFrame({'a': [OLD]})",
            "duckdb.sql('SELECT a FROM frame').fetchall()[0][0]",
            1,
            2,
        ),
        (
            "import polars as pl\nframe = pl.DataFrame({'a': [OLD]})",
            "pl.sql('SELECT a FROM frame').collect().item()",
            1,
            2,
        ),
        (
            "import duckdb, pandas as pd\nframe, T = pd.DataFrame({'a': [OLD]}), 'frame'",
            "duckdb.sql(f'SELECT a FROM {T}').fetchall()[0][0]",
            1,
            2,
        ),
        ("def clean_a(): return OLD\nK = 'a'", "globals()[f'clean_{K}']()", 1, 2),
        ("class Plugin: pass\nclass One(Plugin): v = OLD", "Plugin.__subclasses__()[-1].v", 1, 2),
        (
            "class N: pass\na, b = N(), N()\na.peers, b.peers, b.v = {b}, {a}, OLD",
            "next(iter(a.peers)).v",
            1,
            2,
        ),
        (
            "import pandas as pd\ngroups = pd.DataFrame({'k': [0], 'v': [OLD]}).groupby('k')",
            "groups.v.sum().item()",
            1,
            2,
        ),
        ("N = OLD", "eval('N')", 1, 2),
        ("def f():\n  'OLD'", "int(f.__doc__)", 1, 2),
        ("def f():\n  try: return 1 // 0\n  except ZeroDivisionError: return OLD", "f()", 1, 2),
    ],
)
def test_whatever_a_step_reaches_is_shipped_and_tracked(cells, setup, expression, old, new):
    def run_cells(number):
        cells(setup.replace("OLD", str(number)))
        cells(ASSET.format(expression))

    run_cells(old)
    assert (cells.update(), cells.load("result"), cells.update()) == ({"result"}, old, set())
    cells.restart()
    run_cells(old)
    assert cells.state("result") == "fresh", cells.why("result")
    run_cells(new)
    assert (cells.state("result"), cells.update(), cells.load("result")) == (
        "stale",
        {"result"},
        new,
    )
    logs = cells.repo.storage.get_events_for_run(cells.repo.storage.get_runs()[0].run_id)
    assert not [event for event in logs if event.event_type == "StepNote"]


def test_layout_and_bookkeeping_change_nothing(cells):
    cells("""
        import math
        class Area(rs.Asset):
            @classmethod
            def materialize(cls):
                radius = 2; height = 3
                try: return math.pi * radius * height + sum([n for n in (1, 2)])
                except KeyError: pass
    """)
    cells.update()
    cells('''
        class Area(rs.Asset):
            """Now documented, with a ~ and an @math in it."""
            tags = ["new"]
            group = "geometry"
            hooks = [rs.Hook.success(print)]
            retry = rs.RetryPolicy(3)
            metadata = {"rivers/executor": "in_process"}

            @classmethod
            def materialize(cls):
                """The area."""
                radius = 2  # metres
                height = 3
                try:
                    return (
                        math.pi
                        * radius
                        * height
                        + sum([n for n in (1, 2)])
                    )
                except KeyError:
                    pass
    ''')
    assert cells.update() == set()


def test_a_setting_counts_once_the_code_reads_it(cells):
    source = """
        class Own(rs.Asset):
            group = "{0}"
            materialize = classmethod(lambda cls: cls.group)
        told = rs.Asset(lambda ctx: ctx.tags, name="told", tags=["{0}"])
        versioned = rs.Asset(lambda: 1, name="versioned", code_version="{0}")
    """
    cells(source.format("a"))
    cells.update()
    cells(source.format("b"))
    assert cells.why("versioned") == "`code_version`: 'a' → 'b'"
    assert cells.update() == {"own", "told", "versioned"}


def test_a_column_name_does_not_tie_a_step_to_a_global_of_that_name(cells):
    cells("x = 1" + ASSET.format("{'x': 0}['x']"))
    cells.update()
    cells("x = 2")
    assert cells.update() == set()


def test_the_code_of_a_class_inside_an_input_is_part_of_that_input(cells):
    source = """
        class Point:
            def size(self): return {}
        made = rs.Asset(lambda: Point(), name="made")
    """
    cells(source.format(1))
    cells("sized = rs.Asset(lambda made: made.size(), name='sized')")
    cells.update()
    cells(source.format(2))
    assert (cells.update(), cells.load("sized")) == ({"made", "sized"}, 2)


@pytest.mark.parametrize(
    "use",
    [
        "import own\nf = lambda: own.f()",
        "from own import f",
        "def f():\n  import own\n  return own.f()",
    ],
)
def test_the_users_own_modules_are_followed(cells, module, use):
    source = "RATE = {}\ndef f(): return RATE * {}\ndef unrelated(): return {}"
    module("own", source.format(1, 1, 0))
    cells(use + ASSET.format("f()"))
    cells.update()
    for values, expected in (((1, 1, 5), set()), ((2, 1, 5), {"result"}), ((2, 3, 5), {"result"})):
        module("own", source.format(*values))
        assert cells.update() == set()
        importlib.reload(importlib.import_module("own"))
        cells(use)
        assert (cells.update(), cells.load("result")) == (expected, values[0] * values[1])


def test_config_and_variables_are_tracked_and_results_kept_for_each(cells, monkeypatch):
    cells("""
        import pydantic
        class Size(pydantic.BaseModel):
            rows: int = 1
        @rs.Asset
        def sized(ctx: rs.AssetExecutionContext[Size]):
            return ctx.config.rows, os.getenv(f"RIVERS_{'REGION'.upper()}")
    """)
    cells.update()
    other = {"sized": {"rows": 2}}
    assert str(cells.repo.status(config=other)["sized"].reasons[0]) == "`config.rows`: 1 → 2"
    assert (cells.update(config=other), cells.update()) == ({"sized"}, set())
    monkeypatch.setenv("RIVERS_REGION", "north")
    assert cells.why("sized") == "the environment variable `RIVERS_REGION` changed"
    assert (cells.update(), cells.load("sized")) == ({"sized"}, (1, "north"))


def test_reasons_show_small_values_and_diffs_and_never_secrets(cells, monkeypatch, tmp_path):
    source = """
        LATE = {0}
        API_KEY = "hush-key-{0}"
        OPTIONS = dict(password="hush-option-{0}")
        URL = "https://me:hush-url-{0}@host/"
        LINK = f"https://host/?q={{API_KEY}}"
        DSN = "host=db password=hush-dsn-{0}"
        FROM_OUTSIDE = os.environ["RIVERS_VALUE"]
        def helper():
            token = "hush-literal-{0}"
            fallback = os.getenv("RIVERS_TOKEN", "hush-default-{0}"), "https://host/?token=hush-query"
            return LATE + {0}, LINK, DSN, API_KEY, OPTIONS, URL, FROM_OUTSIDE
    """
    for number in (15, 60):
        monkeypatch.setenv("RIVERS_VALUE", f"hush-variable-{number}")
        cells(source.format(number))
        cells(ASSET.format("helper()[0]"))
        reasons = {reason.subject: reason for reason in cells.repo.status()["result"].reasons}
        cells.update()
    assert str(reasons["LATE"]) == "`LATE`: 15 → 60"
    assert isinstance(reasons["helper"], rs.reasons.CodeChanged)
    assert "-    return LATE + 15" in reasons["helper"].diff
    assert "+    return LATE + 60" in reasons["helper"].diff
    assert [str(reasons[name]) for name in ("API_KEY", "URL")] == [
        "`API_KEY` changed",
        "`URL` changed",
    ]
    assert "hush" not in repr(reasons)
    assert not any(b"hush" in file.read_bytes() for file in (tmp_path / ".rivers").glob("history*"))


def test_what_cannot_be_fingerprinted_is_never_fresh(cells):
    cells("import sqlite3\ncon = sqlite3.connect(':memory:')")
    cells(
        "result = rs.Asset(lambda: con.execute('SELECT 1').fetchone(), name='result', cache=True)"
    )
    assert cells.update() == cells.update() == {"result"}
    assert (cells.state("result"), "`con` holds" in cells.why("result")) == ("snapshot", True)
    cells("con.close()")


def test_a_step_that_changes_a_global_in_process_is_not_trusted(cells):
    source = """
        LOG = []
        here = {"rivers/executor": "in_process"}
        first = rs.Asset(lambda: LOG.append(1) or 0, name="first", metadata=here)
        second = rs.Asset(lambda first: len(LOG), name="second", metadata=here)
    """
    cells(source)
    cells.update()
    cells(source)
    assert cells.state("second") == "stale"


@pytest.mark.parametrize(
    ("seed", "draw"),
    [
        ("import random\nrng = random.Random({})", "rng.random()"),
        ("import numpy as np\nrng = np.random.default_rng({})", "rng.random()"),
        ("import numpy as np\nrng = np.random.RandomState({})", "rng.rand()"),
        ("import random\nrandom.seed({})", "random.random()"),
        ("import random\nfrom random import random as draw\nrandom.seed({})", "draw()"),
        (
            "import numpy as np, pandas as pd\nnp.random.seed({})",
            "pd.Series(range(10**5)).sample().item()",
        ),
    ],
)
def test_each_step_has_its_own_stream_under_every_executor(cells, seed, draw):
    def draws(number, metadata=None):
        cells(seed.format(number))
        cells(f"a, b = (rs.Asset(lambda: {draw}, name=n, metadata={metadata}) for n in 'ab')")
        return cells.update(), cells.load("a"), cells.load("b")

    _, first, second = draws(1)
    assert first != second
    assert draws(1) == (set(), first, second)
    assert draws(2)[0] == {"a", "b"} and cells.load("a") != first
    for where in ("in_process", "parallel"):
        draws(1, {"rivers/executor": where})
        cells.repo.materialize()
        assert (cells.load("a"), cells.load("b")) == (first, second)


def test_library_settings_reach_the_step_and_count(cells):
    cells(
        "import decimal\nrounded = rs.Asset(lambda: int(decimal.Decimal('2.5').quantize(1)), name='rounded')"
    )
    assert (cells.update(), cells.load("rounded")) == ({"rounded"}, 2)
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        assert (cells.update(), cells.load("rounded")) == ({"rounded"}, 3)


def test_a_generator_that_nobody_seeded_is_no_input(cells):
    unseed = "import numpy as np\nnp.random.set_bit_generator(np.random.MT19937())\n"
    cells(unseed + "draw = rs.Asset(lambda: np.random.rand(), name='draw')")
    cells.update()
    cells(unseed)
    assert cells.update() == set()
    cells("np.random.seed(1)")
    assert cells.update() == {"draw"}


BODIES = [
    "return [n for n in xs if n if n > 1]",
    "return [n for n in xs if not n if n > 1]",
    "return [n for n in xs if n or n > 1]",
    "return xs and 1 or 2",
    "return 1 if xs is None else 2",
    "return 2 if xs is None else 1",
    "for n in xs:\n    if n: continue\n    return n",
    "for n in xs:\n    if n: break\n    return n",
    "while xs:\n    if xs.pop(): break\nelse: return 1",
    "a = 1; b = a; c = b\nreturn c",
    "try: a = xs[0]; b = xs[1]\nexcept IndexError: return 0",
    "a = xs[0]\ntry: b = xs[1]\nexcept IndexError: return 0",
    "if xs: a = 1\nelse: a = 2\nreturn a",
]


def test_bodies_differ_exactly_when_their_code_does(open_cells, tmp_path):
    def define(body):
        cells(
            f"@rs.Asset\ndef result(xs=[0, 2]):\n    xs = list(xs)\n{textwrap.indent(body, '    ')}"
        )

    cells = open_cells(tmp_path, rs.Executor.in_process())
    try:
        for body in BODIES:
            define(body)
            assert cells.update() == {"result"}, body
            spread = re.sub(
                r"return (.*)",
                lambda m: f"return (\n{m[1].replace(' ', chr(10))}\n)",
                ast.unparse(ast.parse(body)),
            )
            define(spread)
            assert cells.update() == set(), spread
    finally:
        cells.close()


@pytest.mark.parametrize(
    "reading",
    [
        "sys.modules[__name__].V1",
        "sys.modules['__main__'].V1",
        "getattr(sys.modules[__name__], chr(86) + '1')",
        "globals()[chr(86) + '1']",
    ],
)
def test_a_global_that_is_reached_by_a_detour_is_tracked(cells, reading):
    cells(f"import sys\nV1 = 1\nreader = rs.Asset(lambda: {reading}, name='reader')")
    assert (cells.update(), cells.update()) == ({"reader"}, set())
    cells("V1 = 2")
    assert (cells.update(), cells.load("reader")) == ({"reader"}, 2)


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ("STRIPE_KEY = 'sk_SEK4eC39HqLyjWD'", "STRIPE_KEY"),
        ("CONF = {'db': {'password': 'SEKrets'}}", "CONF"),
        ("credentials = ('me', 'SEKrets')", "credentials"),
        ("DSN = 'host=db password=SEKrets'", "DSN"),
        ("from pydantic import SecretStr", "len(SecretStr('SEKrets'))"),
        ("os.environ['VENDOR'] = 'SEK4eC39HqLyjWD'", "os.environ['VENDOR']"),
    ],
)
def test_a_secret_that_a_step_says_is_not_stored(cells, monkeypatch, setup, said):
    monkeypatch.setenv("VENDOR", "")
    cells(f"{setup}\nsort_key = 'arr_delay_2013'")
    cells(f"loud = rs.Asset(lambda: print({said}, sort_key), name='loud')")
    repo = cells.repo
    (logs,) = repo.storage.get_run_logs(repo.materialize().run_id)
    assert "arr_delay_2013" in logs.stdout
    stored = b"".join(file.read_bytes() for file in Path(".rivers").glob("history.*"))
    assert b"SEK" not in stored
