"""The diagnosis of the open dataset, from as many of its scans as have finished."""

from __future__ import annotations

from inspector.app.coverage.scan import scan_key, summary_of
from inspector.app.navigation import Picked
from inspector.app.overview.view import OverviewView
from inspector.app.predictions.results import of_own_model
from inspector.app.state import content, scans
from inspector.app.state.session import Session
from inspector.app.state.work import long_work
from inspector.diagnosis.run import Diagnosis, first_epochs, from_scans
from inspector.pipeline import Pipeline
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.scan import TooMuchToScan

_UNASKED_IMAGES = 5000  # a larger dataset's scans wait for a click


def so_far(session: Session) -> Diagnosis | None:
    """The latest diagnosis. The labels come first, then the pictures, and then the recipe."""
    data, early = session.data, None
    if (findings := scans.known_findings(data)) is None:
        early = long_work(
            "Checking the labels",
            data,
            lambda task: from_scans(data, scans.checked(data, False, task.progress), pixels=False),
            button="Diagnose" if len(data) > _UNASKED_IMAGES else None,
        ).result
        if early is None or (findings := scans.findings(data).result) is None:
            return early
    scan = _outcomes(session.pipeline) if session.is_recipe_meant else None
    evaluation, embeddings = of_own_model(session), content.known(session)
    ranking = long_work(
        "Ranking the findings",
        (data, scan, evaluation and evaluation.predicted, embeddings),
        lambda _: from_scans(data, findings, scan, evaluation, True, embeddings),
    )
    return ranking.result or early


def picked_objects(session: Session) -> Picked | None:
    """The objects of the problem that the Overview page's view names, once it has been found."""
    result, code = so_far(session), OverviewView(session).problem.value
    found = (problem for problem in (result.ranked if result else ()) if problem.code == code)
    problem = next(found, None)
    if problem is None or problem.objects is None:
        return None
    return Picked(problem.message, problem.objects)


def _outcomes(pipeline: Pipeline) -> Outcomes | None:
    try:
        summary = summary_of(pipeline)
    except TooMuchToScan:
        return long_work(
            "Following the objects through a few epochs",
            scan_key(pipeline, None),
            lambda task: first_epochs(pipeline, task.progress),
        ).result
    return summary.outcomes if summary else None
