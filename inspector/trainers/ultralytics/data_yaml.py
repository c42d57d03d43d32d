"""Whether Ultralytics can open a dataset's YAML. Our reader forgives much that it does not."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from inspector.datasets import Dataset
from inspector.datasets.formats.yolo.settings import files_of, settings_file, settings_of
from inspector.datasets.read.reading import is_number, quoted

_EMPTY = ("", "null", "~", None)


def yaml_fault(data: Dataset, started_in: Path | None = None) -> str:
    """Why Ultralytics would not train on this dataset by its YAML, or "".

    A relative `path` key starts at the folder that training is started in, or at the datasets
    folder of Ultralytics' settings. Without `started_in`, any folder nearby may be either.
    """
    file, settings = settings_file(data), settings_of(data)
    if file is None or not settings:
        return ""
    settings.setdefault("val", settings.get("validation"))
    if missing := [key for key in ("train", "val") if settings.get(key) in _EMPTY]:
        return f"it has no `{missing[0]}` key"
    roots = _roots(file, settings.get("path"), started_in)
    faults = [_fault_in_paths(data, settings, root) for root in roots]
    return faults[0] if all(faults) else _fault_in_names(settings)


def has_relative_root(data: Dataset) -> bool:
    """Whether the YAML's `path` key leads to different places from different folders."""
    root = settings_of(data).get("path")
    return root not in _EMPTY and not Path(str(root)).is_absolute()


def _roots(file: Path, root: Any, started_in: Path | None) -> Iterator[Path]:
    if root in _EMPTY:
        yield file.parent
    elif started_in:
        yield started_in / str(root)
    else:
        for folder in (*file.parents, Path.cwd()):
            yield from (folder / str(root), folder / "datasets" / str(root))


def _fault_in_paths(data: Dataset, settings: dict[str, Any], root: Path) -> str:
    files = files_of(data)
    folders = {os.path.dirname(path) for path in data.tables.images["path"].to_pylist()}  # noqa: PTH120
    folders = set(map(os.path.realpath, folders))
    for key in "train", "val":
        entries = settings[key]
        for entry in map(str, entries if isinstance(entries, list) else [entries]):
            places = [root / entry]
            if not isinstance(entries, list):  # it tries again without Roboflow's "../"
                places.append(root / entry.removeprefix("../"))
            places = [Path(os.path.normpath(place)) for place in places]
            place = next((p for p in places if files.is_folder(p) or files.is_file(p)), None)
            below = "" if settings.get("path") in _EMPTY else f" below {quoted(settings['path'])}"
            if place is None:
                return f"`{key}` names {quoted(entry)}{below}, which is not on this machine"
            is_whole = key == "train" and "split" not in (data.opened_with or {})
            real = os.path.realpath(place)
            if is_whole and files.is_folder(place) and not any(f.startswith(real) for f in folders):
                return f"`{key}` leads to {place}, which holds other images"
    return ""


def _fault_in_names(settings: dict[str, Any]) -> str:
    names, count = settings.get("names"), str(settings.get("nc"))
    if not isinstance(names, list | dict):
        return "" if is_number(count) else "it has neither `names` nor `nc`"
    if is_number(count) and float(count) != len(names):
        return f"`nc` is {count:.20}, and `names` has {len(names):,}"
    if isinstance(names, dict) and max(map(float, names), default=-1) >= len(names):
        return "the numbers in `names` do not run from 0 without a gap"
    return ""
