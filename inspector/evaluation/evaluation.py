"""Defines `evaluate` and its result: metrics, statuses, and the labels that are in doubt."""

from __future__ import annotations

from concurrent.futures import Executor
from copy import copy
from functools import cache, cached_property, partial
from importlib import import_module
from numbers import Real

import numpy as np
import pandas as pd

from inspector.checks.finding import not_approved, nullable
from inspector.common.arguments import require
from inspector.common.parallel import Progress
from inspector.common.text import counted, tallied
from inspector.datasets import Dataset
from inspector.evaluation import costs, metrics, recall, slices, suspects
from inspector.evaluation.matching import (
    ERRORS,
    FOUND,
    IGNORED,
    MISPLACED,
    MISSED,
    NEAR_IT,
    OBJECT_STATUSES,
    ON_IT,
    ON_NOTHING,
    PREDICTION_STATUSES,
    RIGHT,
    WRONG_CLASS,
    Matching,
    Statuses,
)
from inspector.evaluation.predictions import PredictionError, Predictions
from inspector.evaluation.scope import Scope, Side, Taught, taught_by
from inspector.evaluation.traits import Traits
from inspector.evaluation.validator import Validator
from inspector.pipeline import Pipeline, Recipe
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.result import Outcomes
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
    """Compare predictions with the labels, on the images that the model saw.

    Args:
        data: The labelled dataset.
        predictions: What `open_predictions` gave for it.
        pipeline: The pipeline that the model was trained with. Only the classes that it teaches
            then count, and each object also gets its training outcome.
        min_score: The lowest score that counts for the statuses. Metrics and suspects use all
            predictions.
        executor: Runs the scan of the outcomes, for example in several processes.
        progress: Called with the work done and the total, during that scan.

    Example:
        result = inspector.evaluate(data, inspector.open_predictions("results.json", data))
        print(result.metrics["AP"], result.suspects.head())
    """
    require(data, Dataset, "what `open_dataset` gives")
    require(predictions, Predictions, "what `open_predictions` gives")
    require(pipeline, Pipeline | None, "a Pipeline(data, recipe)")
    result = Evaluation(
        data, predictions.on(data), None if pipeline is None else pipeline.recipe
    ).at(min_score)
    if pipeline is None:
        return result
    trained = result.as_if_trained(pipeline)
    return result.with_outcomes(outcomes(trained, executor=executor, progress=progress))


class Evaluation:
    """The result of `evaluate`. It refers to objects and predictions by their rows."""

    def __init__(
        self, data: Dataset, predictions: Predictions, recipe: Recipe | None = None
    ) -> None:
        self.data, self.predicted, self.recipe = data, predictions, recipe
        found_validator, taught = self._rules = self._rules_of(recipe)
        self.validator = validator = found_validator or Validator()
        skipped = validator.skipped_images(data)
        self.scope = Scope.of(data, predictions, taught, skipped)
        self.images, self.rotated = self.scope.images, self.scope.rotated
        self.min_score = MIN_SCORE
        self.outcomes: Outcomes | None = None
        self.curves = metrics.measure(self.scope, metrics.keypoint_rule(data))
        self.metrics = self.curves.metrics
        self._matching = matching = Matching(self.scope)
        # These take time and do not depend on the threshold, so all copies share them.
        self.traits = Traits(data, np.flatnonzero(self.scope.labels.counted & ~matching.ignored))
        self._error_costs = cache(partial(costs.error_costs, matching))
        self._validator_metrics = cache(partial(validator.figures, matching))
        self.why_no_suspects = self._unfit_to_judge()
        found = (suspects.no_suspects if self.why_no_suspects else suspects.suspects)(matching)
        if len(data.tables.approved):
            found = not_approved(data, suspects.with_codes(found)).drop(columns="code")
        self.suspects = found

    def __repr__(self) -> str:
        statuses = tallied(self.objects["status"].value_counts(sort=False).to_dict())
        images = counted(len(self.images), "image")
        return f"<Evaluation of {images}: AP {self.metrics['AP']:.3f}; {statuses}>"

    def _repr_html_(self) -> str:
        return str(import_module("inspector.evaluation.notebook").evaluation_html(self))

    @property
    def is_misread(self) -> bool:
        """Whether the predictions have a fault, such as shifted boxes, that voids the figures."""
        return bool({"boxes", "classes", "images", "scores"} & set(self.predicted.origin.faults))

    @property
    def validator_metrics(self) -> dict[str, float]:
        """The figures that a training run's own validator would give, or {} without a run."""
        return dict(self._validator_metrics())

    def trained_with(self, recipe: Recipe | None) -> Evaluation:
        """Evaluate the same predictions as those of a model that was trained with `recipe`."""
        if self._rules_of(recipe) == self._rules:
            return self if recipe == self.recipe else self._changed(recipe=recipe)
        return Evaluation(self.data, self.predicted, recipe).at(self.min_score)

    def at(self, min_score: float) -> Evaluation:
        """Return this evaluation under another score threshold. That takes little time."""
        require(min_score, Real, "a number as `min_score`")
        return self._changed(min_score=min_score)

    def with_outcomes(self, found: Outcomes) -> Evaluation:
        return self._changed(outcomes=found)

    def as_if_trained(self, pipeline: Pipeline) -> Pipeline:
        """Return a pipeline that applies the same recipe to the evaluated images.

        Its outcomes tell what the recipe would teach about objects like these.
        """
        if pipeline.data is not self.data and pipeline.data.fingerprint != self.data.fingerprint:
            raise PredictionError("the pipeline and the predictions are for different datasets")
        if np.isin(self.images, pipeline.subset.images).all():
            return pipeline
        # Keep the anchors as they were fitted to the training images. A trainer's recipe has no
        # anchors, and must stay expressible in that trainer's arguments. Source weights are
        # dropped, since a held-out source has none.
        recipe = pipeline.recipe if pipeline.recipe.trainer else pipeline.adapted
        order = {**(recipe.to_dict().get("order") or {}), "weights": [], "mix": False}
        recipe = recipe.replace(order=order) if recipe.order.mixes else recipe
        splits = self.data.images["split"].take(self.images).unique().tolist()
        return Pipeline(self.data, recipe, pipeline.seed, splits)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """One row per object: status, prediction, iou, image, label and perhaps outcome."""
        table = self._table(self._sides[0], OBJECT_STATUSES, "prediction", self.scope.labels)
        if self.outcomes is not None:
            table = table.assign(outcome=self.outcomes.objects["outcome"])
        return table.rename_axis("object")

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """One row per prediction: status, object, iou, image, label and score."""
        table = self._table(self._sides[1], PREDICTION_STATUSES, "object", self.scope.found)
        return table.assign(score=self.predicted.score[table.index]).rename_axis("prediction")

    @cached_property
    def confusions(self) -> pd.DataFrame:
        """The entries of the confusion matrix: label, predicted, object and prediction.

        There is a row for each object, and for each prediction that lies on no object. The missing
        side is NA.
        """
        objects = self.objects[self.objects["status"] != IGNORED].reset_index()
        seen = objects["status"].isin([FOUND, WRONG_CLASS])
        names = self.predictions["label"].reindex(objects["prediction"].where(seen)).array
        spare = self.predictions[self.predictions["status"].isin([ON_NOTHING, MISPLACED])]
        spare = spare.reset_index().rename(columns={"label": "predicted"})
        table = pd.concat([objects.assign(predicted=names), spare], ignore_index=True)
        return table[["label", "predicted", "object", "prediction"]]

    def classes(self) -> pd.DataFrame:
        """One row per class with objects: AP, AP50, and recall and precision at `min_score`."""
        names = self.scope.class_names
        objects, found = (
            pd.crosstab(table["label"], table["status"], dropna=False).reindex(names, fill_value=0)
            for table in (self.objects, self.predictions)
        )
        total = objects[[FOUND, WRONG_CLASS, MISPLACED, MISSED]].sum(axis=1)
        columns = {
            "objects": total,
            "AP": pd.Series(self.curves.class_ap, names),
            "AP50": pd.Series(self.curves.precision.mean(axis=0), names),
            "recall": objects[FOUND] / total,
            "precision": found[RIGHT] / found[[RIGHT, *ERRORS]].sum(axis=1),
        }
        return pd.DataFrame(columns, total.index)[total > 0].rename_axis("label").reset_index()

    def error_costs(self) -> pd.DataFrame:
        """One row per kind of error: its count, and as `cost`, how much AP50 it loses."""
        return self._error_costs().copy()

    def worst_images(self) -> pd.DataFrame:
        """The images with errors at `min_score`, worst first: image, objects, unfound and spare.

        `spare` counts the wrong predictions that do not belong to an unfound object.
        """
        objects, found = self.objects, self.predictions
        is_spare = found["status"].isin(ERRORS)
        owners = {
            "objects": objects["image"][objects["status"] != IGNORED],
            "unfound": objects["image"][~objects["status"].isin([FOUND, IGNORED])],
            "spare": found["image"][is_spare & ~found.index.isin(objects["prediction"].dropna())],
        }
        counts = {
            name: np.bincount(rows, minlength=len(self.data)) for name, rows in owners.items()
        }
        errors = counts["unfound"] + counts["spare"]
        order = np.lexsort((counts["objects"], -errors))[: np.count_nonzero(errors)]
        return pd.DataFrame(counts).take(order).rename_axis("image").reset_index()

    def slices(self) -> pd.DataFrame:
        """Find the groups of objects with clearly lower recall. The first call reads pictures.

        Each row has the group's `trait`, `title`, `objects`, `found` and `recall`, the `low` and
        `high` ends of its 95% interval, the recall of the `rest`, and the `rows` of its objects.
        """
        return self._slices.copy()

    def recall_by_outcome(self) -> pd.DataFrame:
        """One row per training outcome: objects, found, missed, recall, `low` and `high`.

        The last two are the ends of the recall's 95% interval.
        """
        if self.outcomes is None:
            raise PredictionError("recall by outcome needs the pipeline: evaluate(..., pipeline)")
        return recall.by_outcome(self.objects)

    def statuses_of(self, predictions: Ints) -> list[str]:
        return [PREDICTION_STATUSES[code] for code in self._sides[1].status[predictions].tolist()]

    def name_of(self, prediction: int) -> str:
        """The class of a prediction, as the model calls it."""
        if (number := int(self.scope.found.classes[prediction])) >= 0:
            return self.scope.class_names[number]
        return self.predicted.class_names[int(self.predicted.classes[prediction])]

    def near_a_label(self) -> Ints:
        """The rows of the predictions that overlap a label of any class."""
        pairs = self._matching.pairs
        return np.unique(pairs.prediction[self._matching.counted & (pairs.iou >= NEAR_IT)])

    def iou(self, row: int, prediction: int) -> float:
        pairs = self._matching.pairs
        return float(pairs.iou[(pairs.object == row) & (pairs.prediction == prediction)].sum())

    def closest(self, row: int) -> int | None:
        """The best-scoring prediction on an object, preferring its class, or None.

        Predictions under the threshold count too.
        """
        pairs, same_class = self._matching.pairs, self._matching.same_class
        on_it = np.flatnonzero((pairs.object == row) & (pairs.iou >= ON_IT))
        return int(pairs.prediction[on_it[same_class[on_it].argmax()]]) if len(on_it) else None

    @cached_property
    def _sides(self) -> tuple[Statuses, Statuses]:
        return self._matching.at(self.min_score)

    @cached_property
    def _slices(self) -> pd.DataFrame:
        objects = self.objects.loc[self.traits.rows]
        is_found = (objects["status"] == FOUND).to_numpy() | self.is_misread
        return slices.find(self.traits, is_found, objects.get("outcome"))

    def _rules_of(self, recipe: Recipe | None) -> tuple[Validator | None, Taught]:
        validator = recipe.trainer.validator(recipe) if recipe else None
        validator, taught = (
            validator or self.predicted.origin.validator,
            taught_by(recipe, self.data),
        )
        return validator, validator.taught(taught, self.data) if validator else taught

    def _unfit_to_judge(self) -> str:
        """Say why these predictions cannot be used to judge labels, or return "" if they can."""
        if self.predicted.origin.faults:
            return "the predictions have to be mended first"
        return suspects.class_blind(self._matching) or suspects.too_weak(self._matching)

    def _table(
        self, found: Statuses, statuses: tuple[str, ...], partner: str, side: Side
    ) -> pd.DataFrame:
        columns = {
            "status": pd.Categorical.from_codes(found.status, pd.Index(statuses)),
            partner: nullable(found.partner),
            "iou": found.iou,
            "image": side.image_of,
            "label": self.scope.names_of(side),
        }
        return pd.DataFrame(columns)[side.in_scope]

    def _changed(self, **values: object) -> Evaluation:
        """A copy with these attributes, and without the cached tables."""
        other = copy(self)
        kept = {name: value for name, value in vars(self).items() if name not in vars(Evaluation)}
        other.__dict__ = kept | values
        return other
