"""Finds a change to the recipe that would train the kinds of object that the model misses."""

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
    regained: int  # how many missed, undertrained objects it would train


def missed_and_undertrained(result: Evaluation) -> Ints:
    if result.outcomes is None:
        return np.arange(0)
    objects = result.objects
    both = (objects["status"] == MISSED) & objects["outcome"].isin(UNDERTRAINED)
    return objects.index[both].to_numpy()


def remedy(result: Evaluation, progress: Progress | None = None) -> Remedy | None:
    """Find the first suggestion that trains most of the missed, undertrained objects.

    If none does, the one that trains the most is returned. A recipe that a trainer can run gets
    only a remedy that it can run too.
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
    if best and result.recipe and result.recipe.order.mixes:  # restore what `as_if_trained` removed
        recipe = best.suggestion.recipe.replace(order=result.recipe.to_dict()["order"])
        return best._replace(suggestion=replace(best.suggestion, recipe=recipe))
    return best
