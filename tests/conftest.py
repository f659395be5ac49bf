import functools
import inspect
import sys

import pytest
from hypothesis import HealthCheck, settings
from support.cluster import running_cluster
from support.kernel import PREAMBLE, Kernel

import rivers as rs

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def dask_address(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.address


@pytest.fixture(params=["in_process", "parallel", "dask"])
def executor(request):
    if request.param == "dask":
        return rs.Executor.dask(request.getfixturevalue("dask_address"))
    return rs.Executor.parallel(2) if request.param == "parallel" else rs.Executor.in_process()


@pytest.fixture
def repository(executor):
    """Builds repositories on each executor in turn, and shuts them down afterwards."""
    made = []

    def build(*assets, **settings):
        made.append(rs.CodeRepository(assets, **{"default_executor": executor, **settings}))
        return made[-1]

    yield build
    for repo in made:
        repo.shutdown()


class DecoratorForm:
    def single(self, **settings):
        return rs.Asset(**settings)

    def multi(self, *outputs, **settings):
        return rs.Asset.from_multi(output_defs=[_as_def(output) for output in outputs], **settings)

    def graph(self, **settings):
        return rs.Asset.from_graph(**settings)

    def external(self, **settings):
        return rs.Asset.external(**settings)


class ClassForm:
    def single(self, **settings):
        return _class_maker(rs.Asset, "materialize", settings)

    def multi(self, *outputs, **settings):
        attributes = {output.name: output for output in map(_as_def, outputs)}
        return _class_maker(rs.MultiAsset, "materialize", attributes | settings)

    def graph(self, **settings):
        return _class_maker(rs.GraphAsset, "compose", settings)

    def external(self, **settings):
        return _class_maker(rs.ExternalAsset, "observe", settings)


def _as_def(output):
    return rs.AssetDef(output) if isinstance(output, str) else output


def _class_maker(base, verb, attributes):
    def make(function):
        @functools.wraps(function)
        def method(cls, *args, **kwargs):
            return function(*args, **kwargs)

        signature = inspect.signature(function)
        first = inspect.Parameter("cls", inspect.Parameter.POSITIONAL_ONLY)
        method.__signature__ = signature.replace(parameters=[first, *signature.parameters.values()])
        name = function.__name__.title().replace("_", "")
        return type(name, (base,), {**attributes, verb: classmethod(method)})

    return make


@pytest.fixture(params=[DecoratorForm, ClassForm], ids=["decorator", "class"])
def form(request):
    """Defines assets from plain functions, in each of the two forms in turn."""
    return request.param()


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Writes one of the user's own modules, which can then be imported."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(name, source):
        names.add(name)
        (tmp_path / f"{name}.py").write_text(inspect.cleandoc(source) + "\n")

    yield write
    for name in names:
        sys.modules.pop(name, None)


@pytest.fixture
def start_kernel(tmp_path):
    started = []

    def start(preamble=PREAMBLE, **options):
        started.append(Kernel(tmp_path, **options))
        started[-1].run(preamble)
        return started[-1]

    yield start
    for kernel in started:
        kernel.close()


@pytest.fixture
def kernel(start_kernel):
    return start_kernel()
