"""Serving the app and driving it in a browser, for the tests, the benchmark and the pictures."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import sync_playwright

from inspector.links import unpack

LAPTOP = {"width": 1366, "height": 768}
TIMEOUT_MS = int(os.environ.get("INSPECTOR_TEST_TIMEOUT_MS", 30_000))

_PROGRAMS = {
    "chromium": ("chromium-headless-shell", "chromium", "chromium-browser"),  # the lightest first
    "firefox": ("firefox-esr", "firefox"),
}

# The panel of downloads would take the focus from the page.
_FIREFOX = {
    "channel": "moz-firefox",
    "firefox_user_prefs": {"browser.download.alwaysOpenPanel": False},
}

_LISTEN = """window.WebSocket = class extends WebSocket {
  constructor(...all) {
    super(...all);
    this.addEventListener('message', () => window.heard = performance.now());
  }
}"""
# A busy browser may never draw the state of a short run, and then only the messages tell of it.
_RAN = "window.ran || (window.heard && performance.now() - window.heard > 2000)"
_WATCH = """() => {
  window.ran = window.heard = false;
  new MutationObserver((_, observer) => { window.ran = true; observer.disconnect() })
    .observe(document.querySelector('[data-testid=stApp]'),
             {attributeFilter: ['data-test-script-state']});
}"""
_IDLE = """() => {
  const parts = [...document.querySelectorAll('[data-testid=stBidiComponentIsolated]')];
  const canvases = parts.map(part => part.shadowRoot?.querySelector('.viewer, .gallery'));
  return document.querySelector('[data-test-script-state=notRunning]')
    && document.querySelector('[data-testid=stSidebar] .st-key-history button')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && !document.querySelector('[class*=st-key-cancel-]')
    && document.documentElement.dataset.restoring === 'false'
    && parts.every(part => part.closest('.st-key-tab-script')
                           || part.shadowRoot?.querySelector('[id]'))
    && canvases.every(canvas => !canvas || canvas.dataset.ready === 'true');
}"""

_CUT_OFF = """() => {
  const all = root => [...root.querySelectorAll('*')]
    .flatMap(node => node.shadowRoot ? all(node.shadowRoot) : [node]);
  const parent = node => node.parentElement ?? node.getRootNode().host;
  const clipped = node => {
    const { left, right, width } = node.getBoundingClientRect();
    for (let box = parent(node); box && width > 2; box = parent(box)) {
      const edge = box.getBoundingClientRect();
      if (getComputedStyle(box).overflowX === 'visible' || edge.width < 3) continue;
      if (left < edge.left - 2 || right > edge.right + 2) return true;
    }
  };
  return all(document.querySelector('[data-testid=stMain]'))
    .filter(node => node.matches('button, input, select, [data-tag]') && !node.closest('.tools'))
    .filter(node => node.checkVisibility({ opacityProperty: true }) && clipped(node))
    .map(node => node.innerText || node.ariaLabel || node.outerHTML.slice(0, 80));
}"""


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: object

    @property
    def output(self):
        return os.pread(self.log.fileno(), 2**20, 0).decode()


def free_port():
    """The first free one from INSPECTOR_TEST_PORT on, or else any."""
    for port in count(int(os.environ.get("INSPECTOR_TEST_PORT", 0))):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)) as probe:
            return probe.getsockname()[1]
    return None


@contextmanager
def serve(*arguments, program="from inspector.cli import main; main()", ready="ssh -N"):
    """`inspector ARGUMENTS` on a free port, as on a machine with no display."""
    port = free_port()
    command = [sys.executable, "-c", program, *map(str, arguments), "--port", str(port)]
    environment = os.environ | {"SSH_CONNECTION": "test", "PYTHONUNBUFFERED": "1"}
    with tempfile.TemporaryFile("ab+") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        server = Server(f"http://localhost:{port}", process, log)
        try:
            deadline = time.monotonic() + 120
            while ready not in server.output:
                assert process.poll() is None and time.monotonic() < deadline, server.output
                time.sleep(0.1)
            yield server
        finally:
            process.kill()
            process.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright, launched(playwright, "chromium") as browser:
        yield browser


def launched(playwright, name):
    """The system's own browser. Playwright drives a stock Firefox through WebDriver BiDi."""
    options = _FIREFOX if name == "firefox" else {}
    return closing(playwright[name].launch(executable_path=browser_path(name), **options))


def browser_path(name):
    return next(filter(None, map(shutil.which, _PROGRAMS[name])), None)


class Tab:
    """One browser tab on the app. `page` is Playwright's own."""

    def __init__(self, page, url):
        self.page, self.url = page, url
        self.faults = []
        page.set_default_timeout(TIMEOUT_MS)
        page.add_init_script(_LISTEN)
        page.on("pageerror", lambda error: self.faults.append(str(error)))

    def open(self, name="", **query):
        """A page by its name, with the parameters of a link."""
        return self.follow(f"{self.url}/{name}?{urlencode(query, doseq=True)}")

    def follow(self, link):
        """A link, whichever port it names."""
        parts = urlsplit(link)
        self.page.goto(f"{self.url}{parts.path}?{parts.query}")
        return self.settle()

    def reload(self):
        self.page.reload()
        return self.settle()

    def back(self):
        with self.rerun():
            self.page.go_back()
        return self

    def settle(self):
        """Wait until no script runs, no long work is under way and every canvas is drawn."""
        self.page.wait_for_function(_IDLE, polling=50)
        self.page.wait_for_timeout(120)  # one run may set off another
        self.page.wait_for_function(_IDLE, polling=50)
        return self

    @contextmanager
    def rerun(self):
        """Around an action that makes the page run again."""
        self.page.evaluate(_WATCH)
        yield
        self.page.wait_for_function(_RAN, polling=50)
        self.settle()

    def go(self, title):
        with self.rerun():
            self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()

    def click(self, name):
        """A button, by a part of its label."""
        with self.rerun():
            self.page.get_by_role("button", name=name).filter(visible=True).first.click()

    def switch_to(self, view):
        """In a row of buttons of which one is chosen."""
        with self.rerun():
            self.page.get_by_test_id("stButtonGroup").get_by_text(view, exact=True).click()

    def control(self, label):
        """In the recipe editor."""
        return self.page.locator("#editor").get_by_label(label, exact=True)

    def edit(self, action):
        """An action in the recipe editor, which may have several edits to send."""
        with self.rerun():
            action()
            self.page.wait_for_selector("html[data-editing=false]", state="attached")

    def retype(self, box, text):
        """Click into a box and type over what it holds."""
        box.click()
        self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.press("Backspace")
        self.page.keyboard.type(str(text))

    def type_in(self, label, text):
        """Enter a value in the recipe editor."""
        self.retype(self.control(label), text)
        self.edit(lambda: self.page.keyboard.press("Enter"))

    def pick(self, label, option):
        """Open a menu of the recipe editor with a click, and choose from it by keyboard.

        Driven keys and clicks do not reach the list that Firefox opens, so there it stays shut.
        """
        menu, keyboard = self.control(label), self.page.keyboard
        if self.page.context.browser.browser_type.name == "firefox":
            menu.focus()
        else:
            menu.click()
            self.page.wait_for_function("menu => menu.matches(':open')", arg=menu.element_handle())
        self.edit(lambda: keyboard.type(f"{option}\n"))

    def download(self, selector):
        """The name and content of the file behind a button."""
        with self.page.expect_download() as download:
            self.page.locator(selector).get_by_role("button").filter(visible=True).first.click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def press(self, key):
        with self.rerun():
            self.page.keyboard.press(key)

    def enter(self, label, text):
        """Type over the value of one of Streamlit's boxes, and press Enter."""
        box = self.page.get_by_label(label, exact=True).and_(self.page.locator("input"))
        self.retype(box, text)
        self.press("Enter")

    def choose(self, label, option):
        """In a select box or a multiselect."""
        box = self.page.get_by_role("combobox", name=label)
        box.click()
        if box.input_value():
            self.page.keyboard.press("ControlOrMeta+a")
        self.page.keyboard.type(option)
        with self.rerun():
            self.page.get_by_role("option", name=option, exact=True).click()

    def click_bar(self, key, position):
        """A bar of the chart with that key."""
        bar = self.page.locator(f".st-key-{key} .bars .point path").nth(position)
        bar.scroll_into_view_if_needed()
        box = bar.bounding_box()
        with self.rerun():
            self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            self.page.wait_for_selector(".hoverlayer .hovertext")
            self.page.mouse.down()
            self.page.mouse.up()

    def on_screen(self, x, y, viewer=0):
        """Where a viewer shows a point of its picture."""
        frame = self.page.locator(".viewer").nth(viewer)
        view = json.loads(frame.get_attribute("data-camera"))
        box = frame.locator("#glass").bounding_box()
        return box["x"] + view["x"] + view["k"] * x, box["y"] + view["y"] + view["k"] * y

    def click_picture(self, x, y, viewer=0):
        with self.rerun():
            self.page.mouse.click(*self.on_screen(x, y, viewer))

    def click_tile(self, position):
        with self.rerun():
            self.page.locator(".tile").nth(position).click()

    @property
    def captions(self):
        return self.page.locator(".tile .caption").all_text_contents()

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    @property
    def query(self):
        return {name: last for name, (*_, last) in parse_qs(urlsplit(self.page.url).query).items()}

    @property
    def recipe(self):
        """The one in the address."""
        return unpack(self.query.get("recipe"), self.query.get("edits"))

    @property
    def entries(self):
        """In the browser's history."""
        return self.page.evaluate("history.length")

    @property
    def cut_off(self):
        """The controls that cannot be reached, as they lie past the side of the window or a box."""
        return self.page.evaluate(_CUT_OFF)

    @property
    def fits(self):
        """Whether the page needs no scrolling."""
        main = self.page.get_by_test_id("stMain")
        return main.evaluate("main => main.scrollHeight <= main.clientHeight + 1")
