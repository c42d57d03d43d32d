"""The problems that a recipe, a run's log and a model's predictions show."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.common.text import counted
from inspector.components.trainer import RunLog
from inspector.datasets import Dataset
from inspector.diagnosis.problem import (
    APP_COMMAND,
    SUGGEST_COMMAND,
    Extent,
    Harm,
    Problem,
    agreeing,
    percent,
)
from inspector.evaluation import Evaluation
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.small import SMALL_SIDE
from inspector.structures.arrays import Ints

# Any recipe loses a few objects, and a smaller share could hardly show in the score.
_NOTABLE_SHARE = 0.01
_LAST_PART = 0.1  # of a run's epochs, in which a rise of the score counts as still improving
_NOTABLE_RISE = 0.01  # more than the score varies by from epoch to epoch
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
            "small-at-input",
            "warning",
            Harm.TEACHES_WRONGLY,
            "recipe",
            len(rows),
            extent.share,
            f"{agreeing(len(rows), sentence)} ({extent}).",
            "So few pixels are left that a detector can hardly learn or find them.",
            f"Run {SUGGEST_COMMAND}, which tries larger inputs and tiles.",
            extent.weight,
            rows,
        )


def undertrained_objects(outcomes: Outcomes, explained: Ints) -> Iterator[Problem]:
    """`explained` are the rows of the objects that another problem accounts for."""
    left = outcomes.undertrained.drop([*explained, *outcomes.faulty], errors="ignore")
    rows = np.sort(left.index.to_numpy())
    extent = Extent.of(outcomes.pipeline.data, rows)
    if len(rows) and extent.is_at_least(_NOTABLE_SHARE):
        sentence = "# [object is|objects are] never, weakly or rarely trained"
        example = left["why"][left["cause"] == left["cause"].mode().iloc[0]].iloc[0]
        yield Problem(
            "undertrained",
            "warning",
            Harm.TEACHES_WRONGLY,
            "recipe",
            len(rows),
            extent.share,
            f"{agreeing(len(rows), sentence)} ({extent}). For example, {example}.",
            "The loss hardly sees them, and where they stay in view, they count as background.",
            f"Run {SUGGEST_COMMAND}.",
            extent.weight,
            rows,
        )


def log_problems(log: RunLog) -> Iterator[Problem]:
    ran, missed = len(log.scores), log.epochs - len(log.scores)
    last = max(round(ran * _LAST_PART), 1)
    rise = max(log.scores[-last:]) - max(log.scores[:-last]) if ran >= _FEWEST_EPOCHS else 0
    improving = f"its {log.metric} rose by {rise:.3f} in the last {counted(last, 'epoch')}"
    is_improving = rise >= _NOTABLE_RISE
    advice = "Resume the run, or train again to the end."
    if log.ran_out_of_patience:
        advice = f"Train again for {ran} epochs, so that the schedule ends where progress did."
    elif missed <= 0:
        advice = f"Train again for more epochs, such as {2 * ran}."
    if missed > 0 and log.mosaic_closes is not None and ran <= log.mosaic_closes:
        message = f"The run stopped after {ran} of {log.epochs} epochs, before the mosaic closed"
        yield Problem(
            "stopped-before-mosaic-closed",
            "warning",
            Harm.TEACHES_WRONGLY,
            "recipe",
            missed,
            missed / log.epochs,
            f"{message}, and {improving}." if is_improving else f"{message}.",
            "It never had the last epochs, on whole pictures and at the lowest learning rate.",
            advice,
        )
    elif is_improving:
        yield Problem(
            "still-improving",
            "info",
            Harm.TEACHES_WRONGLY,
            "recipe",
            last,
            last / ran,
            f"The run was still improving when it ended after {ran} epochs: {improving}.",
            "The model had more to learn from the data that it has.",
            advice,
            rise,
        )


def prediction_problems(evaluation: Evaluation) -> Iterator[Problem]:
    data, origin = evaluation.data, evaluation.predicted.origin
    for note in origin.notes[: len(origin.faults)][:1]:
        yield Problem(
            "faulty-predictions",
            "error" if evaluation.is_misread else "warning",
            Harm.SPOILS_SCORE,
            "review",
            len(evaluation.predicted.boxes),
            1,
            note,
            "A score from these predictions does not tell how good the model is.",
            "Mend the code that writes the predictions.",
        )
    sure = evaluation.suspects[evaluation.suspects["score"] >= _SURE_SUSPICION]
    for kind, suspects in sure.groupby("kind", observed=True):
        share = min(len(suspects) / max(len(evaluation.objects), 1), 1)
        yield Problem(
            str(kind),
            "warning",
            Harm.TEACHES_WRONGLY,
            "review",
            len(suspects),
            share,
            f"{agreeing(len(suspects), _SUSPECTS[str(kind)])}"
            f" ({percent(share)} of the scored objects).",
            "Where it is right, the score is too low, and the training labels may err likewise.",
            f"Review the suspects on the Predictions page of {APP_COMMAND}.",
        )
    for weak in evaluation.slices().head(1).to_dict("records"):
        rows = np.asarray(weak["rows"])
        yield Problem(
            "weak-slice",
            "info",
            Harm.TEACHES_WRONGLY,
            "data",
            len(rows),
            len(rows) / len(evaluation.objects),
            f"The model finds {weak['recall']:.0%} of the {counted(len(rows), 'object')} in the"
            f" slice “{weak['title']}”, and {weak['rest']:.0%} of the rest.",
            "Its failures have this in common.",
            "Add training images with such objects.",
            (weak["rest"] - weak["recall"]) * len(rows) / max(len(data.boxes), 1),
            rows,
        )
