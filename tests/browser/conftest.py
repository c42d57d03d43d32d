"""One server and one Chromium for the whole run. A test takes `tab`, or `new_tab` for several."""

import os
from importlib.util import find_spec
from urllib.parse import urlsplit

import pytest

from tests.browser.driver import LAPTOP, Tab, chromium, chromium_path, serve


@pytest.fixture(scope="session")
def server(private_cache, browser):
    with serve() as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    if not (chromium_path() and find_spec("playwright")):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("browser tests need Playwright, and chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def window(browser):
    """One for all tests, so that Streamlit's scripts are fetched and compiled only once."""
    return browser.new_context(viewport=LAPTOP)


@pytest.fixture
def new_tab(window, server):
    """Opens tabs of one window. Any of them fails the test if it meets a script error, shows a
    crash, or asks another host for anything.
    """
    tabs, foreign = [], []

    def note(url):
        if urlsplit(url).hostname not in (None, "localhost"):
            foreign.append(url)

    def open_tab(on=server):
        tabs.append(Tab(window.new_page(), on.url))
        tabs[-1].page.on("websocket", lambda socket: note(socket.url))
        tabs[-1].page.on("request", lambda request: note(request.url))
        return tabs[-1]

    yield open_tab
    crashes = sum(tab.page.get_by_text("Inspector failed here").count() for tab in tabs)
    crashes += sum(tab.page.get_by_test_id("stException").count() for tab in tabs)
    for tab in tabs:
        tab.page.close()
    assert not crashes, server.output[-3000:]
    assert not [fault for tab in tabs for fault in tab.faults]
    assert not foreign


@pytest.fixture
def tab(new_tab):
    return new_tab()
