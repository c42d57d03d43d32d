"""The problems that a recipe, a run's log and a model's predictions show."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.common.text import counted
from inspector.components.trainer import RunLog
from inspector.datasets import Dataset
from inspector.diagnosis.advice import Tool
from inspector.diagnosis.problem import Extent, Harm, Problem, agreeing, percent
from inspector.evaluation import Evaluation
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.small import SMALL_SIDE
from inspector.structures.arrays import Ints

# Any recipe loses a few objects, and a smaller share could hardly show in the score.
_NOTABLE_SHARE = 0.01
_LAST_PART = 0.1  # of a run's epochs, in which a rise of the score counts as still improving
_NOTABLE_RISE = 0.01
_FEWEST_EPOCHS = 3
_SURE_SUSPICION = 0.5
_SUSPECTS = {
    "missing-label": "The model is sure of # [object that has|objects that have] no label",
    "wrong-class": "The model is sure of another class for # [label|labels]",
    "bad-box": "The model puts # [box|boxes] clearly elsewhere than the [label does|labels do]",
    "spurious-label": "The model sees nothing under # [label|labels] of a kind that it finds",
}


def small_objects(data: Dataset, rows: Ints) -> Iterator[Problem]:
    if len(rows) and (extent := Extent.of(data, rows)).is_at_least(_NOTABLE_SHARE):
        sentence = f"# [object is|objects are] under {SMALL_SIDE} px on the validation input"
        yield Problem(
            code="small-at-input",
            remedy="recipe",
            count=len(rows),
            share=extent.share,
            message=f"{agreeing(len(rows), sentence)} ({extent}).",
            why="So few pixels are left that a detector can hardly learn or find them.",
            tool=Tool.SUGGESTIONS,
            weight=extent.weight,
            objects=rows,
        )


def undertrained_objects(outcomes: Outcomes, explained: Ints) -> Iterator[Problem]:
    """The problem of undertrained objects, without the rows that are `explained` otherwise."""
    left = outcomes.undertrained.drop([*explained, *outcomes.faulty], errors="ignore")
    rows = np.sort(left.index.to_numpy())
    extent = Extent.of(outcomes.pipeline.data, rows)
    if len(rows) and extent.is_at_least(_NOTABLE_SHARE):
        sentence = "# [object is|objects are] never, weakly or rarely trained"
        example = left["why"][left["cause"] == left["cause"].mode().iloc[0]].iloc[0]
        yield Problem(
            code="undertrained",
            remedy="recipe",
            count=len(rows),
            share=extent.share,
            message=f"{agreeing(len(rows), sentence)} ({extent}). For example, {example}.",
            why="The loss hardly sees them, and where they stay in view, they count as background.",
            tool=Tool.SUGGESTIONS,
            weight=extent.weight,
            objects=rows,
        )


def log_problems(log: RunLog, is_held_out: bool) -> Iterator[Problem]:
    """The problems in a run's log. A rising score counts only if its images are held out."""
    ran, missed = len(log.scores), log.epochs - len(log.scores)
    last = max(round(ran * _LAST_PART), 1)
    rise = _late_rise(log.scores, last) if is_held_out else 0
    last_epochs = "epoch" if last == 1 else counted(last, "epoch")
    improving = f"its {log.metric} rose by {rise:.3f} in the last {last_epochs}"
    task, epochs = "Resume the run, or train again to the end.", None
    if log.ran_out_of_patience:
        task = f"Train again for {ran} epochs, so that the schedule ends before progress stalls."
        epochs = ran
    elif missed <= 0:
        task, epochs = f"Train again for more epochs, such as {2 * ran}.", 2 * ran
    if missed > 0 and log.mosaic_closes is not None and ran <= log.mosaic_closes:
        message = f"The run stopped after {ran} of {log.epochs} epochs, before the mosaic closed"
        yield Problem(
            code="stopped-before-mosaic-closed",
            remedy="recipe",
            count=missed,
            share=missed / log.epochs,
            message=f"{message}, and {improving}." if rise else f"{message}.",
            why="It never had the last epochs, on whole pictures and at the lowest learning rate.",
            task=task,
            epochs=epochs,
        )
    elif rise:
        yield Problem(
            code="still-improving",
            severity="info",
            remedy="recipe",
            count=last,
            share=last / ran,
            message=f"The run was still improving when it ended after {ran} epochs: {improving}.",
            why="The model had more to learn from the data that it has.",
            task=task,
            weight=rise,
            epochs=epochs,
        )
    elif ran >= _FEWEST_EPOCHS and max(log.scores) < _NOTABLE_RISE:
        yield Problem(
            code="nothing-learned",
            remedy="recipe",
            count=ran,
            share=1,
            message=f"The run's {log.metric} stayed under {_NOTABLE_RISE} in all {ran} epochs.",
            why="Its model finds next to nothing.",
            task="If the boxes lie on their objects, train for longer, from pretrained weights.",
        )


def _late_rise(scores: list[float], last: int) -> float:
    """The gain of the `last` epochs over all earlier ones, or 0 if chance could explain it."""
    # A run that is validated only at its end logs zeros until then.
    if len(scores) < _FEWEST_EPOCHS or not any(scores[:-1]):
        return 0
    rise = max(scores[-last:]) - max(scores[:-last])
    jitter = np.diff(scores[-max(3 * last, 4) :]).std()
    return rise if rise >= max(_NOTABLE_RISE, jitter) else 0


def prediction_problems(evaluation: Evaluation) -> Iterator[Problem]:
    data, origin = evaluation.data, evaluation.predicted.origin
    for note in origin.notes[: len(origin.faults)][:1]:
        yield Problem(
            code="faulty-predictions",
            severity="error" if evaluation.is_misread else "warning",
            harm=Harm.SPOILS_SCORE,
            remedy="review",
            count=len(evaluation.predicted.boxes),
            share=1,
            message=note,
            why="A score from these predictions does not tell how good the model is.",
            task="Mend the code that writes the predictions.",
        )
    sure = evaluation.suspects[evaluation.suspects["score"] >= _SURE_SUSPICION]
    for kind, suspects in sure.groupby("kind", observed=True):
        share = min(len(suspects) / max(len(evaluation.objects), 1), 1)
        sentence = agreeing(len(suspects), _SUSPECTS[str(kind)])
        yield Problem(
            code=str(kind),
            remedy="review",
            count=len(suspects),
            share=share,
            message=f"{sentence} ({percent(share)} of the scored objects).",
            why="Where it is right, the score is too low, and training labels may err likewise.",
            tool=Tool.PREDICTIONS,
        )
    for weak in evaluation.slices().head(1).to_dict("records"):
        rows = np.asarray(weak["rows"])
        yield Problem(
            code="weak-slice",
            severity="info",
            remedy="data",
            count=len(rows),
            share=len(rows) / len(evaluation.objects),
            message=f"The model finds {weak['recall']:.0%} of the {counted(len(rows), 'object')} in"
            f" the slice “{weak['title']}”, and {weak['rest']:.0%} of the rest.",
            why="Its failures have this in common.",
            task="Add training images with such objects.",
            weight=(weak["rest"] - weak["recall"]) * len(rows) / max(len(data.boxes), 1),
            objects=rows,
        )
