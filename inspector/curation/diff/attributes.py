"""Compares two objects' attributes, which are the keys of their records that have no column."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from inspector.common.text import shortened
from inspector.datasets import Dataset
from inspector.datasets.documents import OBJECT_KEYS, other_keys, passes
from inspector.datasets.read.fastjson import parse_json
from inspector.structures.arrays import Bools, Ints

_MAX_VALUE_LENGTH = 60  # characters of a value in a message
_top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def same_attributes(before: Dataset, old: Ints, after: Dataset, new: Ints) -> Bools:
    """(N,) marks the pairs of rows `old` and `new` whose objects have the same attributes."""
    same = np.ones(len(old), bool)
    for part in passes(np.arange(len(old))):
        earlier = before.documents.texts("objects", old[part])
        later = after.documents.texts("objects", new[part])
        same[part] = [
            one == other or not _changed(_attributes(one), _attributes(other))
            for one, other in zip(earlier, later, strict=True)
        ]
    return same


def attribute_changes(before: Dataset, old: int, after: Dataset, new: int) -> str:
    """Say how one object's attributes differ, as in `pose is "Left", and was not set`."""
    was, now = (
        _attributes(data.documents.texts("objects", np.array([row]))[0])
        for data, row in ((before, old), (after, new))
    )
    return "; ".join(
        f"{name} is {_shown(now, name)}, and was {_shown(was, name)}" for name in _changed(was, now)
    )


def _changed(was: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The names of the attributes that differ. NaN equals nothing, so its text is compared too."""
    return [
        name
        for name in was | now
        if was.get(name) != now.get(name) and repr(was.get(name)) != repr(now.get(name))
    ]


def _attributes(record: bytes) -> dict[str, Any]:
    """The attributes that are set in a record's JSON."""
    if not record:
        return {}
    # Most records have none, and that shows without parsing their polygons.
    with suppress(ValueError, RecursionError):
        if _top_level(record).keys() <= OBJECT_KEYS:
            return {}
    attributes = other_keys(parse_json(record))
    return {name: value for name, value in attributes.items() if value is not None}


def _shown(attributes: dict[str, Any], name: str) -> str:
    if name not in attributes:
        return "not set"
    return shortened(json.dumps(attributes[name], ensure_ascii=False), _MAX_VALUE_LENGTH)
