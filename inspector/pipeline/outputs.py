"""The exact shapes of a pipeline's arrays, where its recipe fixes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from inspector.common.errors import ImageError, SampleError
from inspector.components.encoder import Output, Size
from inspector.components.step import Step
from inspector.pipeline.chunk import image_form
from inspector.structures.arrays import Arrays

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
    for key in recipe.image_keys:
        outputs[key] = replace(outputs[key], shape=shape)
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
            after = step.size_after(size)
            size = after if after == size or not (step.epochs or step.branch) else None
    return None if size is None else Size(*size)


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
