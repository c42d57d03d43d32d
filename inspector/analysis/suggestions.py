"""Changes to a recipe that regain lost objects. Each is tried on the data, and none is guessed."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from inspector.analysis.anchors import fit_anchors, fittable
from inspector.analysis.appearances import is_tiled
from inspector.analysis.chunks import Progress, require_callbacks
from inspector.analysis.comparison import changes
from inspector.analysis.coverage import coverage, holding, shuffled
from inspector.analysis.summary import Summary, Totals
from inspector.core.arrays import Ints
from inspector.core.assignment import Fate
from inspector.core.component import Component
from inspector.core.encoder import Encoder, Size
from inspector.core.errors import RecipeError
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.pipeline import require_pipeline

MAX_OBJECTS = 50_000  # a larger dataset is measured on a random sample of images

_FACTORS = 0.75, 1.25, 1.5, 2
_TILE_FACTORS = 1, 2, 4  # a tile's side over the input's
_IMAGES_TO_COST = 256


@dataclass(frozen=True)
class Suggestion:
    title: str
    recipe: Recipe
    regained: float  # objects an epoch, net
    won: int  # objects that are lost less often
    lost: int  # and more often
    before: Totals
    after: Totals
    pixels: float  # of an epoch's inputs, as a multiple of what they are now
    locations: float  # anchors or points, likewise
    images: int  # how many it was measured on

    @property
    def value(self) -> float:
        """Objects regained for the cost, which is the mean of the two multiples."""
        return self.regained / ((self.pixels + self.locations) / 2)


class _Cost(NamedTuple):
    pixels: int
    locations: int
    side: float  # of a square with the area of the usual input


_Idea = tuple[str, Callable[[], Recipe]]


def suggest(
    pipeline: Pipeline,
    epochs: int = 1,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> list[Suggestion]:
    """The changes that help, with the most objects regained for the cost first.

    It tries other input sizes, a finer level, fitted anchors, tiling, a higher limit on objects an
    image, and a faithful recipe's correction.
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress)
    data, seed = pipeline.data, pipeline.seed
    images = holding(data, shuffled(pipeline), MAX_OBJECTS)
    done = total = 0

    def still_going(*_: int) -> None:
        if progress:
            progress(done, max(total, 1))

    def measured(own: Pipeline) -> Summary:
        return Summary(
            own, coverage(own, epochs, images=images, executor=executor, progress=still_going)
        )

    def fitted(name: str) -> Recipe:
        return fit_anchors(pipeline, name, executor=executor, progress=still_going).recipe

    before = measured(pipeline)
    if not before.totals.lost:
        return []
    ideas = [*_edits(pipeline.recipe), *_higher_limits(before), *_tilings(pipeline, images)]
    for name in (names := fittable(pipeline.recipe)):
        ideas.append(("Fitted anchors" + f" for {name}" * (len(names) > 1), partial(fitted, name)))
    found, tried, total = [], {pipeline.recipe}, len(ideas)
    for title, make in ideas:
        with suppress(RecipeError):  # past a parameter's range, or too little to fit anchors to
            if (recipe := make()) not in tried:
                tried.add(recipe)
                after = measured(Pipeline(data, recipe, seed))
                if after.totals.lost_share < before.totals.lost_share:
                    found.append(_weighed(title, before, after, images))
        done += 1
        still_going()
    return sorted((own for own in found if own.regained > 0), key=lambda own: -own.value)


def with_tiles(recipe: Recipe, size: int) -> Recipe:
    """With a `tile` step before the first that moves the picture."""
    steps = recipe.to_dict().get("steps") or []
    at = next((n for n, step in enumerate(recipe.steps) if step.moves_picture), len(steps))
    return recipe.replace(steps=[*steps[:at], {"type": "tile", "size": size}, *steps[at:]])


def _weighed(title: str, before: Summary, after: Summary, images: Ints) -> Suggestion:
    gain = changes(before, after)["gain"]
    old, new = _cost(before.pipeline, images), _cost(after.pipeline, images)
    pixels = new.pixels / old.pixels
    return Suggestion(
        title=title,
        recipe=after.pipeline.recipe,
        regained=round(float(gain.sum()), 6),
        won=int((gain > 0).sum()),
        lost=int((gain < 0).sum()),
        before=before.totals,
        after=after.totals,
        pixels=pixels,
        locations=new.locations / old.locations if old.locations else pixels,
        images=len(images),
    )


def _edits(recipe: Recipe) -> Iterator[_Idea]:
    def idea(title: str, change: Callable[[Component], dict[str, Any]]) -> _Idea:
        def make() -> Recipe:
            document = recipe.to_dict()
            for section in "steps", "batch", "targets":
                entries = document.get(section) or []
                for entry, part in zip(entries, getattr(recipe, section), strict=True):
                    entry |= change(part) if getattr(part, "enabled", True) else {}
            return Recipe(document, recipe.name)

        return title, make

    if recipe.faithful:
        yield "Without the origin's mistakes", lambda: recipe.replace(faithful=False)
    for factor in _FACTORS:
        yield idea(f"Input {factor:g}× the size", methodcaller("rescaled", factor))
    yield idea("A finer level", lambda part: part.finer() if isinstance(part, Encoder) else {})


def _higher_limits(summary: Summary) -> Iterator[_Idea]:
    """Room for the fullest sample, in whichever whole-number parameter lets all its objects in."""
    pipeline, table = summary.pipeline, summary.table
    for position, (name, encoder) in enumerate(pipeline.recipe.encoders.items()):
        own = table[(table["encoder"] == name) & (table["fate"] != Fate.DROPPED.label)]
        samples = (own["fate"] == Fate.OVER_CAPACITY.label).groupby(
            [own["sample"], own["epoch"], own["copy"]]
        )
        if (counts := samples.size()[samples.any()]).empty:
            continue
        fullest, room = counts.index[int(counts.argmax())], math.ceil(counts.max() / 50) * 50
        for key in (parameter.name for parameter in encoder.parameters()):
            if type(limit := getattr(encoder, key)) is int and limit < room:
                edit = partial(pipeline.recipe.edit, "targets", position, **{key: room})
                with suppress(RecipeError):  # past the parameter's range
                    trace = Pipeline(pipeline.data, edit(), pipeline.seed).trace(*fullest)
                    fates = trace.fates["fate"][trace.fates["encoder"] == name]
                    if not trace.failure and not (fates == Fate.OVER_CAPACITY.label).any():
                        yield f"{key} of {room}", edit


def _tilings(pipeline: Pipeline, images: Ints) -> Iterator[_Idea]:
    recipe = pipeline.recipe
    if is_tiled(recipe):
        return
    input_side = _cost(pipeline, images).side
    for factor in _TILE_FACTORS:
        size = max(round(input_side * factor / 32), 1) * 32
        if size < pipeline.data.sizes[images].max():
            yield f"Tiles of {size} px", partial(with_tiles, recipe, size)


def _cost(pipeline: Pipeline, images: Ints) -> _Cost:
    """Of one epoch of the first few `images`. An image's first tile stands for all of them."""
    images = holding(pipeline.data, images[:_IMAGES_TO_COST], MAX_OBJECTS // 10)
    canvases = pipeline.chunk(images, batched=False).scenes.canvas
    counts: Counter[Size] = Counter()
    for canvas, copies in zip(canvases.tolist(), pipeline.variants()[images].tolist(), strict=True):
        counts[Size(*canvas)] += copies
    locations = sum(
        count * math.prod(level.shape)
        for canvas, count in counts.items()
        for encoder in pipeline.recipe.targets
        for level in encoder.levels(canvas)
    )
    pixels = sum(count * canvas.width * canvas.height for canvas, count in counts.items())
    return _Cost(pixels, locations, float(np.sqrt(np.median(canvases.prod(axis=1)))))
