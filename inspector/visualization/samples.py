"""A sample's pictures with their overlays, for use outside the app: in files and notebooks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.pipeline import Trace
from inspector.structures.arrays import Array
from inspector.visualization.labels import image_overlay, stage_overlay
from inspector.visualization.locations import CANDIDATES_NOTE, Locations
from inspector.visualization.overlay import Overlay
from inspector.visualization.stages import source_overlay, written_draws
from inspector.visualization.targets import canvas_picture, fate_overlay, location_overlay

_BLANK = 96  # the grey of a picture that cannot be read
_MAX_BLANK_SIDE = 4096  # a declared size may be absurd


@dataclass(frozen=True)
class Figure:
    name: str
    picture: Array  # uint8 (H, W, C)
    overlay: Overlay
    note: str = ""
    problem: str = ""  # why the picture is blank


def image_view(data: Dataset, index: int) -> Figure:
    """One image of the dataset, with its labels as the file has them."""
    picture, problem = _or_blank(lambda: data.read_image(index), data.sizes[index])
    return Figure("labels", picture, image_overlay(data, index), problem=problem)


def stage_view(trace: Trace, stage: int = -1) -> Figure:
    now = trace.stages[stage]
    picture, problem = _or_blank(lambda: trace.picture(stage), now.size)
    overlay = source_overlay(trace, stage) + stage_overlay(trace, stage)
    return Figure(now.name, picture, overlay, written_draws(now.draws), problem)


def encoder_views(trace: Trace) -> Iterator[Figure]:
    """One figure for each encoder that has locations, with the labels styled by their fates."""
    if trace.failure:
        return
    for name in trace.chunk.recipe.encoders:
        found = Locations(trace, name)
        if found.levels:
            picture, problem = _or_blank(lambda: canvas_picture(trace), trace.canvas)
            overlay = location_overlay(found, range(len(found.levels))) + fate_overlay(found)
            note = CANDIDATES_NOTE if trace.candidates_only(name) else ""
            yield Figure(name, picture, overlay, note, problem)


def _or_blank(read: Callable[[], Array], size: Iterable[int]) -> tuple[Array, str]:
    try:
        return read(), ""
    except InspectorError as error:
        width, height = (min(max(int(side), 1), _MAX_BLANK_SIDE) for side in size)
        return np.full((height, width, 3), _BLANK, np.uint8), str(error)
