"""The exact shapes of a pipeline's arrays, where its recipe fixes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from inspector.core.arrays import Arrays
from inspector.core.encoder import Output, Size
from inspector.core.errors import ImageError, SampleError
from inspector.core.step import Step
from inspector.pipeline.chunk import image_form
from inspector.steps.batch import Pad, RandomSize
from inspector.steps.collage import Mosaic
from inspector.steps.crops import Crop, ObjectCrop, ScaleJitter, Zoom
from inspector.steps.resize import Letterbox, Resize
from inspector.steps.turns import Affine, Flip, MirroredCopy, QuarterTurn

if TYPE_CHECKING:
    from inspector.pipeline.pipeline import Pipeline

_PROBES = 4  # besides the images of extreme size


def exact_outputs(pipeline: Pipeline) -> dict[str, Output]:
    """`pipeline.outputs`, with numbers for the sizes that follow from a fixed canvas."""
    recipe, outputs = pipeline.recipe, dict(pipeline.outputs)
    canvas = fixed_canvas((*recipe.steps, *recipe.batch))
    if canvas is None:
        return outputs
    shape = image_form(recipe.steps).shape(canvas.height, canvas.width, recipe.channels)
    outputs["image"] = replace(outputs["image"], shape=shape)
    # Encoders do not declare which sizes count objects and which follow the canvas, so try them.
    probes = list(_probes(pipeline))
    for key in probes[0] if probes else ():
        seen = zip(*(probe[key].shape for probe in probes), strict=True)
        steady = [sizes[0] if len(set(sizes)) == 1 and sizes[0] else None for sizes in seen]
        outputs[key] = replace(outputs[key], shape=tuple(steady))
    return outputs


def fixed_canvas(steps: Iterable[Step]) -> Size | None:
    """The canvas of every sample in every epoch, whatever the images' sizes; None if it varies."""
    size = None
    for step in steps:
        if step.enabled:
            after = _canvas_after(step, size)
            size = after if step.epochs is None or after == size else None
    return size


def _canvas_after(step: Step, size: Size | None) -> Size | None:
    match step:
        case Resize() | Crop() | ObjectCrop():
            return Size(step.width, step.height)
        case Letterbox() | ScaleJitter() | Affine() if step.size:
            return Size(step.size, step.size)
        case Mosaic(p=1):
            return Size(2 * step.size, 2 * step.size)
        case RandomSize(sizes=(only,)):
            return Size(*np.broadcast_to(only, 2).tolist())
        case Pad(pad_to_stride=stride) if size and stride:
            return Size(*(-(-side // stride) * stride for side in size))
        case QuarterTurn() if size and size.width == size.height:
            return size
        case Affine() | Flip() | MirroredCopy() | Zoom():
            return size
    return None if step.moves_picture else size


def _probes(pipeline: Pipeline) -> Iterator[Arrays]:
    """The targets of a few unlike images, each with its objects and without."""
    sized = pipeline.subset.usable
    if not len(sized):
        return
    sizes = pipeline.data.sizes[sized]
    chosen = {*sized[:_PROBES], *sized[sizes.argmin(axis=0)], *sized[sizes.argmax(axis=0)]}
    for index in chosen:
        chunk = pipeline.chunk([index])
        with suppress(ImageError, SampleError):
            yield from [chunk.targets(0), chunk.without_objects().targets(0)]
