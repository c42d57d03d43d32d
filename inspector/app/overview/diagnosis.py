"""The diagnosis of the open dataset, from as many of its scans as have finished."""

from __future__ import annotations

import pandas as pd

from inspector.app.navigation import Picked
from inspector.app.overview.view import OverviewView
from inspector.app.predictions.results import of_own_model
from inspector.app.state import content, scans
from inspector.app.state.session import Session
from inspector.app.state.work import long_work
from inspector.checks import check
from inspector.datasets import Dataset
from inspector.diagnosis.run import Diagnosis, from_scans, scanned
from inspector.embeddings.result import Embeddings
from inspector.evaluation import Evaluation
from inspector.pipeline import Pipeline

_UNASKED_IMAGES = 5000  # a larger dataset's scans wait for a click


def so_far(session: Session) -> tuple[Diagnosis | None, pd.DataFrame | None]:
    """The latest diagnosis and its findings. The labels come first, then pictures, then recipe."""
    data, result = session.data, None
    if (findings := scans.known_findings(data)) is None:
        is_large = len(data) > _UNASKED_IMAGES
        early = long_work(
            "Checking the labels",
            data,
            lambda _: _of_labels(data),
            button="Diagnose" if is_large else None,
        ).result
        if early is None:
            return None, None
        if (findings := scans.findings(data).result) is None:
            return early
    evaluation, embeddings = of_own_model(session), content.known(session)
    pipelines = [None, session.pipeline] if session.is_recipe_meant else [None]
    for pipeline in pipelines:
        if (later := _with_recipe(data, findings, pipeline, evaluation, embeddings)) is None:
            break
        result = later
    return result, findings


def picked_objects(session: Session) -> Picked | None:
    """The objects of the problem that the Overview page's view names, once it has been found."""
    result, code = so_far(session)[0], OverviewView(session).problem.value
    found = (problem for problem in (result.ranked if result else ()) if problem.code == code)
    problem = next(found, None)
    if problem is None or problem.objects is None:
        return None
    return Picked(problem.message, problem.objects)


def _of_labels(data: Dataset) -> tuple[Diagnosis, pd.DataFrame]:
    findings = check(data, pixels=False)
    return from_scans(data, findings, pixels=False), findings


def _with_recipe(
    data: Dataset,
    findings: pd.DataFrame,
    pipeline: Pipeline | None,
    evaluation: Evaluation | None,
    embeddings: Embeddings | None,
) -> Diagnosis | None:
    return long_work(
        "Judging the recipe" if pipeline else "Ranking the findings",
        (data, pipeline, evaluation and evaluation.predicted, embeddings),
        lambda task: from_scans(
            data,
            findings,
            scanned(pipeline, task.progress) if pipeline else None,
            evaluation,
            True,
            embeddings,
        ),
    ).result
