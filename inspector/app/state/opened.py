"""Open datasets, shared by all tabs, and the list of recent ones."""

from __future__ import annotations

import os
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
import streamlit as st

from inspector.app import launch
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.cache import cache_folder
from inspector.datasets.files import Files, Stamp
from inspector.pipeline.links import DatasetArguments

MAX_RECENT = 8


def dataset(source: DatasetArguments, check: bool = False) -> Dataset:
    """A named file that has changed is read again. With `check`, so is any file in a folder."""
    data = _open(*_key(source))
    if check and data.has_changed():
        forget(source)
        return _open(*_key(source))
    return data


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


@lru_cache(maxsize=4)
def splits(data: Dataset) -> list[str]:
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
    return msgspec.json.encode(source), files.root, [files.stamp(path) for path in source.path]


@st.cache_resource(max_entries=4, show_spinner="Opening the dataset")
def _open(encoded: bytes, root: str, stamps: list[Stamp]) -> Dataset:
    source = msgspec.json.decode(encoded, type=DatasetArguments)
    data = open_dataset(**source.arguments, root=root or None)
    if not any(map(launch.is_sample, source.path)):
        _remember(source)
    return data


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
