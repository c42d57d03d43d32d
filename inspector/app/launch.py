"""Knows where the app's files are, and the options with which the server was started."""

from __future__ import annotations

import os
from pathlib import Path
from urllib.parse import parse_qs

from inspector.datasets.files import Files
from inspector.links import Address

_PACKAGE = Path(__file__).resolve().parent.parent
APP_ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent

ROOT_VARIABLE = "INSPECTOR_ROOT"
START_VARIABLE = "INSPECTOR_START"  # holds the query string of the first view

SAMPLES = {
    "scenes": "Coastal scenes: polygons, crowds, and tiny, thin and huge objects",
    "signs": "Straight and curved words, with transcriptions",
    "lanes": "Roads with binary and instance maps",
    "poses": "People with keypoints",
    "harbour": "Ships and cars from above, in rotated boxes",
    "land": "Country roads with a class for each pixel",
    "run": "An Ultralytics run, with an image that it silently leaves out",
    "defects": "Scenes that are broken on purpose, for the Health page",
}


def root() -> str | None:
    """The folder outside which nothing is read or written, if there is one."""
    return os.environ.get(ROOT_VARIABLE) or None


def allowed_path(typed: str) -> Path:
    """Make a typed path absolute. With a root, it is relative to the root and must stay inside."""
    base = Path(root() or Path.cwd())
    path = Path(os.path.normpath(base / os.path.expanduser(typed.strip().strip("\"'"))))  # noqa: PTH111
    Files(root()).require(path)
    return path


def samples() -> dict[str, Path]:
    folders = {name: APP_ROOT / "sample_data" / name for name in SAMPLES}
    return {name: folder for name, folder in folders.items() if Files(root()).allows(folder)}


def sample_name(path: str | Path) -> str | None:
    """The name of the sample dataset that contains this path, or None."""
    path, folder = Path(path).resolve(), APP_ROOT / "sample_data"
    return path.relative_to(folder).parts[0] if folder in path.parents else None


def is_sample(path: str | Path) -> bool:
    return sample_name(path) is not None


def start_address() -> Address:
    return Address.parse(parse_qs(os.environ.get(START_VARIABLE, "")))
