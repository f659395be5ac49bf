"""JupyterLab on loopback, and a page in Chromium that can reach nothing else."""

import json
import re
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager

import nbformat

from support.kernel import user_environment

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync")


@contextmanager
def serving(folder, application="jupyterlab"):
    """Gives the server's address and its token."""
    home, token = folder / ".jupyter-home", secrets.token_hex(16)
    overrides = home / "config" / "lab" / "user-settings" / "@jupyterlab" / "notebook-extension"
    overrides.mkdir(parents=True)
    (overrides / "tracker.jupyterlab-settings").write_text(json.dumps({"windowingMode": "none"}))
    quiet = overrides.with_name("apputils-extension")
    quiet.mkdir()
    (quiet / "notification.jupyterlab-settings").write_text(json.dumps({"fetchNews": "false"}))
    places = {
        f"JUPYTER_{kind.upper()}_DIR": str(home / kind) for kind in ("config", "data", "runtime")
    }
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--ServerApp.port=0"]
    options += [f"--IdentityProvider.token={token}", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", application, *options],
            cwd=folder,
            env=user_environment(**places),
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:[1-9]\d*", log.read_text())):
            try:
                server.wait(0.1)
            except subprocess.TimeoutExpired:
                continue
            raise RuntimeError(log.read_text())
        yield address[0], token
    finally:
        server.terminate()
        server.wait()


@contextmanager
def browsing(address, width=1280, height=1000, scale=1):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET)
        page = browser.new_page(
            viewport={"width": width, "height": height}, device_scale_factor=scale
        )
        page.set_default_timeout(60_000)
        page.refused = []

        def refuse(route):
            page.refused.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith(address), refuse)
        yield page
        browser.close()


def write_notebook(path, *sources):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


class LabPage:
    def __init__(self, page, address, token):
        self.page, self._address, self._token = page, address, token

    def visit(self, path):
        self.page.goto(f"{self._address}/{path}?reset&token={self._token}")

    def open(self, name, under="lab/tree"):
        self.visit(f"{under}/{name}")
        self.page.wait_for_function(
            """name => {
                const panel = window.jupyterapp?.shell.currentWidget;
                return panel?.context?.path === name && panel.context.isReady
                    && panel.sessionContext.session?.kernel?.status === 'idle';
            }""",
            arg=name,
        )
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def start(self, *sources, name="test.ipynb"):
        """Opens a notebook of these cells, and runs the first."""
        write_notebook(name, *sources)
        self.open(name)
        self.run(0)

    def command(self, name, wait=True, **arguments):
        call = "jupyterapp.commands.execute(name, args)"
        script = f"async ([name, args]) => {{ {'await ' * wait}{call}; }}"
        self.page.evaluate(script, [name, arguments])

    def select(self, index):
        self.page.evaluate(
            "i => { jupyterapp.shell.currentWidget.content.activeCellIndex = i; }", index
        )

    def run(self, index, wait=True):
        self.select(index)
        self.command("notebook:run-cell", wait)
        return self.cell(index)

    def cell(self, index):
        return self.page.locator(".jp-Notebook:visible .jp-Cell").nth(index)
