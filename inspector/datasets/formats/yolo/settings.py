"""Finds and reads the YAML file that an open YOLO dataset came from."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from inspector.common.errors import DatasetError
from inspector.common.yamltext import parse_yaml
from inspector.components.trainer import find_run
from inspector.datasets.dataset import Dataset
from inspector.datasets.files import Files


def settings_file(data: Dataset) -> Path | None:
    """The path of the dataset's `data.yaml`, if it is a YOLO set that has one."""
    paths = map(Path, data.tables.other_files if data.format == "yolo" else ())
    described = (path for path in paths if path.suffix.lower() in (".yaml", ".yml"))
    return next((path for path in described if not find_run(path, files_of(data))), None)


def files_of(data: Dataset) -> Files:
    """A `Files` that is confined to the root under which the dataset was opened."""
    return Files(data.tables.images["root"][0].as_py() if len(data) else None)


def settings_of(data: Dataset) -> dict[str, Any]:
    """The keys of the dataset's `data.yaml`, with every scalar as text, or {} if it cannot be
    read.
    """
    if file := settings_file(data):
        with suppress(DatasetError, TypeError, ValueError):
            return dict(parse_yaml(files_of(data).text(file), as_text=True))
    return {}


def numbers_a_keypoint(data: Dataset) -> int:
    """2 if the dataset's `kpt_shape` says that keypoints have no marks, and otherwise 3."""
    return 2 if settings_of(data).get("kpt_shape", [])[1:] in (["2"], ["2.0"]) else 3
