"""The app behind `ssh -L`, where the browser's port is not the server's."""

import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from urllib.parse import urlsplit

import pytest

from inspector import Loader, Pipeline, Recipe, open_dataset


def pump(source, sink):
    with suppress(OSError):  # either end may hang up
        while block := source.recv(65536):
            sink.sendall(block)
        sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def forwarded(server):
    """The server at another loopback port, which passes bytes on unread, as ssh does."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", urlsplit(server.url).port)) as far:
                threading.Thread(target=pump, args=(self.request, far), daemon=True).start()
                pump(far, self.request)

    class Forwarder(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 64

    with Forwarder(("127.0.0.1", 0), Tunnel) as forwarder:
        threading.Thread(target=forwarder.serve_forever, args=(0.05,), daemon=True).start()
        yield replace(server, url=f"http://localhost:{forwarder.server_address[1]}")
        forwarder.shutdown()


def test_links_and_downloads_work_through_a_forwarded_port(new_tab, forwarded, samples):
    recipe = Recipe({"steps": [{"type": "resize_long", "long": 96}]})
    data, port = open_dataset(samples / "scenes"), urlsplit(forwarded.url).port
    loader = Loader(Pipeline(data, recipe), batch_size=2)
    tab, asked = new_tab(forwarded), []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.page.on("websocket", lambda websocket: asked.append(websocket.url))

    tab.page.goto(loader.link(1, 3, port=port) + "&about=Python")
    indices = loader.batch(1, 3)["index"]
    assert tab.settle().captions == [PurePath(data.path(index)).name for index in indices]

    with tab.page.expect_download() as download:
        tab.page.get_by_test_id("stDownloadButton").get_by_role("button").first.click()
    assert Recipe.from_yaml(download.value.path().read_text()) == recipe

    tab.click_tile(1)
    assert tab.page.url.startswith(f"{forwarded.url}/augment?")
    assert {urlsplit(url).port for url in [*asked, download.value.url]} - {None} == {port}
