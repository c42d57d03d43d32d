"""The table of what became of each object of a chunk. Traces and coverage both show this one."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from inspector.components.encoder import Encoder, Size
from inspector.pipeline.chunk import Chunk
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.polygons import ShapeKind
from inspector.targets.plain import BoxEncoder

FATES = [fate.label for fate in Fate]
LOST = [fate.label for fate in Fate if fate.lost]
NO_ENCODER = "none"
STILL_VISIBLE = "dropped but still visible"


def judges(chunk: Chunk) -> dict[str, Encoder]:
    """The encoders that give fates. Without any, an object only has to survive the steps."""
    encoders = chunk.recipe.encoders
    assigning = {name: encoder for name, encoder in encoders.items() if encoder.assigns}
    passing = (encoder for encoder in encoders.values() if isinstance(encoder, BoxEncoder))
    return assigning or {NO_ENCODER: next(passing, Encoder())}


def fate_table(chunk: Chunk) -> pd.DataFrame:
    """A row for each object and encoder, encoder by encoder, in the order of `scenes.objects`."""
    objects, encoders = chunk.scenes.objects, judges(chunk)
    width, height = objects.sides.T
    levels = {
        name: [level.name for level in encoder.levels(Size(64, 64))]
        for name, encoder in encoders.items()
    }
    level_names = list(dict.fromkeys(level for names in levels.values() for level in names))
    tables = []
    for number, name in enumerate(encoders):
        verdicts = all_verdicts(chunk, name)
        level_codes = np.array([*map(level_names.index, levels[name]), -1])
        columns = {
            "object": objects.row.astype(np.int64),
            "sample": chunk.scenes.index[objects.scene],
            "epoch": np.full(len(objects), chunk.epoch, np.int32),
            "copy": chunk.copies[objects.scene].astype(np.int32),
            "encoder": _categories(np.full(len(objects), number), list(encoders)),
            "fate": _categories(verdicts.fate, FATES),
            "reason": _texts(verdicts.reason),
            "positives": verdicts.positives.astype(np.int32),
            "best_iou": verdicts.best_iou.astype(np.float32),
            "level": _categories(level_codes[verdicts.level], level_names),
            "by": pd.arrays.IntegerArray(
                objects.row[verdicts.by].astype(np.int64), verdicts.by < 0
            ),
            "flag": _texts(verdicts.flag),
            "width": width.astype(np.float32),
            "height": height.astype(np.float32),
            "zoom": objects.zoom.astype(np.float32),
            "visible": objects.visible.astype(np.float32),
            "swell": swell(chunk),
            "borrowed": objects.source != chunk.scenes.keys[objects.scene],  # by a mosaic or mixup
            "cropped": objects.cropped,
        }
        if objects.narrowest is not None:
            columns["narrowest"] = objects.least_sides.astype(np.float32)
        tables.append(pd.DataFrame(columns, copy=False))
    return pd.concat(tables, ignore_index=True) if len(tables) > 1 else tables[0]


def all_verdicts(chunk: Chunk, name: str) -> Verdicts:
    """One encoder's verdicts, together with verdicts for the objects that never reached it."""
    objects = chunk.scenes.objects
    assignment = chunk.assignments.get(name, Assignment(matches=Matches.none()))
    judged = judges(chunk)[name].judge(chunk.survivors, assignment, chunk.context(name))
    if name in chunk.chosen:
        chunk.chosen[name].decide(judged)
    survivors = np.flatnonzero(objects.kept)
    verdicts = Verdicts.unmatched(len(objects))
    for column, values in vars(judged).items():
        vars(verdicts)[column][survivors] = values
    verdicts.by[survivors] = np.where(judged.by >= 0, survivors[judged.by], -1)

    verdicts.rule(~objects.kept, Fate.DROPPED, objects.reason.__getitem__)
    if chunk.failures:
        failed = np.isin(objects.scene, list(chunk.failures))
        screened = chunk.unseen(objects.row)  # its trainer never gets as far as that failure
        verdicts.rule(
            failed & ~screened,
            Fate.DROPPED,
            lambda at: f"its sample fails: {chunk.failures[objects.scene[at]]}",
        )
        verdicts.positives[failed], verdicts.by[failed] = 0, -1
    verdicts.warn(still_visible(chunk), STILL_VISIBLE)
    return verdicts


def swell(chunk: Chunk) -> Floats:
    """(N,) each box's area, over what scaling and cutting alone would have left of it."""
    objects = chunk.scenes.objects
    expected = boxes.areas(chunk.data.boxes[objects.row]) * objects.zoom**2 * objects.visible
    growth = boxes.ratio(boxes.areas(objects.boxes), expected, 1).astype(np.float32)
    if objects.rotated is not None:
        growth[objects.kinds == ShapeKind.ROTATED] = 1  # it turns with its object
    return growth


def still_visible(chunk: Chunk) -> Bools:
    """(N,) which dropped objects are on the picture, and so are trained as background."""
    objects = chunk.scenes.objects
    return ~objects.kept & (objects.visible > 0) & chunk.scenes.in_view


def _categories(codes: Ints, names: list[str]) -> pd.Categorical[str]:
    return pd.Categorical.from_codes(codes, dtype=_category_type(tuple(names)), validate=False)


@lru_cache(maxsize=64)
def _category_type(names: tuple[str, ...]) -> pd.CategoricalDtype[Any]:
    return pd.CategoricalDtype(pd.Index(names, dtype=str))


def _texts(texts: Array) -> ExtensionArray:
    """Convert texts through Arrow, which is several times as fast as from Python objects."""
    return pd.array(pa.array(texts, pa.large_string()), dtype="str")
