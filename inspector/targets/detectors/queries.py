"""The targets of the DETR family, in which each object needs a query of its own."""

from typing import Annotated, ClassVar

import numpy as np

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.structures.arrays import Ints
from inspector.structures.assignment import Assignment, Fate, Verdicts
from inspector.structures.dice import mix
from inspector.structures.scenes import Scenes
from inspector.targets.plain import BoxEncoder

SLIVER = 0.1  # of a box's area; the YOLOs drop a box of which a crop leaves no more
ENLARGED = 1.5  # an enlargement by less than this hardly blurs
SLIVER_FLAG = "only a sliver is in view"
BLURRED_FLAG = "shrunk and enlarged again"


@register("queries")
class Queries(BoxEncoder, frozen=True, kw_only=True):
    """Plain boxes for a DETR, which matches each object with one of a fixed number of queries.

    How many objects get no query is exact. The model's predictions choose which, so here a random
    few stand for them. An object's size is judged where the steps made it smallest.
    """

    queries: Annotated[int, param("How many objects a sample can teach.", 1, 100_000)] = 300
    crowds: Annotated[bool, param("Include crowds, and `is_crowd` to tell them by.")] = False

    assigns: ClassVar[bool] = True
    judges_narrowest: ClassVar[bool] = True

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        verdicts, objects = super().judge(scenes, assignment, context), scenes.objects
        trained = np.flatnonzero(verdicts.fate == Fate.TRAINED)
        counts = np.bincount(objects.scene[trained], minlength=len(scenes))
        if counts.max(initial=0) > self.queries:
            reasons = {count: self._shortage(count) for count in set(counts.tolist())}
            unmatched = np.zeros(len(objects), bool)
            unmatched[self._left_over(scenes, trained, context)] = True
            verdicts.rule(
                unmatched, Fate.OVER_CAPACITY, lambda at: reasons[counts[objects.scene[at]]]
            )
        verdicts.positives[verdicts.fate == Fate.TRAINED] = 1
        verdicts.warn(objects.visible <= SLIVER, SLIVER_FLAG)
        verdicts.warn(objects.sides.min(axis=1) > ENLARGED * objects.least_sides, BLURRED_FLAG)
        return verdicts

    def _left_over(self, scenes: Scenes, trained: Ints, context: Context) -> Ints:
        """A random choice among the objects at `trained`, of as many as find no query."""
        scene = scenes.objects.scene[trained]
        place = np.arange(len(scene)) - np.searchsorted(scene, scene)
        shuffled = np.lexsort((mix(context.dice.bits("matching")[scene], place), scene))
        left_over: Ints = trained[shuffled[place >= self.queries]]
        return left_over

    def _shortage(self, count: int) -> str:
        return (
            f"its sample has {count:,} objects for {self.queries:,} queries, which leaves"
            f" {count - self.queries:,} without a target; the model chooses which"
        )
