"""The change to the recipe that would teach the model the kinds of object that it misses."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inspector.common.parallel import Progress
from inspector.evaluation.evaluation import Evaluation
from inspector.evaluation.matching import MISSED
from inspector.recipe_coverage.grading import UNDERTRAINED
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.suggestions.changes import Suggestion, suggest
from inspector.structures.arrays import Ints


class Remedy(NamedTuple):
    suggestion: Suggestion
    regained: int  # of the missed objects that are poorly trained


def missed_and_undertrained(result: Evaluation) -> Ints:
    if result.outcomes is None:
        return np.arange(0)
    objects = result.objects
    both = (objects["status"] == MISSED) & objects["outcome"].isin(UNDERTRAINED)
    return objects.index[both].to_numpy()


def remedy(result: Evaluation, progress: Progress | None = None) -> Remedy | None:
    """The first of `suggest` that trains most of those objects, or else the nearest to that.

    If a trainer can train by the recipe, it can also train by the remedy.
    """
    if result.outcomes is None or not len(wanted := missed_and_undertrained(result)):
        return None
    pipeline, best = result.outcomes.pipeline, None
    trainer = pipeline.recipe.trainer
    for suggestion in suggest(pipeline, progress=progress):
        if trainer.can_train(pipeline.recipe) and not trainer.can_train(suggestion.recipe):
            continue
        after = outcomes(pipeline.with_recipe(suggestion.recipe))
        if (regained := int(np.isin(wanted, after.trained).sum())) > (best.regained if best else 0):
            best = Remedy(suggestion, regained)
        if 2 * regained > len(wanted):
            break
    if best and result.recipe and result.recipe.order.mixes:  # which `as_if_trained` took out
        recipe = best.suggestion.recipe.replace(order=result.recipe.to_dict()["order"])
        return best._replace(suggestion=replace(best.suggestion, recipe=recipe))
    return best
