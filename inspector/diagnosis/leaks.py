"""The problems of the splits: pictures that are in two, and classes that training lacks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from inspector.checks.finding import rows_in
from inspector.common.text import counted, listed
from inspector.curation.splitting.division import learnt_objects
from inspector.datasets import Dataset
from inspector.datasets.read.reading import some_of
from inspector.datasets.schema import NO_ROW
from inspector.diagnosis.problem import FIX_COMMAND, Extent, Harm, Problem, agreeing, percent
from inspector.evaluation import Evaluation
from inspector.pipeline.splits import held_out_images
from inspector.structures.arrays import Bools, Ints

_NOTABLE_LEAK = 0.05  # of the scored images; fewer can hardly explain a high score


def leaked_images(data: Dataset, findings: pd.DataFrame) -> Ints:
    """The rows of the validation and test images that have a copy among the training images."""
    pairs, held_out = _leaking_pairs(data, findings)
    return np.unique(pairs[held_out & ~held_out.all(axis=1, keepdims=True)])


def split_problems(
    data: Dataset, findings: pd.DataFrame, best_score: str, evaluation: Evaluation | None
) -> Iterator[Problem]:
    """`best_score` words the run's best score, as in "mAP50-95 of 0.84", if it has a log."""
    pairs, held_out = _leaking_pairs(data, findings)
    if len(leaked := leaked_images(data, findings)):
        yield _leak(data, leaked, best_score, evaluation)
    elif len(shared := pairs[held_out.all(axis=1)]):
        splits = data.images["split"]
        in_test = np.unique(shared[(splits.str.lower() == "test").to_numpy()[shared]])
        share = len(in_test) / max(int((splits.str.lower() == "test").sum()), 1)
        sentence = "# test [image has a copy|images have copies] in validation"
        yield Problem(
            "test-repeats-validation",
            "warning",
            Harm.SPOILS_SCORE,
            "review",
            len(in_test),
            share,
            f"{agreeing(len(in_test), sentence)} ({percent(share)} of test).",
            "The best epoch is chosen on validation, so the test score is not wholly independent.",
            "If you report both scores, name test in the shares of `inspector split`.",
        )
    yield from _untrained_classes(data)


def _leaking_pairs(data: Dataset, findings: pd.DataFrame) -> tuple[Ints, Bools]:
    """(L, 2) the two images of each leak, and whether each is kept out of training."""
    leaks = findings[findings["code"] == "split-leak"]
    pairs = np.column_stack([rows_in(leaks["image"]), rows_in(leaks["other"])])
    pairs = pairs[(pairs != NO_ROW).all(axis=1)]
    return pairs, held_out_images(data)[pairs]


def _leak(data: Dataset, leaked: Ints, best_score: str, evaluation: Evaluation | None) -> Problem:
    splits = data.images["split"]
    names = splits.iloc[leaked].unique().tolist()
    share = len(leaked) / int(splits.isin(names).sum())
    sentence = "# [image|images] of {} [has a copy or near copy|have copies or near copies]"
    message = (
        f"{agreeing(len(leaked), sentence).format(listed(names))} in training"
        f" ({percent(share)} of {'those splits' if len(names) > 1 else names[0]})."
    )
    why = "The model is scored on pictures that it was trained on, so its score is too good."
    validation = splits.str.lower().str.startswith("val").to_numpy(bool)
    if best_score and validation[leaked].sum() >= max(_NOTABLE_LEAK * validation.sum(), 1):
        why = f"The run's {best_score} rests in part on pictures that it was trained on."
    elif share < _NOTABLE_LEAK:
        why = "The model is scored on what it was trained on, so its score is a little too good."
    if evaluation and not evaluation.is_misread:
        why += _score_without(evaluation, leaked)
    advice = f"Run {FIX_COMMAND}."
    return Problem(
        "split-leak", "warning", Harm.SPOILS_SCORE, "fix", len(leaked), share, message, why, advice
    )


def _score_without(evaluation: Evaluation, leaked: Ints) -> str:
    honest = np.setdiff1d(evaluation.images, leaked)
    if not 0 < len(honest) < len(evaluation.images):
        return ""
    rest = evaluation.data.select(honest)
    without = Evaluation(rest, evaluation.predicted.on(rest), evaluation.recipe).metrics["AP"]
    return f" Its AP is {evaluation.metrics['AP']:.3f} with those images and {without:.3f} without."


def _untrained_classes(data: Dataset) -> Iterator[Problem]:
    scored = held_out_images(data)[data.image_of]
    learnt = learnt_objects(data)
    trained = np.unique(data.classes[learnt & ~scored])
    rows = np.flatnonzero(learnt & ~np.isin(data.classes, trained))
    if not len(trained) or not len(rows):
        return
    names = [repr(data.class_names[number]) for number in np.unique(data.classes[rows])]
    extent = Extent.of(data, rows)
    sentence = agreeing(len(names), "# [class is|classes are] scored but never trained")
    yield Problem(
        "class-missing-from-split",
        "warning",
        Harm.TEACHES_WRONGLY,
        "data",
        len(names),
        extent.share,
        f"{sentence}: {some_of(names)} ({counted(len(rows), 'object')}).",
        "Such a class scores 0, and pulls down the mean over the classes.",
        "Move or add images that show them to training, or take them off the class list.",
        extent.weight,
    )
