import os
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright
from support.endpoint import Endpoint

from amicus.app.web.viewer.server import create_app

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
expect.set_options(timeout=30_000)


@dataclass
class Viewer:
    url: str
    token: str
    app: object

    def at(self, page=""):
        return f"{self.url}/?token={self.token}#/{page.lstrip('#/')}"


@pytest.fixture
def endpoint():
    """Started on another thread, since Playwright's event loop is running on this one."""
    with ThreadPoolExecutor() as pool:
        server = pool.submit(Endpoint().start).result()
    yield server
    server.stop()


@pytest.fixture
def viewer(tmp_path):
    """Serves the runs in the working folder, such as the `run` that `score` makes."""
    app = create_app(tmp_path, "test-token", tmp_path / "rubric.yaml")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        yield Viewer(url, "test-token", app)
        server.should_exit = True
        thread.join()


# Playwright keeps an event loop running, which would break async tests in later modules.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)


@pytest.fixture
def page(browser, viewer):
    """Fails its test on a script error, a breach of the content policy, or a request to elsewhere."""
    faults = []

    def on_request(request):
        if not request.url.startswith((viewer.url, "file:", "data:")):
            faults.append(request.url)

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    with browser.new_context(base_url=viewer.url, viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", on_request)
        page.on("console", on_console)
        yield page
    assert not faults
