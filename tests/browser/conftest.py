import os

import pytest
from support.lab import CHROMIUM, LabPage, browsing, serving


@pytest.fixture
def lab(tmp_path):
    if CHROMIUM is None:
        assert not os.environ.get("CI"), "CI has to install Chromium."
        pytest.skip("There is no Chromium on the PATH.")
    with serving(tmp_path) as (address, token), browsing(address) as page:
        yield LabPage(page, address, token)
