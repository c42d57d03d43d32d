"""The step that sends each sample down one of several branches."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from inspector.components.component import Share, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import Step
from inspector.structures.arrays import Arrays
from inspector.structures.scenes import Scenes

NO_BRANCH = ""
CHANCE_ROUNDING = 1e-4  # chances such as three thirds are written with a few digits


@register("choose")
class Choose(Step, frozen=True, kw_only=True):
    """Send each sample down one branch. A later step with that `branch` runs only for those.

    If the chances add up to less than 1, the other samples take no branch. A single branch is thus
    a group of steps that run together, with one chance.
    """

    branches: Annotated[
        dict[Annotated[str, Meta(min_length=1)], Share],
        Meta(min_length=1, max_length=64),
        param("Each branch's name and chance. The chances add up to 1 or less."),
    ] = msgspec.field(default_factory=lambda: {"group": 0.5})

    def __post_init__(self) -> None:
        if (total := sum(self.branches.values())) > 1 + CHANCE_ROUNDING:
            raise ValueError(f"the chances of `branches` add up to {total:g}, which is over 1")

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        # A toss for each branch, since a scan can tell repeated samples by tosses and not by
        # uniform draws. The names are sorted so that their order in the file changes no sample.
        chosen, remaining = np.full(len(scenes), NO_BRANCH, object), 1.0
        for name, chance in sorted(self.branches.items()):
            is_last = chance > 0 and chance >= remaining - CHANCE_ROUNDING
            share = 1 if is_last else chance / max(remaining, CHANCE_ROUNDING)
            chosen[(chosen == NO_BRANCH) & context.dice.chance(name, share)] = name
            remaining -= chance
        return {"branch": chosen.astype(str)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return scenes
