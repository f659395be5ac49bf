"""The slips of a first day."""

import pytest

ROWS = "class Rows(rs.Asset):\n    materialize = classmethod(lambda cls: [1, 2])"


@pytest.mark.parametrize("body", ["len(rows)", "Rows.count(1)"])
def test_a_forgotten_parameter_gets_a_hint(kernel, body):
    kernel.run(f"{ROWS}\ntotal = rs.Asset(lambda: {body}, name='total')")
    assert "add a parameter" in kernel.fail("%rivers run").traceback


def test_reading_a_loaded_copy_is_pointed_out(kernel):
    kernel.run(ROWS)
    kernel.run("%rivers run\nrows = %rivers load rows")
    kernel.run("total = rs.Asset(lambda: sum(rows), name='total')")
    assert "total reads the variable rows" in kernel.run("%rivers run").text
    kernel.run("total = rs.Asset(lambda rows: sum(rows), name='total')")
    assert "reads the variable" not in kernel.run("%rivers run").text


def test_a_loaded_figure_is_drawn(kernel):
    kernel.run(
        "from matplotlib.figure import Figure\nchart = rs.Asset(lambda: Figure().add_subplot().figure, name='chart')"
    )
    kernel.run("%rivers run")
    assert "image/png" in str(kernel.run("%rivers load chart").messages)


def test_a_mended_definition_is_announced(kernel):
    kernel.run("class Rows(rs.Asset):\n    def materialize(self):\n        return 1")
    assert "added rows" in kernel.run(ROWS).text


def test_a_cell_that_takes_an_asset_for_its_value_is_told_how_to_load_it(kernel):
    kernel.run(f"{ROWS}\ntotal = rs.Asset(lambda rows: sum(rows), name='total')")
    for source, name in {"rows[0]": "rows", "Rows.pop()": "rows", "total.real": "total"}.items():
        assert f"%rivers load {name}" in kernel.fail(source).text
    assert "%rivers load total" in kernel.run("total").text
    assert kernel.fail("columns").text == ""
