"""Computes the evaluation that the Predictions and Browse pages share."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from inspector.app import launch
from inspector.app.browse.view import BrowseView
from inspector.app.coverage.scan import scan_key
from inspector.app.predictions.view import PredictionsView
from inspector.app.state.history import unpacked_with_name
from inspector.app.state.session import Session
from inspector.app.state.work import finished, long_work
from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.datasets.dataset import unedited
from inspector.datasets.files import Files
from inspector.evaluation import Evaluation
from inspector.evaluation.reading.opening import read_predictions
from inspector.evaluation.validator import predictions_of_run, recipe_near
from inspector.pipeline import Recipe
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.result import Outcomes

_EVALUATING = "Evaluating the predictions"


def source(session: Session) -> Path | None:
    """The path of the predictions: the typed one, or else the run's or the sample's, or None."""
    if typed := PredictionsView(session).path.value:
        return launch.allowed_path(typed)
    files, dataset = Files(launch.root()), Path(session.source.path[0])
    example = dataset.with_name("predictions") / f"{dataset.name}.json"
    return (
        example
        if launch.is_sample(dataset) and files.is_file(example)
        else predictions_of_run(dataset, files)
    )


def before_edits(session: Session) -> Evaluation | None:
    """The evaluation against the unedited labels, or None while there is none."""
    if (path := source(session)) is None:
        return None
    data, files = unedited(session.data), Files(launch.root())
    result = long_work(
        _EVALUATING,
        _key(session, path),
        lambda task: Evaluation(data, read_predictions(path, data, files, task.progress)),
    ).result
    return result and _trained(result, trained_with(session))


def evaluation(session: Session) -> Evaluation | None:
    return _as_viewed(session, before_edits(session))


def of_own_model(session: Session) -> Evaluation | None:
    """The evaluation of the user's or the run's predictions, but not of the sample's."""
    is_named, dataset = PredictionsView(session).path.value, session.source.path[0]
    return evaluation(session) if is_named or not launch.is_sample(dataset) else None


def required(session: Session) -> Evaluation | None:
    if source(session) is None:
        raise InspectorError("a status needs predictions; name them on the Predictions page")
    return evaluation(session)


def named(session: Session) -> Evaluation | None:
    """The evaluation for Browse's viewer, or None unless the user has asked for predictions."""
    # The filter starts the work.
    if BrowseView(session).filters.status and (path := source(session)):
        return _as_viewed(session, finished(_EVALUATING, _key(session, path)))
    return evaluation(session) if PredictionsView(session).path.value else None


def _key(session: Session, path: Path) -> tuple[object, ...]:
    return unedited(session.data), path, Files(launch.root()).stamp(path)


def _as_viewed(session: Session, result: Evaluation | None) -> Evaluation | None:
    if result is None:
        return None
    result = _edited(_trained(result, trained_with(session)), session.data)
    return _at(result, PredictionsView(session).min_score.value, None)


@lru_cache(maxsize=2)
def _edited(result: Evaluation, data: Dataset) -> Evaluation:
    return Evaluation(data, result.predicted.on(data), result.recipe) if data.edited else result


def trained_with(session: Session) -> Recipe | None:
    """The recipe that the user has named for these predictions, or else that of their run.

    The sidebar's recipe is never assumed, since the model may have been trained with another.
    """
    if kept := unpacked_with_name(PredictionsView(session).trained_with.value):
        return kept[1]
    path = source(session)
    return _recipe_beside(path, Files(launch.root()).stamp(path)) if path else None


def with_outcomes(session: Session, result: Evaluation, recipe: Recipe) -> Evaluation:
    """Add the objects' outcomes under the recipe, once their scan is done."""
    pipeline = _as_if_trained(result, session.pipeline_with(recipe))
    found = long_work(
        "Finding what the recipe would do with these objects",
        scan_key(pipeline, None),
        lambda task: outcomes(pipeline, progress=task.progress),
    ).result
    return _at(result, result.min_score, found) if found else result


@lru_cache(maxsize=4)
def _recipe_beside(predictions: Path, stamp: object) -> Recipe | None:
    """The recipe stored with the predictions. `stamp` keys the cache, in case the run is new."""
    example = predictions.with_suffix(".yaml")
    if launch.is_sample(predictions) and example.is_file():
        return Recipe.from_yaml(example.read_bytes(), "the example detector's recipe")
    return recipe_near(predictions, Files(launch.root()))


_trained = lru_cache(maxsize=4)(Evaluation.trained_with)
_as_if_trained = lru_cache(maxsize=4)(Evaluation.as_if_trained)


@lru_cache(maxsize=6)
def _at(result: Evaluation, min_score: float, found: Outcomes | None) -> Evaluation:
    return result.with_outcomes(found) if found else result.at(min_score)
