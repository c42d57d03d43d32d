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

from inspector.common.errors import RecipeError
from inspector.common.parallel import Progress, require_callbacks, staged
from inspector.components.component import Component
from inspector.components.encoder import Encoder, Size
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.pipeline import require_pipeline
from inspector.recipe_coverage.appearances import is_tiled
from inspector.recipe_coverage.comparison import changes
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.result import Counts, Outcomes
from inspector.recipe_coverage.scan import TooMuchToScan, coverage, holding, shuffled
from inspector.recipe_coverage.small import small_at_input
from inspector.recipe_coverage.suggestions.anchors import fit_anchors, fittable
from inspector.structures.arrays import Ints
from inspector.structures.assignment import Fate

# A change has to regain this share of the objects for each further 100% of cost. A lower one could
# hardly show in the scores, which vary by about as much from seed to seed.
GAIN_FOR_DOUBLE_COST = 0.01
LEAST_GAIN = 0.001  # even a change that costs nothing takes another run to try

_FACTORS = 0.75, 1.25, 1.5, 2
_TILE_FACTORS = 1, 2, 4  # a tile's side over the input's
_TOO_COSTLY = 10  # times the pixels
_IMAGES_TO_COST = 256
_OBJECTS_TO_COST = 5000


@dataclass(frozen=True)
class Suggestion:
    title: str
    recipe: Recipe
    won: int  # objects that are undertrained now, and would be trained; faulty ones do not count
    lost: int  # and the reverse
    before: Counts
    after: Counts
    pixels: float  # of an epoch's inputs, as a multiple of what they are now
    locations: float  # anchors or points, likewise
    enlarged: int = 0  # how many fewer of the other objects would be too small on validation

    @property
    def regained(self) -> int:
        """How many fewer sound objects would be never, weakly or rarely trained."""
        return self.won - self.lost

    @property
    def gain(self) -> int:
        return self.regained + self.enlarged

    @property
    def cost(self) -> float:
        """The mean of the two multiples."""
        return (self.pixels + self.locations) / 2

    @property
    def value(self) -> float:
        """Objects gained for the cost."""
        return self.gain / self.cost


class _Cost(NamedTuple):
    pixels: int
    locations: int
    side: float  # of a square with the area of the usual input


_Idea = tuple[str, Callable[[], Recipe]]


def suggest(
    pipeline: Pipeline,
    epochs: int | None = None,
    *,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> list[Suggestion]:
    """The changes that are worth their cost, with the most objects regained for the cost first.

    It tries other input sizes, a finer level, fitted anchors, tiling, a higher limit on objects an
    image, and a faithful recipe's correction. Each is measured by `outcomes`, on the whole dataset.
    For a training run it tries only what its trainer's settings can say, and tiles.

    A change is worth its cost if it regains 1% of the objects for each further 100% of cost, and
    0.1% at least. An object that grows to 4 px on the validation input counts as regained. One that
    `check` says to delete or redraw is no gain.

    Args:
        epochs: The length of the schedule; by default, the recipe's `epochs`.
        executor: Where the chunks of samples run; by default, on threads here.
        progress: Called with the percentage done and 100.

    Example:
        for suggestion in inspector.suggest(pipeline):
            print(suggestion.title, suggestion.regained, suggestion.cost)
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress)
    if pipeline.model:  # it says nothing of a network that is trained otherwise
        pipeline = pipeline.with_recipe(pipeline.recipe)
    before = outcomes(pipeline, epochs, executor=executor, progress=staged(progress, 0, 0.1))
    small = small_at_input(pipeline)
    to_regain = len(np.setdiff1d(np.union1d(before.undertrained.index, small), before.faulty))
    if not _is_worthwhile(to_regain, 1, before.counts):
        return []
    stage = staged(progress, 0.1, 0.1)

    def fitted(name: str) -> Recipe:
        return fit_anchors(pipeline, name, executor=executor, progress=stage).recipe

    if (trainer := pipeline.recipe.trainer).can_train(pipeline.recipe):
        ideas = [*trainer.changes(pipeline.recipe)]
        ideas += _tilings(pipeline) if trainer.can_tile(pipeline.recipe) else []
    else:
        ideas = [*_edits(pipeline.recipe), *_higher_limits(before), *_tilings(pipeline)]
    for name in (names := fittable(pipeline.recipe)):
        ideas.append(("Fitted anchors" + f" for {name}" * (len(names) > 1), partial(fitted, name)))
    found: list[Suggestion] = []
    tried, edges = {pipeline.recipe}, np.linspace(0.1, 1, len(ideas) + 1)
    for (title, make), start, end in zip(ideas, edges, edges[1:], strict=False):
        stage = staged(progress, start, start)
        # Past a parameter's range or a scan's limit, or with too little to fit anchors to.
        with suppress(RecipeError, TooMuchToScan):
            if (recipe := make()) not in tried:
                tried.add(recipe)
                changed, stage = pipeline.with_recipe(recipe), staged(progress, start, end)
                pixels, locations = _growth(pipeline, changed)
                if not _is_worthwhile(to_regain, (pixels + locations) / 2, before.counts):
                    continue
                # Small tiles take long to scan, and are needless once a cheap change regains all.
                if pixels > _TOO_COSTLY and any(one.gain >= to_regain for one in found):
                    continue
                after = outcomes(changed, epochs, executor=executor, progress=stage)
                suggestion = _weighed(title, before, after, small, pixels, locations)
                if _is_worthwhile(suggestion.gain, suggestion.cost, before.counts):
                    found.append(suggestion)
    if progress:
        progress(100, 100)
    return sorted(found, key=lambda suggestion: -suggestion.value)


def commands_for(recipe: Recipe, scan: Outcomes) -> list[str]:
    """The lines that train `recipe` on the dataset, the splits and the epochs of a scan."""
    data, splits = scan.pipeline.data, scan.pipeline.splits
    return recipe.trainer.commands(recipe, data, splits, scan.epochs, absolute=False)


def with_tiles(recipe: Recipe, size: int) -> Recipe:
    """The recipe with a `tile` step before the first step that moves the picture."""
    steps = recipe.to_dict().get("steps") or []
    at = next((n for n, step in enumerate(recipe.steps) if step.moves_picture), len(steps))
    return recipe.replace(steps=[*steps[:at], {"type": "tile", "size": size}, *steps[at:]])


def _is_worthwhile(regained: int, cost: float, counts: Counts) -> bool:
    needed = max(GAIN_FOR_DOUBLE_COST * (cost - 1), LEAST_GAIN) * counts.objects
    return regained > 0 and regained >= needed


def _growth(pipeline: Pipeline, changed: Pipeline) -> tuple[float, float]:
    """The factors by which an epoch's pixels, and its anchors or points, grow."""
    old, new = _cost(pipeline), _cost(changed)
    pixels = new.pixels / max(old.pixels, 1)
    return pixels, new.locations / old.locations if old.locations else pixels


def _weighed(
    title: str, before: Outcomes, after: Outcomes, small: Ints, pixels: float, locations: float
) -> Suggestion:
    """Count what a change wins and loses. `small` are the objects now too small on validation."""
    change = changes(before, after)["change"].drop([*before.faulty, *after.faulty], errors="ignore")
    # An object that is undertrained is won or lost as such, and gains nothing by its size alone.
    counted = np.union1d(before.undertrained.index, after.undertrained.index)
    were_small, are_small = (
        len(np.setdiff1d(rows, counted)) for rows in (small, small_at_input(after.pipeline))
    )
    return Suggestion(
        title=title,
        recipe=after.pipeline.recipe,
        won=int((change == "won").sum()),
        lost=int((change == "lost").sum()),
        before=before.counts,
        after=after.counts,
        pixels=pixels,
        locations=locations,
        enlarged=were_small - are_small,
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


def _higher_limits(found: Outcomes) -> Iterator[_Idea]:
    """Room for the fullest sample, in whichever whole-number parameter lets all its objects in."""
    pipeline, rows = found.pipeline, found.undertrained
    table = coverage(pipeline, images=rows["sample"][rows["fate"] == Fate.OVER_CAPACITY.label])
    for position, (name, encoder) in enumerate(pipeline.recipe.encoders.items()):
        of_encoder = table[table["encoder"] == name]  # some encoders count dropped objects too
        samples = (of_encoder["fate"] == Fate.OVER_CAPACITY.label).groupby(
            [of_encoder["sample"], of_encoder["epoch"], of_encoder["copy"]]
        )
        if (counts := samples.size()[samples.any()]).empty:
            continue
        fullest, room = counts.index[int(counts.argmax())], math.ceil(counts.max() / 50) * 50
        for key in (parameter.name for parameter in encoder.parameters()):
            if type(limit := getattr(encoder, key)) is int and limit < room:
                edit = partial(pipeline.recipe.edit, "targets", position, **{key: room})
                with suppress(RecipeError):  # past the parameter's range
                    trace = pipeline.with_recipe(edit()).trace(*fullest)
                    fates = trace.fates["fate"][trace.fates["encoder"] == name]
                    if not trace.failure and not (fates == Fate.OVER_CAPACITY.label).any():
                        yield f"{key} of {room}", edit


def _tilings(pipeline: Pipeline) -> Iterator[_Idea]:
    recipe = pipeline.recipe
    if is_tiled(recipe):
        return
    input_side = _cost(pipeline).side
    for factor in _TILE_FACTORS:
        size = max(round(input_side * factor / 32), 1) * 32
        if size < pipeline.data.sizes[pipeline.subset.images].max():
            yield f"Tiles of {size} px", partial(with_tiles, recipe, size)


def _cost(pipeline: Pipeline) -> _Cost:
    """The cost of one epoch of a few random images. An image's first tile stands for them all."""
    images = holding(pipeline.data, shuffled(pipeline)[:_IMAGES_TO_COST], _OBJECTS_TO_COST)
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
