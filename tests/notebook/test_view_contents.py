"""What the views say, as far as that can be read without a browser."""

import base64
import re

import pytest
from support.signals import IN_A_CELL, signal

PREVIEWS = {
    "pd.DataFrame({'a': range(10**6)})": "and 999,994 more rows",
    "pd.DataFrame(np.eye(30))": "and 24 more rows and 6 more columns",
    "pl.DataFrame({'a': ['x' * 10**6]})": "x…</td>",
    "pa.table({'a': [1.5]})": "<small>double</small>",
    "np.zeros((3, 2), 'uint8')": "<small>uint8</small>",
    "plt.subplots()[0]": "data:image/png",
    "HTML('<b>bold</b><script>alert(1)</script>')": '<iframe sandbox=""',
    "list(range(10**6))": "[0, 1, 2,",
    "{'train': pd.DataFrame({'a': range(900)})}": ": DataFrame of 900 × 1}",
    "'first line' + chr(10) + 'second'": "first line\nsecond",
    "HTML('<div></div><script>draw()</script>')": "drawn by scripts",
    "Bundled()": "&lt;i&gt;in a bundle",
}
FACTS = {
    "M.int(1234567)": "1,234,567",
    "M.url('https://example.org/?a=1&b=2')": '<a href="https://example.org/?a=1&amp;b=2"',
    "M.json({'a': [1]})": "\n",
    "M.md('# Title')": "<h1>Title</h1>",
    "M.sql('SELECT 1')": '<span class="rv-k">SELECT</span>',
    "M.code_block('a < b', 'no such language')": "a &lt; b",
    "M.image('data:image/png;base64,AAAA')": '<img alt="" src="data:image/png;base64,AAAA">',
    "M.schema({'a': 'int'})": '<td class="rv-faint">a</td><td><div>int</div>',
    "M.list_([M.bytes(2500), M.duration(90)])": "2.5 kB, 1.5 min",
    "M.path('a/<b>')": "<code>a/&lt;b&gt;</code>",
}


def picture_in(cell):
    return base64.b64decode(re.search(r"svg\+xml;base64,([^\"]+)", cell.html)[1]).decode()


def test_previews_are_bounded(kernel):
    kernel.run("import numpy as np, pandas as pd, polars as pl, pyarrow as pa")
    kernel.run("import matplotlib.pyplot as plt\nfrom IPython.display import HTML")
    kernel.run("""
        class Bundled:
            def _repr_mimebundle_(self, include, exclude):
                return {"text/html": "<i>in a bundle</i>"}
    """)
    for source, expected in PREVIEWS.items():
        kernel.run(f"thing = rs.Asset(lambda: {source}, name='thing')\n%rivers run")
        html = kernel.run("%rivers show thing").html
        assert expected in html and len(html) < 60_000, source


def test_each_kind_of_metadata_is_drawn_as_itself(kernel):
    facts = ", ".join(f"'fact{n}': {source}" for n, source in enumerate(FACTS))
    kernel.run("M = rs.MetadataValue")
    kernel.run(f"thing = rs.Asset(lambda: rs.Output(1, metadata={{{facts}}}), name='thing')")
    rows = kernel.run("%rivers run").html.split('">fact')[1:]
    assert [
        wanted for wanted, row in zip(FACTS.values(), rows, strict=True) if wanted not in row
    ] == []


def test_a_run_estimates_its_end_from_the_last_one(kernel):
    kernel.run(IN_A_CELL + "first = rs.Asset(lambda: wait_for('go') or 1, name='first')")
    kernel.run("second = rs.Asset(lambda first: time.sleep(0.01), name='second')")
    cell = kernel.start("%rivers run")
    kernel.until(lambda: "1 running" in cell.live_text)
    signal("go")
    kernel.until(lambda: cell.is_done)
    assert " s left" not in cell.live_text
    cell = kernel.start("os.remove('go.signal')\n%rivers run --force")
    kernel.until(lambda: " s left" in cell.live_text)
    signal("go")
    kernel.until(lambda: cell.is_done)
    assert 'class="rv-timeline"' in cell.html and 'title="first · ' in cell.html


@pytest.mark.parametrize(("count", "boxes"), [(60, 60), (61, 2)])
def test_a_large_picture_folds_its_groups(kernel, count, boxes):
    kernel.run(
        f"many = [rs.Asset(lambda: 1, name=f'a{{n}}', group=f'g{{n % 2}}') for n in range({count})]"
    )
    kernel.run("%rivers register many")
    assert picture_in(kernel.run("%rivers graph")).count('class="node') == boxes
    kernel.run("%rivers graph --save all.dot")
    assert kernel.value("open('all.dot').read().count('label')") == count
