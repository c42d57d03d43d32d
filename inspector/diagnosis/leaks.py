"""The problems of the splits: pictures that are in two, and classes that training lacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from inspector.checks.finding import rows_in
from inspector.common.text import counted, listed
from inspector.curation.splitting.division import learnt_objects
from inspector.datasets import Dataset
from inspector.datasets.read.reading import some_of
from inspector.diagnosis.advice import Tool
from inspector.diagnosis.problem import Extent, Harm, Problem, agreeing, percent
from inspector.evaluation import Evaluation
from inspector.pipeline.splits import held_out_images
from inspector.structures.arrays import Bools, Ints

_FEWEST_TO_SPLIT = 10  # images; with fewer, the user has to label more first
_NOTABLE_LEAK = 0.05  # of the scored images; fewer can hardly explain a high score


def leaked_images(data: Dataset, findings: pd.DataFrame) -> Ints:
    """The rows of the validation and test images that have a copy among the training images."""
    _, pairs, held_out = _leaks(data, findings)
    return np.unique(pairs[held_out & ~held_out.all(axis=1, keepdims=True)])


def can_gain_validation(data: Dataset) -> bool:
    """Whether `fix` gives this set the validation split that a YOLO set has to name."""
    is_whole = "split" not in (data.opened_with or {})
    is_unsplit = len(np.unique(held_out_images(data))) == 1
    return data.format == "yolo" and is_whole and is_unsplit and len(data) >= _FEWEST_TO_SPLIT


def validation_on_training(
    data: Dataset, findings: pd.DataFrame, best_score: str
) -> Problem | None:
    """The problem of a dataset whose only images are named for both training and validation."""
    is_named_twice = ((findings["code"] == "split-leak") & findings["image"].isna()).any()
    if not is_named_twice or "split" in (data.opened_with or {}):
        return None
    is_fixable = can_gain_validation(data)
    score = f"The run's {best_score}" if best_score else "The score"
    return Problem(
        code="split-leak",
        harm=Harm.SPOILS_SCORE,
        remedy="fix" if is_fixable else "data",
        count=len(data),
        share=1,
        message=f"Training and validation use the same {counted(len(data), 'image')}.",
        why=f"{score} says nothing about pictures that the model has not seen.",
        task="" if is_fixable else "Label more pictures, and name only those as `val`.",
        tool=Tool.FIX if is_fixable else Tool.NONE,
    )


def split_problems(
    data: Dataset, findings: pd.DataFrame, best_score: str, evaluation: Evaluation | None
) -> Iterator[Problem]:
    """The problems of the splits. `best_score` reads like "best mAP50-95 of 0.84", if known."""
    leaks, pairs, held_out = _leaks(data, findings)
    if len(leaked := leaked_images(data, findings)):
        from_training = leaks[held_out.sum(axis=1) == 1]
        yield replace(_leak(data, leaked, best_score, evaluation), findings=from_training)
    elif len(shared := pairs[held_out.all(axis=1)]):
        is_test = (data.images["split"].str.lower() == "test").to_numpy(bool)
        in_test = np.unique(shared[is_test[shared]])
        share = len(in_test) / max(int(is_test.sum()), 1)
        sentence = "# test [image has a copy or near copy|images have copies or near copies]"
        yield Problem(
            code="test-repeats-validation",
            harm=Harm.SPOILS_SCORE,
            remedy="review",
            count=len(in_test),
            share=share,
            message=f"{agreeing(len(in_test), sentence)} in validation ({percent(share)} of test).",
            why="The best epoch is chosen on validation, so the test score is not independent.",
            task="If you report both scores, drop those images from test.",
            tool=Tool.HEALTH,
            findings=leaks.iloc[np.flatnonzero(held_out.all(axis=1))],
        )
    yield from _untrained_classes(data)


def _leaks(data: Dataset, findings: pd.DataFrame) -> tuple[pd.DataFrame, Ints, Bools]:
    """The L findings of leaks, (L, 2) the images of each, and whether each of those is held out."""
    leaks = findings[findings["code"] == "split-leak"].dropna(subset=["image", "other"])
    pairs = np.column_stack([rows_in(leaks["image"]), rows_in(leaks["other"])])
    # A record without its file is the fault, as when the training labels were copied into the test
    # folder. To cure that as a leak would cost sound images. If both files are missing, only the
    # labels are here, and their names count.
    is_missing = np.isin(pairs, rows_in(findings["image"][findings["code"] == "missing-image"]))
    is_leak = is_missing[:, 0] == is_missing[:, 1]
    return leaks[is_leak], pairs[is_leak], held_out_images(data)[pairs[is_leak]]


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
    return Problem(
        code="split-leak",
        harm=Harm.SPOILS_SCORE,
        remedy="fix",
        count=len(leaked),
        share=share,
        message=message,
        why=why,
        tool=Tool.FIX,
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
        code="class-missing-from-split",
        remedy="data",
        count=len(names),
        share=extent.share,
        message=f"{sentence}: {some_of(names)} ({counted(len(rows), 'object')}).",
        why="Such a class scores 0, and pulls down the mean over the classes.",
        task="Move or add images that show them to training, or take them off the class list.",
        weight=extent.weight,
        objects=rows,
    )
