"""Random edits to random pipelines, checked against a model that knows what each step reads."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import rivers as rs

KNOBS = [f"{kind}{number}" for kind in ("global", "helper", "file") for number in range(2)]
NUMBERS = st.integers(0, 2)


def machine_for(open_cells):
    class Edits(RuleBasedStateMachine):
        @initialize(data=st.data())
        def build(self, data):
            self.folder = Path(tempfile.mkdtemp(dir="."))
            executor = data.draw(
                st.sampled_from([rs.Executor.in_process(), rs.Executor.parallel(2)])
            )
            self.cells = open_cells(self.folder, executor)
            self.steps = {}
            for name in (f"step{number}" for number in range(data.draw(st.integers(1, 6)))):
                inputs = (
                    data.draw(st.sets(st.sampled_from(list(self.steps)), max_size=2))
                    if self.steps
                    else ()
                )
                self.steps[name] = (
                    sorted(inputs),
                    sorted(data.draw(st.sets(st.sampled_from(KNOBS), max_size=3))),
                )
            self.numbers = dict.fromkeys([*KNOBS, *self.steps], 0)
            self.history, self.known = [], set()
            self.run_all_cells()

        def run_all_cells(self):
            for name in self.numbers:
                self.run_cell(name)

        def run_cell(self, name, comment=""):
            number = self.numbers[name]
            if name.startswith("global"):
                self.cells(f"{name} = [{number}]")
            elif name.startswith("helper"):
                # The second helper is reached only through the first.
                self.cells(
                    f"def {name}():\n    {comment}\n    return {number}"
                    + " + helper1()" * (name == "helper0")
                )
            elif name.startswith("file"):
                (self.folder / name).write_text(str(number))
            else:
                inputs, knobs = self.steps[name]
                reads = {
                    "g": "{}[0]",
                    "h": "{}()",
                    "f": f"int(Path({str(self.folder)!r}, '{{}}').read_text())",
                }
                terms = [str(number), *inputs, *(reads[knob[0]].format(knob) for knob in knobs)]
                self.cells(
                    f"class {name.title()}(rs.Asset):\n    @classmethod\n"
                    f"    def materialize({', '.join(['cls', *inputs])}):\n        {comment}\n"
                    f"        return sum([{', '.join(terms)}]) % 3"
                )

        @rule(data=st.data(), number=NUMBERS)
        def edit(self, data, number):
            name = data.draw(st.sampled_from(list(self.numbers)))
            self.history.append((name, self.numbers[name]))
            self.numbers[name] = number
            if name.startswith("global") and data.draw(st.booleans()):
                self.cells(f"{name}[0] = {number}")
            else:
                self.run_cell(name)

        @rule(data=st.data(), comment=st.sampled_from(["# a comment", "'A docstring.'", "pass"]))
        def reword(self, data, comment):
            self.run_cell(data.draw(st.sampled_from(list(self.numbers))), comment)

        @rule()
        def undo(self):
            if self.history:
                name, self.numbers[name] = self.history.pop()
                self.run_cell(name)

        @rule()
        def restart(self):
            self.cells.restart()
            self.run_all_cells()

        @invariant()
        def an_update_is_right_and_runs_only_what_is_new(self):
            values, new = {}, set()
            for name, (inputs, knobs) in self.steps.items():
                reached = [*knobs, *["helper1"] * ("helper0" in knobs)]
                recipe = (
                    name,
                    *(self.numbers[part] for part in (name, *reached)),
                    *map(values.get, inputs),
                )
                values[name] = sum(recipe[1:]) % 3
                if recipe not in self.known:
                    self.known.add(recipe)
                    new.add(name)
            statuses = self.cells.repo.status()
            assert not any(statuses[name].is_current for name in new)
            assert self.cells.update() == new
            repo = self.cells.repo
            assert {name: repo.load_node(name) for name in values} == values
            from_nothing = rs.CodeRepository(
                list(repo.assets.values()), default_executor=rs.Executor.in_process()
            )
            from_nothing.materialize()
            assert {name: from_nothing.load_node(name) for name in values} == values
            from_nothing.storage.close()

        def teardown(self):
            if hasattr(self, "cells"):
                self.cells.close()
                shutil.rmtree(self.folder)

    return Edits


def test_the_incremental_result_equals_a_run_from_nothing(open_cells):
    run_state_machine_as_test(
        machine_for(open_cells), settings=settings(max_examples=25, stateful_step_count=15)
    )


ATOMS = st.one_of(
    st.none(), st.booleans(), st.integers(-1, 1), st.sampled_from([0.0, 1.0, "", "1", b"1"])
)
VALUES = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(st.sampled_from("ab"), inner),
        st.frozensets(st.text("ab", max_size=2), max_size=3),
        st.lists(st.integers(0, 1), max_size=4).map(np.array),
        st.lists(st.text("ab", max_size=1), max_size=3).map(
            lambda words: pd.DataFrame({"a": words})
        ),
    ),
    max_leaves=4,
)


def spelt(value):
    if isinstance(value, list | tuple | dict):
        return type(value), *map(spelt, value.items() if isinstance(value, dict) else value)
    return type(value), repr(sorted(value) if isinstance(value, frozenset) else value)


@settings(max_examples=150)
@given(VALUES, VALUES)
def test_two_values_have_one_version_exactly_when_they_are_alike(first, second):
    values = {"first": first, "second": second, "again": first}
    assets = [rs.Asset(lambda value=value: [value], name=name) for name, value in values.items()]
    repo = rs.CodeRepository(
        [*assets, rs.Asset(lambda again: again, name="copied")],
        default_executor=rs.Executor.in_process(),
    )
    repo.materialize()
    versions = {
        record.asset_key: record.last_data_version for record in repo.storage.get_asset_records()
    }
    repo.storage.close()
    assert versions["first"] == versions["again"] == versions["copied"]
    assert (versions["first"] == versions["second"]) == (spelt(first) == spelt(second))
