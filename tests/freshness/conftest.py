import itertools
import linecache
import sys
import textwrap
import types

import pytest

import rivers as rs

_cell_numbers = itertools.count()


class Cells:
    """A notebook without a kernel, for the many cases in which a kernel would only add time."""

    def __init__(self, folder, executor):
        self._folder, self._executor = folder, executor
        self._real_main, self._storage = sys.modules["__main__"], None
        self.restart()

    def restart(self):
        if self._storage:
            self._storage.close()
        self._storage = rs.Storage.embedded(self._folder / ".rivers")
        sys.modules["__main__"] = types.ModuleType("__main__")
        self.names = vars(sys.modules["__main__"])
        self("import os, rivers as rs\nfrom pathlib import Path")

    def __call__(self, source):
        source, filename = textwrap.dedent(source), f"<cell {next(_cell_numbers)}>"
        linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
        exec(compile(source, filename, "exec"), self.names)

    @property
    def repo(self):
        def is_asset(value):
            is_class = isinstance(value, type) and issubclass(value, rs.Asset)
            return isinstance(value, rs.Asset) or (is_class and not value.__name__.startswith("_"))

        assets = list(filter(is_asset, self.names.values()))
        resources = self.names.get("RESOURCES")
        repo = rs.CodeRepository(assets, default_executor=self._executor, resources=resources)
        repo.resolve(self._storage)
        return repo

    def update(self, *selection, **options):
        result = self.repo.materialize(
            selection or None, only_stale=True, include_upstream=True, **options
        )
        return set(result.materialized_assets)

    def load(self, name):
        return self.repo.load_node(name)

    def state(self, name):
        return self.repo.status()[name].state

    def why(self, name):
        return "; ".join(map(str, self.repo.status()[name].reasons))

    def close(self):
        sys.modules["__main__"] = self._real_main
        self._storage.close()


@pytest.fixture
def open_cells():
    return Cells


@pytest.fixture
def cells(tmp_path, executor):
    opened = Cells(tmp_path, executor)
    yield opened
    opened.close()
