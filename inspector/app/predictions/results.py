"""The evaluation that the view leads to. The Predictions and Browse pages share it."""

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
from inspector.datasets.files import Files
from inspector.evaluation import Evaluation
from inspector.evaluation.reading.opening import read_predictions
from inspector.evaluation.validator import predictions_of_run, recipe_near
from inspector.pipeline import Recipe
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.result import Outcomes

_EVALUATING = "Evaluating the predictions"


def source(session: Session) -> Path | None:
    """What the view names, or else the predictions that come with a run or with the samples."""
    if typed := PredictionsView(session).path.value:
        return launch.allowed_path(typed)
    files, opened = Files(launch.root()), Path(session.source.path[0])
    example = opened.with_name("predictions") / f"{opened.name}.json"
    return (
        example
        if launch.is_sample(opened) and files.is_file(example)
        else predictions_of_run(opened, files)
    )


def unedited(session: Session) -> Evaluation | None:
    """The evaluation against the labels as their files have them, or None while there is none."""
    if (path := source(session)) is None:
        return None
    data, files = _source_of(session.data), Files(launch.root())
    result = long_work(
        _EVALUATING,
        _key(session, path),
        lambda task: Evaluation(data, read_predictions(path, data, files, task.progress)),
    ).result
    return result and _trained(result, trained_with(session))


def evaluation(session: Session) -> Evaluation | None:
    return _as_viewed(session, unedited(session))


def of_own_model(session: Session) -> Evaluation | None:
    """The evaluation of the predictions that the user has named, or that a run comes with."""
    is_named, opened = PredictionsView(session).path.value, session.source.path[0]
    return evaluation(session) if is_named or not launch.is_sample(opened) else None


def required(session: Session) -> Evaluation | None:
    if source(session) is None:
        raise InspectorError("a status needs predictions; name them on the Predictions page")
    return evaluation(session)


def named(session: Session) -> Evaluation | None:
    """The evaluation for Browse's viewer, which draws predictions only once the user has turned to
    them.
    """
    if BrowseView(session).filters.status and (path := source(session)):  # which has started it
        return _as_viewed(session, finished(_EVALUATING, _key(session, path)))
    return evaluation(session) if PredictionsView(session).path.value else None


def _key(session: Session, path: Path) -> tuple[object, ...]:
    return _source_of(session.data), path, Files(launch.root()).stamp(path)


def _source_of(data: Dataset) -> Dataset:
    return data.edited.source if data.edited else data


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

    The sidebar's recipe says nothing of this model, so it never counts by itself.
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
    """`stamp` tells a new run in the same place from the old one."""
    example = predictions.with_suffix(".yaml")
    if launch.is_sample(predictions) and example.is_file():
        return Recipe.from_yaml(example.read_bytes(), "the example detector's recipe")
    return recipe_near(predictions, Files(launch.root()))


_trained = lru_cache(maxsize=4)(Evaluation.trained_with)
_as_if_trained = lru_cache(maxsize=4)(Evaluation.as_if_trained)


@lru_cache(maxsize=6)
def _at(result: Evaluation, min_score: float, found: Outcomes | None) -> Evaluation:
    return result.with_outcomes(found) if found else result.at(min_score)
