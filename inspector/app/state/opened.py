"""Keeps the open datasets, which all tabs share, and the list of recent ones."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import streamlit as st
from msgspec.structs import replace

from inspector.app import launch
from inspector.common.disk_cache import cache_home
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.dataset import unedited
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import EditFile
from inspector.datasets.editing.places import places_of
from inspector.datasets.files import EDITS_SUFFIX, Files, Stamp
from inspector.datasets.identity import has_changed
from inspector.links import DatasetArguments

MAX_RECENT = 8

_serials, _counter = WeakKeyDictionary[Dataset, int](), count()


def dataset(source: DatasetArguments) -> Dataset:
    """The dataset with its edits applied. If an opened file has changed, it is read again."""
    return editor(source).current() if source.edits else _open(*_key(source))


def forget_if_changed(source: DatasetArguments) -> None:
    """Forget the dataset if any of its files has changed. This is too slow for every rerun."""
    if has_changed(_open(*_key(source))):
        forget(source)


def editor(source: DatasetArguments) -> Editor:
    """The editor for the edit file that `source` names. The file need not exist yet."""
    assert source.edits
    return _editor(_open(*_key(source)), launch.allowed_path(source.edits), launch.root())


def edits_file(source: DatasetArguments) -> Path:
    """The file for a dataset's next edit. For a sample dataset, it lies in the working folder."""
    if len(source.path) == 1 and (sample := launch.sample_name(source.path[0])):
        return launch.allowed_path(sample + EDITS_SUFFIX)
    return places_of(_open(*_key(source))).for_new_edits()


def saved_edits(source: DatasetArguments) -> Path | None:
    """The edit file to open a dataset with, or None if it has no saved edits."""
    if len(source.path) == 1 and launch.is_sample(source.path[0]):
        file = edits_file(source)
        return file if EditFile(file, launch.root()).refresh().lines else None
    return places_of(_open(*_key(source))).with_edits()


def serial(data: Dataset) -> int:
    """A number for this dataset object. Unlike `id`, it is never reused for another."""
    return _serials.setdefault(data, next(_counter))


def original(data: Dataset, index: int) -> tuple[Dataset, int]:
    """The unedited dataset and an image's row in it, which keep its cached picture over edits."""
    return (data.edited.source, int(data.edited.images[index])) if data.edited else (data, index)


def original_object(data: Dataset, row: int | None) -> int | None:
    return int(data.edited.objects[row]) if data.edited and row is not None else row


def forget(source: DatasetArguments) -> None:
    """Drop the dataset from memory, so that its files are read again when it is next needed."""
    _open.clear(*_key(source))


def recent() -> list[DatasetArguments]:
    """The recently opened datasets that still exist inside the root, the latest first."""
    files = Files(launch.root())
    return [
        source
        for source in _stored()
        if all(files.is_file(path) or files.is_folder(path) for path in source.path)
    ]


def splits(data: Dataset) -> list[str]:
    return _splits(unedited(data))


@lru_cache(maxsize=4)
def _splits(data: Dataset) -> list[str]:
    return [str(name) for name in data.images["split"].unique()]


def title(source: DatasetArguments) -> str:
    names = [Path(path).name or path for path in source.path]
    return " + ".join(names) + (f" ({source.split})" if source.split else "")


def shortened(text: str, source: DatasetArguments) -> str:
    """Remove the folders above the dataset's from a path or a message."""
    try:
        above = Path(os.path.commonpath([Path(path).absolute() for path in source.path])).parent
    except ValueError:  # they lie on two drives
        return text
    return text if above == above.parent else text.replace(f"{above}{os.sep}", "")


def _key(source: DatasetArguments) -> tuple[bytes, str, list[Stamp]]:
    files = Files(launch.root())
    unedited = msgspec.json.encode(replace(source, edits=None))
    # Only files are stamped, since a folder changes with each edit if the edit file lies in it.
    return unedited, files.root, [files.stamp(path) for path in source.path if files.is_file(path)]


@st.cache_resource(max_entries=4, show_spinner="Opening the dataset")
def _open(encoded: bytes, root: str, stamps: list[Stamp]) -> Dataset:
    source = msgspec.json.decode(encoded, type=DatasetArguments)
    data = open_dataset(**source.arguments, root=root or None)
    if not any(map(launch.is_sample, source.path)):
        _remember(source)
    return data


@lru_cache(maxsize=4)
def _editor(data: Dataset, file: Path, root: str | None) -> Editor:
    return Editor(data, EditFile(file, root))


def _list_file() -> Path:
    return cache_home() / "recent.json"


def _stored() -> list[DatasetArguments]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_list_file().read_bytes(), type=list[DatasetArguments])
    return []


def _remember(source: DatasetArguments) -> None:
    sources = list(dict.fromkeys([source, *_stored()]))[:MAX_RECENT]
    with suppress(OSError):  # with a read-only cache, only this list is lost
        _list_file().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=_list_file().parent, delete=False) as draft:
            draft.write(msgspec.json.encode(sources))
        Path(draft.name).replace(_list_file())
