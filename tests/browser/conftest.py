import os

import pytest
from playwright.sync_api import expect
from support.lab import CHROMIUM, LabPage, browsing, serving

expect.set_options(timeout=60_000)


@pytest.fixture
def lab(tmp_path, request):
    if CHROMIUM is None:
        assert not os.environ.get("CI"), "CI has to install Chromium."
        pytest.skip("There is no Chromium on the PATH.")
    application = getattr(request, "param", "jupyterlab")
    with serving(tmp_path, application) as (address, token), browsing(address) as page:
        yield LabPage(page, address, token)
        assert page.refused == []
