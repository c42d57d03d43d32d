"""Metrics, a status for each object and prediction, and the labels that are in doubt."""

from __future__ import annotations

from concurrent.futures import Executor
from copy import copy
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from inspector.analysis.coverage.outcomes import Outcomes
from inspector.analysis.coverage.settling import outcomes
from inspector.analysis.predictions import recall
from inspector.analysis.predictions.matching import (
    FOUND,
    IGNORED,
    MISPLACED,
    MISSED,
    OBJECT_STATUSES,
    ON_IT,
    ON_NOTHING,
    PREDICTION_STATUSES,
    RIGHT,
    WRONG_CLASS,
    Matching,
    Statuses,
)
from inspector.analysis.predictions.metrics import is_rotated, measure
from inspector.analysis.predictions.predictions import PredictionError, Predictions, held_out
from inspector.analysis.predictions.suspects import suspects, with_codes
from inspector.checks.finding import not_approved, nullable
from inspector.common.arguments import require
from inspector.common.parallel import Progress
from inspector.common.text import tallied
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.structures.arrays import Ints

MIN_SCORE = 0.25


def evaluate(
    data: Dataset,
    predictions: Predictions,
    pipeline: Pipeline | None = None,
    *,
    min_score: float = MIN_SCORE,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Compare predictions with the labels, on every image of the splits that they are for.

    Args:
        pipeline: What the model was trained with. Each object then gets its outcome too.
        min_score: From which a prediction counts for the statuses. Metrics and suspects use all.
        executor, progress: For the scan of the outcomes.
    """
    require(data, Dataset, "what `open_dataset` gives")
    require(predictions, Predictions, "what `open_predictions` gives")
    require(pipeline, Pipeline | None, "a Pipeline(data, recipe)")
    result = Evaluation(data, predictions.on(data)).at(min_score)
    if pipeline is None:
        return result
    trained = result.as_if_trained(pipeline)
    return result.with_outcomes(outcomes(trained, executor=executor, progress=progress))


class Evaluation:
    """What `evaluate` gives. Objects are rows of `data.objects`, and predictions of theirs."""

    def __init__(self, data: Dataset, predictions: Predictions) -> None:
        self.data, self.predicted = data, predictions
        self.images = _evaluated(data, predictions)
        self.min_score = MIN_SCORE
        self.outcomes: Outcomes | None = None
        self.rotated = is_rotated(data, predictions)
        self.curves = measure(data, predictions, self.images)
        self.metrics = self.curves.metrics
        self._matching = Matching(data, predictions)
        self._counted = np.isin(data.image_of, self.images)
        found = suspects(self._matching, self._counted)
        if len(data.tables.approved):
            found = not_approved(data, with_codes(found, predictions)).drop(columns="code")
        self.suspects = found[found["image"].isin(self.images)].reset_index(drop=True)

    def __repr__(self) -> str:
        counts = self.objects["status"].value_counts(sort=False)
        statuses = tallied(counts.to_dict())
        return f"<Evaluation: AP {self.metrics['AP']:.3f}; {statuses}>"

    def at(self, min_score: float) -> Evaluation:
        """The same under another threshold, which takes little time."""
        require(min_score, Real, "a number as `min_score`")
        return self._changed(min_score=min_score)

    def with_outcomes(self, found: Outcomes) -> Evaluation:
        return self._changed(outcomes=found)

    def as_if_trained(self, pipeline: Pipeline) -> Pipeline:
        """The pipeline that tells what its recipe would do with the evaluated images."""
        if pipeline.data is not self.data and pipeline.data.fingerprint != self.data.fingerprint:
            raise PredictionError("the pipeline is of another dataset than the predictions")
        if np.isin(self.images, pipeline.subset.images).all():
            return pipeline
        # Anchors stay as fitted to the training images, and a held-out source has no weight.
        recipe = pipeline.adapted
        order = {**(recipe.to_dict().get("order") or {}), "weights": [], "mix": False}
        recipe = recipe.replace(order=order) if recipe.order.mixes else recipe
        splits = self.data.images["split"].take(self.images).unique().tolist()
        return Pipeline(self.data, recipe, pipeline.seed, splits)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """status, prediction, iou, image, label and, with a pipeline, outcome."""
        table = _table(self._sides[0], OBJECT_STATUSES, "prediction", self.data)[self._counted]
        if self.outcomes is not None:
            table = table.assign(outcome=self.outcomes.objects["outcome"])
        return table.rename_axis("object")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """status, object, iou, image, label and score."""
        table = _table(self._sides[1], PREDICTION_STATUSES, "object", self.predicted)
        table = table.assign(score=self.predicted.score).rename_axis("prediction")
        return table[table["image"].isin(self.images)]

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """What the confusion matrix counts: label, predicted, object, prediction.

        A row for each object, and for each prediction on nothing. A side that has none is NA.
        """
        objects = self.objects[self.objects["status"] != IGNORED].reset_index()
        seen = objects["status"].isin([FOUND, WRONG_CLASS])
        names = self.predictions["label"].reindex(objects["prediction"].where(seen)).array
        spare = self.predictions[self.predictions["status"].isin([ON_NOTHING, MISPLACED])]
        spare = spare.reset_index().rename(columns={"label": "predicted"})
        table = pd.concat([objects.assign(predicted=names), spare], ignore_index=True)
        return table[["label", "predicted", "object", "prediction"]]

    def classes(self) -> pd.DataFrame:
        """A row for each class with objects: AP50, and its recall and precision at `min_score`."""
        objects = pd.crosstab(self.objects["label"], self.objects["status"], dropna=False)
        own = pd.crosstab(self.predictions["label"], self.predictions["status"], dropna=False)
        objects, own = (
            table.reindex(self.data.class_names, fill_value=0) for table in (objects, own)
        )
        total = objects[[FOUND, WRONG_CLASS, MISPLACED, MISSED]].sum(axis=1)
        areas = self.curves.precision.mean(axis=0)
        columns = {
            "objects": total,
            "AP50": pd.Series(areas, self.data.class_names[: len(areas)]),
            "recall": objects[FOUND] / total,
            "precision": own[RIGHT] / own[list(PREDICTION_STATUSES[:5])].sum(axis=1),
        }
        return pd.DataFrame(columns, total.index)[total > 0].rename_axis("label").reset_index()

    def recall_by_outcome(self) -> pd.DataFrame:
        """outcome, objects, found, missed, recall, and the `low` and `high` of its 95% interval."""
        if self.outcomes is None:
            raise PredictionError("recall by outcome needs the pipeline: evaluate(..., pipeline)")
        return recall.by_outcome(self.objects)

    def statuses_of(self, predictions: Ints) -> list[str]:
        return [PREDICTION_STATUSES[code] for code in self._sides[1].status[predictions].tolist()]

    def iou(self, row: int, prediction: int) -> float:
        pairs = self._matching.pairs
        return float(pairs.iou[(pairs.object == row) & (pairs.prediction == prediction)].sum())

    def closest(self, row: int) -> int | None:
        """The surest prediction of any score that lies on an object, of its class if one does."""
        pairs, same_class = self._matching.pairs, self._matching.same_class
        on_it = np.flatnonzero((pairs.object == row) & (pairs.iou >= ON_IT))
        return int(pairs.prediction[on_it[same_class[on_it].argmax()]]) if len(on_it) else None

    @cached_property
    def _sides(self) -> tuple[Statuses, Statuses]:
        return self._matching.at(self.min_score)

    def _changed(self, **values: object) -> Evaluation:
        other = copy(self)
        own = vars(self).items()
        other.__dict__ = {
            name: value for name, value in own if name not in vars(Evaluation)
        } | values
        return other


def _evaluated(data: Dataset, predictions: Predictions) -> Ints:
    """An image of such a split that has no prediction counts too: the model found nothing there."""
    splits, images = data.images["split"], held_out(data)
    if len(predictions.covered):
        images = np.flatnonzero(splits.isin(splits.take(predictions.covered)))
    return images[~data.unparsed[images]]


def _table(side: Statuses, statuses: tuple[str, ...], partner: str, own: Dataset) -> pd.DataFrame:
    columns = {
        "status": pd.Categorical.from_codes(side.status, pd.Index(statuses)),
        partner: nullable(side.partner),
        "iou": side.iou,
        "image": own.image_of,
        "label": pd.Categorical.from_codes(own.classes, pd.Index(own.class_names, dtype=str)),
    }
    return pd.DataFrame(columns)
