"""Checks of each box against its image and against the rest of its class."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from inspector.checks.finding import Finding
from inspector.datasets import Dataset
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.polygons import ShapeKind

EDGE_SLACK = 1.001  # px; rounding and inclusive corners put good boxes up to one pixel out
TINY_SIDE = 1.01  # px; YOLO's fractions round one pixel up a little
FEWEST_PEERS = 20  # a smaller class has no usual size or shape
FENCE = 3  # interquartile ranges beyond a quartile, on a log scale: Tukey's "far out"
LEAST_FACTOR = 4  # from the median, so that a very uniform class has no outliers by a hair


def box_findings(data: Dataset) -> Iterator[Finding]:
    has_area = (data.sides > 0).all(axis=1)
    is_region = ~np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    for row in np.flatnonzero(is_region & ~has_area).tolist():
        yield Finding.on_object("empty-box", data, row, f"the box is {_size_text(data, row)}")
    yield from _past_the_edge(data)
    yield from (fractions := list(_fractions(data)))
    trained = is_region & has_area & ~data.crowd & ~data.ignore
    tiny = trained & (data.sides.min(axis=1) <= TINY_SIDE) & (not fractions)
    for row in np.flatnonzero(tiny).tolist():
        yield Finding.on_object("tiny-box", data, row, f"the box is {_size_text(data, row)}")
    # All that an image shows of a class has no usual size or shape.
    if not data.is_semantic and np.bincount(data.classes).max(initial=0) >= FEWEST_PEERS:
        yield from _outliers(data, np.flatnonzero(trained & ~tiny))


def _past_the_edge(data: Dataset) -> Iterator[Finding]:
    sizes = data.sizes[data.image_of]
    excess = np.abs(data.boxes - boxes.clip(data.boxes, sizes)).max(axis=1)
    beyond = (data.boxes[:, :2] >= sizes) | (data.boxes[:, 2:] <= 0)
    for row in np.flatnonzero((excess > EDGE_SLACK) & sizes.all(axis=1)).tolist():
        how = (
            "lies wholly outside" if beyond[row].any() else f"reaches {excess[row]:,.1f} px beyond"
        )
        cause = f"the box {how} the {sizes[row, 0]} × {sizes[row, 1]} image"
        yield Finding.on_object("out-of-bounds", data, row, cause)


def _fractions(data: Dataset) -> Iterator[Finding]:
    """Find the sources whose boxes are all fractions. One file among several may be the odd one."""
    sized = data.sizes[data.image_of].min(axis=1) > 2
    source_of, sources = pd.factorize(data.images["source"])
    reach = pd.Series(data.boxes[sized].max(axis=1)).groupby(source_of[data.image_of[sized]]).max()
    for source in sources[reach.index[reach.between(0, 1.5, inclusive="right")]]:
        message = f"every box in {source or 'the dataset'} lies in its image's top-left pixel"
        yield Finding.on_dataset("relative-coordinates", message)


def _outliers(data: Dataset, rows: Ints) -> Iterator[Finding]:
    """Find odd sizes and shapes. Sizes are shares of the image, so resolutions may be mixed."""
    rows = rows[data.sizes[data.image_of[rows]].all(axis=1)]
    width, height = np.log(data.sides[rows]).T
    frame = np.log(data.sizes[data.image_of[rows]].prod(axis=1))
    for code, values, words in (
        ("size-outlier", (width + height - frame) / 2, ("smaller", "larger")),
        ("aspect-outlier", width - height, ("narrower", "flatter")),
    ):
        for position, gap in zip(*_far_out(values, data.classes[rows]), strict=True):
            row, factor = rows[position], np.exp(min(abs(gap), 20))
            usual = f"the usual {data.class_names[data.classes[row]]!r}"
            cause = f"at {_size_text(data, row)} it is {factor:,.0f} times {words[int(gap > 0)]}"
            yield Finding.on_object(code, data, row, f"{cause} than {usual}")


def _far_out(values: Floats, classes: Ints) -> tuple[Ints, Floats]:
    """The positions of each class's outliers among logarithms, and their gaps from its median."""
    peers = pd.Series(values).groupby(classes)
    low, median, high = (peers.transform("quantile", q).to_numpy() for q in (0.25, 0.5, 0.75))
    beyond_fence = np.maximum(low - values, values - high) > FENCE * (high - low)
    gaps = values - median
    enough = np.bincount(classes)[classes] >= FEWEST_PEERS
    positions = np.flatnonzero(enough & beyond_fence & (np.abs(gaps) > np.log(LEAST_FACTOR)))
    return positions, gaps[positions]


def _size_text(data: Dataset, row: int) -> str:
    width, height = data.sides[row]
    return f"{width:.4g} × {height:.4g} px"
