"""One server for the whole run. A test takes `tab`, or `new_tab` for several, in Chromium.

With the mark `in_both_browsers`, it runs in Firefox too.
"""

import os
from contextlib import ExitStack
from functools import cache
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.driver import LAPTOP, Tab, browser_path, launched, serve


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("in_both_browsers"):
        metafunc.parametrize("browser_name", ["chromium", "firefox"])


@pytest.fixture
def browser_name():
    return "chromium"


@pytest.fixture(scope="session")
def server(private_cache):
    with serve() as running:
        yield running


@pytest.fixture(scope="session")
def windows():
    """One of each browser for all tests, so that Streamlit's scripts are compiled only once."""
    with sync_playwright() as playwright, ExitStack() as browsers:

        @cache
        def window(name):
            browser = browsers.enter_context(launched(playwright, name))
            return browser.new_context(viewport=LAPTOP)

        yield window


@pytest.fixture
def window(windows, browser_name):
    if not browser_path(browser_name):
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"this test needs {browser_name} on PATH")
    return windows(browser_name)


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
