import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

TOUR = Path(__file__).parents[2] / "notebooks" / "01-tour.ipynb"


def assert_is_tidy(path):
    ruff = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E4,E7,E9,F,I,W", path]
    done = subprocess.run(ruff, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def ran(cli, *words):
    return json.loads(cli("run", *words, "--json").stdout)["materialized_assets"]


def test_the_tour_leaves_the_notebook_with_nothing_to_run_again(start_kernel, cli):
    kernel = start_kernel("", name=TOUR.name)
    for cell in nbformat.read(TOUR, 4).cells:
        if cell.cell_type == "code":
            kernel.run(cell.source, cell_id=cell.id)
    kernel.run("%rivers run\n%rivers export pipeline.py")
    assert_is_tidy("pipeline.py")
    text = Path("pipeline.py").read_text()
    assert (
        text.count("LATE =") == 1
        and '__pipeline__ = "01-tour"' in text
        and "by_airline =" not in text
    )
    check = "import sys, pipeline; assert 'IPython' not in sys.modules; print(len(pipeline.repo.assets))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "12\n"
    assert ran(cli, "pipeline.py") == []

    before = kernel.value("float(__import__('rivers_jupyter').workspace().load('late_rate'))")
    assert ran(cli, "pipeline.py", "late_rate", "--force") == ["late_rate"]
    assert set(kernel.states().values()) == {"fresh"}
    shown = json.loads(cli("show", "pipeline.py", "late_rate", "--json").stdout)
    assert float(shown[1]["preview"]["text"]) == before


EXPECTED = '''"""A pipeline. Run it with `rivers run out.py`."""

import math
from dataclasses import dataclass

import rivers as rs

__pipeline__ = "pipeline"

# In metres.
RADIUS = 3
NAMES = ["a"]

NAMES.append("b")


@dataclass
class Circle:
    area: float


class Base(rs.Asset):
    @classmethod
    def materialize(cls):
        return Circle(area(RADIUS) * cls.times), NAMES  # the new one


class Twice(Base):
    times = 2


def area(radius):
    return math.pi * radius**2


tables = [rs.Asset(lambda n=n: n, name=f"table{n}") for n in range(2)]
nightly = rs.Job("nightly", [Twice])

repo = rs.CodeRepository(
    assets=[*tables, Twice],
    jobs=[nightly],
    default_executor=rs.Executor.parallel(max_workers=1),
)
'''
BASE = "class Base(rs.Asset):\n    @classmethod\n    def materialize(cls):\n        return {}"


def test_export_follows_what_is_live(kernel, cli):
    cells = [
        "import os, math\nfrom dataclasses import dataclass, field",
        'RADIUS = 1\nNAMES = ["a"]\nUNUSED = os.getcwd()',
        "NAMES.append('stale')",
        "@dataclass\nclass Circle:\n    area: float",
        BASE.format("0"),
        "class Twice(Base):\n    times = 2",
        "class Gone(Base):\n    times = 9",
        "%%time\ndef area(radius):\n    return math.pi * radius**2",
        '# In metres.\nRADIUS = 3\nNAMES = ["a"]\nUNUSED = os.getcwd()',
        'NAMES.append("b")\nNAMES.count("b")\nprint(NAMES)',
        BASE.format("Circle(area(RADIUS) * cls.times), NAMES  # the new one"),
        'del Gone\ntables = [rs.Asset(lambda n=n: n, name=f"table{n}") for n in range(2)]\n'
        '%rivers register tables\nnightly = rs.Job("nightly", [Twice])\n%rivers config workers=1',
    ]
    for cell in cells:
        kernel.run(cell)
    kernel.fail("1 / 0\nRADIUS = 99")
    kernel.run("%rivers run\ntwice = %rivers load twice\n%rivers export out.py")
    assert Path("out.py").read_text() == EXPECTED
    assert ran(cli, "out.py") == [] and ran(cli, "out.py", "--job", "nightly", "--force") == [
        "twice"
    ]
    assert kernel.value("type(rivers_jupyter.workspace().load('twice')[0]) is Circle")
    assert "Add --force" in kernel.fail("%rivers export out.py").traceback


@pytest.mark.parametrize(
    "cells",
    [
        ["A = 1", "B = A + 1", "A = 5", "x = rs.Asset(lambda: (A, B), name='x')"],
        ["open('in.txt', 'w').close()", "x = rs.Asset(lambda: open('in.txt').read(), name='x')"],
        [
            "import random",
            "random.seed(0); A = [*range(9)]; random.shuffle(A)",
            "x = rs.Asset(lambda: A, name='x')",
        ],
        ["A = {'y': 1}", "y = A.pop('y')", "x = rs.Asset(lambda: A, name='x')"],
        [
            "from math import log as f; A = f(4)",
            "from math import sqrt as f",
            "x = rs.Asset(lambda: f(A), name='x')",
        ],
        [
            "import os\nopen('conf.py', 'w').write('import os\\nMODE = os.getenv(\"MODE\")')",
            "os.environ['MODE'] = 'prod'",
            "import conf",
            "x = rs.Asset(lambda: conf.MODE, name='x')",
        ],
        [
            "import matplotlib.pyplot as plt\nx = rs.Asset(lambda: plt.rcParams['axes.grid'], name='x')",
            "%rivers run\nv = %rivers load x",
            "plt.gca().set_xlim(v, 1)",
        ],
        ["A = 1", "A += 1", "A += 1", "x = rs.Asset(lambda: A, name='x')"],
        [
            "def f(): return K",
            "K = 2",
            "A = f()",
            "K = 3",
            "x = rs.Asset(lambda: (A, f()), name='x')",
        ],
        [
            "from math import *",
            "x = rs.Asset(lambda: tau, name='x')",
            "%rivers run",
            "x = %rivers load x",
        ],
        [
            "import pandas as pd",
            "LOW = 1; d = pd.DataFrame({'a': [1, 2]})",
            "d['b'] = 2",
            "d.head()",
            "x = rs.Asset(lambda: d.query('a > @LOW'), name='x')",
        ],
        [
            "many = {}",
            "for n in 'ab':\n    many[n] = rs.Asset(lambda n=n: n, name=n)",
            "%rivers register many",
        ],
        [
            "import numpy as np",
            "np.random.seed(3)",
            "x = rs.Asset(lambda: np.random.rand(), name='x')",
        ],
        [
            "class Db(rs.Resource):\n    url: str = 'u'",
            "R = {'db': Db()}",
            "%rivers config resources=R pool_limits=p:2 store=elsewhere",
            "x = rs.Asset(lambda db: db.url, name='x', cache=True)",
        ],
        [
            "import sys, pathlib",
            "pathlib.Path('lib').mkdir(); pathlib.Path('lib/own.py').write_text('import rivers\\nx = rivers.Asset(lambda: 1, name=\"x\")')",
            "sys.path.append('lib')",
            "import own",
            "%rivers register own",
        ],
    ],
)
def test_notebook_habits(kernel, cli, cells):
    for cell in cells:
        kernel.run(cell)
    kernel.run("%rivers run\n%rivers export out.py")
    assert ran(cli, "out.py") == []


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (
            "import random\nA = random.random()",
            "Cannot export x: running the cells' code again gives another `A`",
        ),
        ("import os\n%env REGION=eu\nA = lambda: os.getenv('REGION')", "variable REGION"),
        (
            "A = 1; TO = []\ndef add(): TO.append(1)\nadd()\ny = rs.Asset(lambda: 1, name='y', hooks=[rs.Hook.success(lambda c: TO, name='h')])",
            "Cannot export the hook h",
        ),
        ("A = !echo hi", "Cannot export `A`: it comes from a magic"),
        ("globals()['A'] = 1", "Cannot export `A`: no statement"),
        ("A = [1]\ndef grow(): A.append(2)\ngrow()", "another `A`"),
    ],
)
def test_what_cannot_be_reproduced_is_refused_by_name(kernel, cell, words, tmp_path):
    Path("out.py").write_text("mine")
    kernel.run(f"{cell}\nx = rs.Asset(lambda: A, name='x')")
    assert words in kernel.fail("%rivers export out.py --force").traceback
    assert [path.read_text() for path in tmp_path.glob("*.py")] == ["mine"]


@pytest.mark.parametrize(
    "cell",
    [
        "os.environ['API_TOKEN'] = 'hush-first'\nos.environ['API_TOKEN'] = 'hush-hush'",
        "os.environ.update(API_TOKEN='hush-hush')",
        "os.environ.update({'API_TOKEN': 'hush-hush'})",
        "os.environ.setdefault('API_TOKEN', 'hush-hush')",
        "os.environ.update(dict(API_TOKEN='hush-hush', REGION='eu'))",
        "%env API_TOKEN=hush-hush",
        "%env API_TOKEN hush-hush",
        "import getpass\ngetpass.getpass = lambda: 'hush' + '-hush'\n"
        "if 'API_TOKEN' not in os.environ:\n    os.environ['API_TOKEN'] = getpass.getpass()",
    ],
)
def test_a_secret_typed_into_the_environment_stays_out_of_the_module(
    kernel, cli, cell, monkeypatch
):
    kernel.run(f"import os\nos.environ['TOKENIZERS_PARALLELISM'] = 'false'\n{cell}")
    kernel.run("os.environ['QUERY'] = '?t=' + os.environ['API_TOKEN']")
    kernel.run("x = rs.Asset(lambda: len(os.environ['QUERY']), name='x')\n%rivers run")
    assert "set where it runs: API_TOKEN" in kernel.run("%rivers export out.py").text
    text = Path("out.py").read_text()
    assert "hush" not in text and "TOKENIZERS_PARALLELISM" in text
    monkeypatch.setenv("API_TOKEN", "hush-hush")
    assert ran(cli, "out.py") == []


def test_a_secret_is_exported_as_the_code_that_reads_it_or_else_pointed_out(kernel, cli):
    Path("token.txt").write_text("hush-hush")
    kernel.run("import os\nos.environ['API_TOKEN'] = open('token.txt').read()")
    kernel.run("x = rs.Asset(lambda: len(os.environ['API_TOKEN']), name='x')\n%rivers run")
    told = kernel.run("%rivers export out.py").text
    assert "secret" not in told and told.endswith("to out.py")
    assert ran(cli, "out.py") == []
    kernel.run("""
        import pydantic
        _PASSWORD, SORT_KEY = None, 'departure'
        _PASSWORD = 'open-sesame'
        class Y(rs.Asset):
            options = {'AWS_SECRET_ACCESS_KEY': 'open-sesame'}
            login = pydantic.SecretStr('open-sesame')
            @classmethod
            def materialize(cls): return _PASSWORD, SORT_KEY, len('db://me:open-sesame@host')
    """)
    told = kernel.run("%rivers export out.py --force").text
    assert told.endswith("environment: AWS_SECRET_ACCESS_KEY, _PASSWORD, a URL, login")


@pytest.mark.parametrize("name", ["API_TOKEN", "PGPASSWORD", "MYSQL_PWD"])
def test_a_secret_that_was_cleared_again_stays_out_of_the_module(kernel, name):
    kernel.run(f"import os\nos.environ['{name}'] = 'hush-hush'\nos.environ['{name}'] = ''")
    kernel.run(f"del os.environ['{name}']\nos.environ['DATASET'] = 'sales2024q1final'")
    kernel.run("x = rs.Asset(lambda: os.environ['DATASET'], name='x')")
    assert kernel.run("%rivers export out.py").text.endswith("to out.py")
    assert name not in Path("out.py").read_text()


def test_what_a_cell_once_destroyed_is_not_destroyed_again(kernel):
    kernel.run("import os, sqlite3\nopen('kept', 'w').close()\nos.remove('kept')")
    kernel.run(
        "db = sqlite3.connect('d.db', isolation_level=None)\ndb.execute('CREATE TABLE t (n)')"
    )
    kernel.run("db.execute('DELETE FROM t')\ndb.executemany('INSERT INTO t VALUES (?)', ['1'])")
    Path("kept").touch()
    kernel.run("x = rs.Asset(lambda: (os.sep, db.total_changes), name='x')\n%rivers export out.py")
    assert Path("kept").exists() and kernel.value("db.execute('SELECT n FROM t').fetchall()") == [
        ("1",)
    ]
    assert "execute" not in Path("out.py").read_text()


def test_the_module_keeps_to_the_notebooks_store_limit(kernel, cli):
    kernel.run(
        "%rivers config store_limit=1\nimport os\nx = rs.Asset(lambda: os.urandom(50_000), name='x')"
    )
    kernel.run("%rivers export out.py")
    assert [ran(cli, "out.py", "--force") for _ in range(2)] == [["x"], ["x"]]
    assert sum(path.is_file() for path in Path(".rivers/values").rglob("*")) == 1


def test_another_folder_is_refused_for_a_step_with_a_relative_path(kernel):
    kernel.run("import os\nos.mkdir('sub')\nopen('in.txt', 'w').close()")
    kernel.run("text = rs.Asset(lambda: open('in.txt').read(), name='text')\n%rivers run")
    assert "it uses in.txt" in kernel.fail("%rivers export sub/pipeline.py").traceback
