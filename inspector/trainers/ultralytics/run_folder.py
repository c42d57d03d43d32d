"""An Ultralytics run's folder: its `args.yaml`, and where its dataset is on this machine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath
from typing import Any

from inspector.common.errors import DatasetError
from inspector.common.yamltext import MAX_BYTES, parse_yaml
from inspector.components.trainer import RunData
from inspector.datasets.files import AnyPath, Files

ARGUMENTS = "args.yaml"

_MOST_PARTS = 64  # of a path that is searched for


def arguments_file(path: AnyPath, files: Files) -> Path | None:
    """The `args.yaml` that a path is, or holds."""
    file = Path(path) if Path(path).name == ARGUMENTS else Path(path, ARGUMENTS)
    return file if files.is_file(file) else None


def are_arguments(document: object) -> bool:
    """Other trainers write an `args.yaml` too, with other keys."""
    keys = set(document) if isinstance(document, Mapping) else set()
    return bool(keys & {"task", "mode", "imgsz", "close_mosaic"}) and not keys & {
        "steps",
        "targets",
    }


def read_arguments(file: Path, files: Files) -> dict[str, Any]:
    with files.open(file) as stream:
        text = stream.read(MAX_BYTES + 1)
    try:
        document = parse_yaml(text)
    except ValueError as error:
        raise DatasetError(f"{file}: {error}") from error
    if not are_arguments(document):
        cause = "it has no `task`, `mode` or `imgsz`" if document else "it is empty"
        raise DatasetError(f"{file} is not from an Ultralytics run: {cause}")
    return dict(document)


def dataset_of(file: Path, files: Files) -> RunData:
    """The dataset that a run was trained on."""
    arguments = read_arguments(file, files)
    written = arguments.get("data")
    if arguments.get("task") == "classify":
        raise DatasetError(f"{file}: `task` is classify, which has no objects to inspect")
    if not isinstance(written, str) or not written.strip():
        cause = "it names no `data`"
    elif re.match(r"\w{2,}://", written):
        cause = f"its `data` is the address {written!r:.120}, and nothing is downloaded"
    else:
        for found in _places(written, file.parent, arguments):
            if files.is_file(found.path) or files.is_folder(found.path):
                return found
        if moved := _in_renamed_project(written, file.parent, files):
            return RunData(moved, True)
        cause = f"its `data`, {written!r:.200}, is neither there nor near the run"
    raise DatasetError(
        f"{file}: {cause}; open the dataset by its own path, and give the run as the recipe:"
        f" --recipe {file.parent}"
    )


def _places(written: str, run: Path, arguments: Mapping[str, Any]) -> Iterator[RunData]:
    """The places where a run's dataset may be: as written, and then by the path's last parts."""
    parts, is_absolute = _parts(written)
    homes = [*run.parents, Path.cwd(), run]
    save_dir, stem = str(arguments.get("save_dir") or ""), PureWindowsPath(written).stem
    # A bare `data.yaml` is any project's, so the folder that held it has to match as well.
    is_telling = stem.lower() not in ("data", "dataset", "config")
    if is_absolute:
        yield RunData(Path(written), False)
        saved, _ = _parts(save_dir)
        shared = sum(takewhile(bool, map(eq, saved, parts)))
        if shared and (up := len(saved) - shared) <= len(run.parents):  # both moved together
            yield RunData((run, *run.parents)[up].joinpath(*parts[shared:]), True)
    else:
        starts = _starting_folders(run, save_dir, str(arguments.get("project") or ""))
        is_bare = not is_telling and len(parts) == 1
        was_moved = _parts(save_dir)[1] and os.path.realpath(save_dir) != os.path.realpath(run)
        for home in [*starts, run, *([run.parent] if is_bare else homes)]:
            is_sure = home == run or (home in starts and not (is_bare and was_moved))
            yield RunData(Path(os.path.normpath(home.joinpath(*parts))), not is_sure)
    parts = [part for part in parts[-_MOST_PARTS:] if part != ".."]
    tails = [parts[start:] for start in range(len(parts) - (not is_telling))]
    tails += [[stem]] * is_telling  # `coco8.yaml` is built in, and its files go to datasets/coco8
    for tail in tails:
        for home in homes:
            yield RunData(home.joinpath("datasets", *tail), True)
            if tail != [stem]:
                yield RunData(home.joinpath(*tail), True)


def _in_renamed_project(written: str, run: Path, files: Files) -> Path | None:
    """A YAML above the run that has the written name, and whose own paths lie in that folder."""
    old = PureWindowsPath(written)
    if not old.anchor or len(old.parts) < 3:
        return None
    for candidate in (folder / old.name for folder in run.parents[:3]):
        with suppress(DatasetError):
            text = files.text(candidate, MAX_BYTES).replace("\\", "/")
            if f"{old.parent.as_posix()}/" in text:
                return candidate
    return None


def _starting_folders(run: Path, save_dir: str, project: str) -> list[Path]:
    """Where training was started, going by the folders that Ultralytics makes below that."""
    folders = []
    for written, end in (save_dir, run), (project, run.parent):
        parts, is_absolute = _parts(written)
        if parts and not is_absolute and list(end.parts[-len(parts) :]) == parts:
            folders.append(end.parents[len(parts) - 1])
    return folders + [folder.parent for folder in run.parents[:3] if folder.name == "runs"][:1]


def _parts(written: str) -> tuple[list[str], bool]:
    """The parts of a path from any system, without its drive, and whether it is absolute."""
    path = PureWindowsPath(written)
    return list(path.parts[bool(path.anchor) :]), bool(path.anchor)
