"""The sizes of boxes and of anchors on the network's input, to be seen side by side."""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.pipeline import Pipeline
from inspector.recipe_coverage.scan import holding, shuffled
from inspector.structures import boxes
from inspector.structures.arrays import Floats

_MOST_IMAGES = 1000


def box_sizes(pipeline: Pipeline, most: int) -> pd.DataFrame:
    """Up to `most` boxes of random images after the steps, in epoch 0 and copy 0.

    Columns: object, sample, width and height.
    """
    images = holding(pipeline.data, shuffled(pipeline)[:_MOST_IMAGES], most)
    scenes = pipeline.chunk(images, batched=False).survivors
    objects = scenes.objects
    width, height = boxes.sides(objects.boxes).T
    table = pd.DataFrame(
        {
            "object": objects.row,
            "sample": scenes.index[objects.scene],
            "width": width,
            "height": height,
        }
    )
    return table.iloc[np.flatnonzero((width > 0) & (height > 0))[:most]]


def anchor_sizes(pipeline: Pipeline, encoder: str) -> Floats:
    """(A, 2) the widths and heights of all levels' anchors, on one sample's canvas."""
    canvas = pipeline.chunk([pipeline.data.sizes.prod(axis=1).argmax()]).canvas(0)
    levels = pipeline.recipe.encoders[encoder].levels(canvas)
    return np.concatenate([level.anchors for level in levels])
