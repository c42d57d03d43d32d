"""The objects of which too few pixels are left on the validation input, trained or not."""

from __future__ import annotations

import numpy as np

from inspector.checks.labels.faulty import faulty_objects
from inspector.curation.splitting.division import learnt_objects
from inspector.pipeline import Pipeline, Recipe, presets
from inspector.pipeline.splits import Subset
from inspector.recipe_coverage.scan import chunk_runs, scan_weights
from inspector.structures.arrays import Ints, expand
from inspector.structures.polygons import ShapeKind

SMALL_SIDE = 4  # px; half the stride of a usual detector's finest level

_RESIZING = "tile", "resize", "resize_short", "resize_long", "letterbox", "fit"
_IMAGES_TO_MEASURE = 64


def small_at_input(pipeline: Pipeline) -> Ints:
    """The rows of the sound objects, of all splits, whose shorter side is under 4 px there."""
    data = pipeline.data
    sized = Pipeline(data, _validation_resizing(pipeline), splits="all")
    images = Subset.of(data, sized.recipe.order, "all").usable
    owners, copies = expand(sized.variants()[images])
    images, widest = images[owners], np.full(len(data.boxes), np.nan)
    for run in chunk_runs(scan_weights(data, sized.recipe)[images]):
        objects = sized.chunk(images[run], copies=copies[run], batched=False).scenes.objects
        in_view = objects.visible > 0  # of an object's tiles, the one that shows most of it counts
        np.fmax.at(widest, objects.row[in_view], objects.sides[in_view].min(axis=1))
    is_region = ~np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    is_small = (widest.round(4) < SMALL_SIDE) & is_region & learnt_objects(data)
    is_small &= ~pipeline.unwanted
    return np.flatnonzero(is_small & ~faulty_objects(data) if is_small.any() else is_small)


def _validation_resizing(pipeline: Pipeline) -> Recipe:
    """The steps that give a validation image its size.

    A preset has a twin for validation, which is resized along with any edit of the preset's input.
    Any other recipe is taken to validate with the resizing that it trains with.
    """
    recipe, twin = pipeline.recipe, f"{pipeline.recipe.name}-eval"
    steps = recipe.trainer.validation_steps(recipe) or _steps(recipe, _RESIZING)
    if not recipe.trainer and twin in presets():
        tiles, validation = _steps(recipe, ("tile",)), Recipe.load(twin)
        untiled = recipe.replace(steps=[s for s in _entries(recipe) if s["type"] != "tile"])
        original = pipeline.with_recipe(Recipe.load(recipe.name))
        factor = _input_side(pipeline.with_recipe(untiled)) / _input_side(original)
        steps = tiles + [
            entry | (step.rescaled(factor) if factor != 1 else {})
            for entry, step in zip(_entries(validation), validation.steps, strict=True)
            if step.moves_picture
        ]
    return Recipe({"steps": steps})


def _entries(recipe: Recipe) -> list[dict[str, object]]:
    return recipe.to_dict().get("steps") or []


def _steps(recipe: Recipe, types: tuple[str, ...]) -> list[dict[str, object]]:
    """The steps of these types that run for every sample. A crop's `size` counts as a resize."""
    found: list[dict[str, object]] = []
    for entry, step in zip(_entries(recipe), recipe.steps, strict=True):
        if step.branch:
            continue
        if step.type in types:
            found.append(entry)
        elif "resize" in types and isinstance(size := getattr(step, "size", None), tuple):
            found.append({"type": "resize", "width": size[0], "height": size[1]})
    return found


def _input_side(pipeline: Pipeline) -> float:
    """The side of a square with the area of the usual training input, in px."""
    images = pipeline.subset.usable[:_IMAGES_TO_MEASURE]
    canvases = pipeline.chunk(images, batched=False).scenes.canvas
    return float(np.sqrt(np.median(canvases.prod(axis=1)))) if len(images) else 1.0
