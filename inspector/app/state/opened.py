"""Open datasets, shared by all tabs, and the list of recent ones."""

from __future__ import annotations

import os
import tempfile
import zlib
from contextlib import suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import streamlit as st
from msgspec.structs import replace

from inspector.app import launch
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.cache import cache_folder
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import EditFile, beside
from inspector.datasets.files import Files, Stamp
from inspector.datasets.schema import NO_ROW
from inspector.pipeline.links import DatasetArguments, Place

MAX_RECENT = 8

_serials, _counter = WeakKeyDictionary[Dataset, int](), count()


def dataset(source: DatasetArguments, check: bool = False) -> Dataset:
    """A named file that has changed is read again. With `check`, so is any file in a folder."""
    if check and _open(*_key(source)).has_changed():
        forget(source)
    return editor(source).current() if source.edits else _open(*_key(source))


def editor(source: DatasetArguments) -> Editor:
    """Of a dataset that names its file of edits, which need not exist yet."""
    assert source.edits
    return _editor(_open(*_key(source)), launch.allowed_path(source.edits), launch.root())


def edits_file(source: DatasetArguments) -> Path:
    """Beside the dataset or, for a sample or a read-only place, in the working folder."""
    first, file = Path(source.path[0]).absolute(), beside(source.path[0])
    if others := source.path[1:]:  # its edits would be stale in each part alone
        file = file.with_name("+".join([*(Path(path).stem for path in others[:3]), file.name]))
    is_free = os.access(file.parent, os.W_OK) or file.exists()
    if is_free and Files(launch.root()).allows(file) and not launch.is_sample(first):
        return file
    # Datasets of one name may lie in several places.
    place = "" if launch.is_sample(first) else f"{zlib.crc32(os.fsencode(first)):08x}-"
    return launch.allowed_path(place + file.name)


def with_saved_edits(source: DatasetArguments) -> DatasetArguments:
    """With those in the usual place, if there are any and it names no others."""
    if source.edits or not source.path or not (file := edits_file(source)).is_file():
        return source
    return replace(source, edits=str(file))


def serial(data: Dataset) -> int:
    """Like `id`, but a dataset that is made after this one is gone gets another."""
    return _serials.setdefault(data, next(_counter))


def unedited(data: Dataset) -> Dataset:
    return data.edited.source if data.edited else data


def original(data: Dataset, index: int) -> tuple[Dataset, int]:
    """An image as a row of the unedited dataset, by which its picture outlasts an edit."""
    return (data.edited.source, int(data.edited.images[index])) if data.edited else (data, index)


def original_object(data: Dataset, row: int | None) -> int | None:
    return int(data.edited.objects[row]) if data.edited and row is not None else row


def carried_place(place: Place, old: Dataset, new: Dataset) -> None:
    """Stay on the same image and object, whose rows an edit or its undoing may have changed."""
    if place.image >= len(old) or not len(new) or unedited(old) is not unedited(new):
        return
    place.image = original(old, place.image)[1]
    place.object = original_object(
        old, place.object if (place.object or 0) < len(old.boxes) else None
    )
    if edited := new.edited:
        place.image = min(int(np.searchsorted(edited.images, place.image)), len(new) - 1)
        if place.object is not None:
            (row,) = edited.object_rows(np.array([place.object])).tolist()
            place.object = None if row == NO_ROW else row


def forget(source: DatasetArguments) -> None:
    """Have it read from its files when it is next asked for."""
    _open.clear(*_key(source))


def recent() -> list[DatasetArguments]:
    """The latest first, without those that are gone or outside the root."""
    files = Files(launch.root())
    return [
        source
        for source in _stored()
        if all(files.is_file(path) or files.is_folder(path) for path in source.path)
    ]


def splits(data: Dataset) -> list[str]:
    return _splits(data.edited.source if data.edited else data)


@lru_cache(maxsize=4)
def _splits(data: Dataset) -> list[str]:
    return [str(name) for name in data.images["split"].unique()]


def title(source: DatasetArguments) -> str:
    names = [Path(path).name or path for path in source.path]
    return " + ".join(names) + (f" ({source.split})" if source.split else "")


def shortened(text: str, source: DatasetArguments) -> str:
    """A path or a message, without the folders above the dataset's own."""
    above = Path(os.path.commonpath([Path(path).absolute() for path in source.path])).parent
    return text if above == above.parent else text.replace(f"{above}{os.sep}", "")


def _key(source: DatasetArguments) -> tuple[bytes, str, list[Stamp]]:
    files = Files(launch.root())
    unedited = msgspec.json.encode(replace(source, edits=None))
    return unedited, files.root, [files.stamp(path) for path in source.path]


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
    return cache_folder().with_name("recent.json")


def _stored() -> list[DatasetArguments]:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_list_file().read_bytes(), type=list[DatasetArguments])
    return []


def _remember(source: DatasetArguments) -> None:
    sources = list(dict.fromkeys([source, *_stored()]))[:MAX_RECENT]
    with suppress(OSError):  # a read-only cache costs only this list
        _list_file().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=_list_file().parent, delete=False) as draft:
            draft.write(msgspec.json.encode(sources))
        Path(draft.name).replace(_list_file())
