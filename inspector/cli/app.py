"""`inspector`, which serves the app."""

from __future__ import annotations

import errno
import getpass
import os
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from inspector.app import launch
from inspector.cli.options import (
    RecipeOption,
    SetOption,
    SplitsOption,
    recipe_if_any,
    with_open_options,
)
from inspector.cli.terminal import console, errors, plain
from inspector.common.errors import InspectorError
from inspector.components.trainer import find_run
from inspector.datasets import open_dataset
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import EditFile
from inspector.datasets.files import Files
from inspector.links import DEFAULT_PORT, Address, DatasetArguments, Place
from inspector.pipeline import Pipeline, Recipe, presets

LOOPBACK = "127.0.0.1"


@with_open_options
def app(
    open_options: dict[str, Any],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[DATASET]...",
            help="Label files, folders or a run. By default, sample data.",
        ),
    ] = None,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    splits: SplitsOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="On loopback only.")] = DEFAULT_PORT,
    root: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Read and write nothing outside this folder.")
    ] = None,
) -> None:
    """Serve the app. This is the default command."""
    if root and not root.is_dir():
        raise InspectorError(f"--root {root} is not a folder")
    _require_free(port)
    start = Address(place=Place(splits=tuple(splits or ())))
    data, edits = None, (named := open_options.pop("edits")) and Path(named).absolute()
    if recipe and recipe not in presets():
        run = find_run(recipe, Files())
        Files(root).require(run.file if run else recipe)
    if paths:
        with errors.status("Opening the dataset"):
            data = open_dataset(paths, **open_options, root=root)
    start.recipe = recipe_if_any(data, recipe, settings, root)
    if data is not None:
        assert data.opened_with is not None
        if edits:  # the edit file need not exist yet
            Editor(data, EditFile(edits, root)).current()
        start.source = DatasetArguments.of(**data.opened_with, edits=edits)
        # This raises if the recipe or the splits do not suit the dataset.
        Pipeline(data, start.recipe or Recipe(), splits=splits or None)
    del data
    os.environ[launch.START_VARIABLE] = urlencode(start.query(), doseq=True)
    if root:
        os.environ[launch.ROOT_VARIABLE] = str(root.resolve())
    threading.Thread(target=_greet, args=(port,), daemon=True).start()
    serve(port)


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        raise InspectorError(f"port {port} {cause}; choose another with --port") from error


def serve(port: int) -> None:
    from streamlit.web.cli import main as streamlit  # slow to import, and only needed here

    # Flags override the user's own Streamlit settings, which might listen on other addresses.
    settings = {
        "server.port": port,
        "server.address": LOOPBACK,
        "server.headless": "true",
        "browser.gatherUsageStats": "false",
        "logger.hideWelcomeMessage": "true",
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    streamlit(["run", str(launch.APP_ROOT / "streamlit_app.py"), *flags], prog_name="streamlit")


def _greet(port: int) -> None:
    """Wait until the server answers, and then say where it is and how to get there."""
    while True:
        with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
            break
        time.sleep(0.1)
    url = f"http://localhost:{port}"
    console.print(f"Inspector is at {url}  (Ctrl+C stops it)")
    if _has_display():
        webbrowser.open(url)
    else:
        console.print("This machine has no display. On yours, run this and open that address:")
        console.print(plain(f"  ssh -N -L {port}:localhost:{port} {_login()}"))


def _has_display() -> bool:
    if "SSH_CONNECTION" in os.environ:
        return False
    named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(named) or sys.platform in ("darwin", "win32")


def _login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return f"{getpass.getuser()}@{socket.gethostname()}"
    return socket.gethostname()
