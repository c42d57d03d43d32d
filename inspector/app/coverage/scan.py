"""Runs the Coverage page's scans, with the epochs and the encoder that the user chose."""

from __future__ import annotations

from inspector.app.coverage.view import CoverageView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.state.view import Choice
from inspector.app.state.work import long_work
from inspector.pipeline import Pipeline, Recipe
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.summary import Summary, summarize

_TOGETHER = "All encoders"


def scanned(session: Session) -> Summary | None:
    """The summary of the recipe in use, or None while the scan is under way."""
    return summary_of(session.pipeline, CoverageView(session).epochs.value)


def summary_of(pipeline: Pipeline, epochs: int | None = None) -> Summary | None:
    """The scan that Coverage and Overview share. By default it is of the whole schedule."""
    return long_work(
        "Following every object through training",
        scan_key(pipeline, epochs),
        lambda task: summarize(pipeline, epochs, progress=task.progress),
    ).result


def rival_outcomes(session: Session, recipe: Recipe, number: int) -> Outcomes | None:
    """Scan another recipe over the chosen epochs, or else its own. None means it is under way."""
    pipeline, epochs = session.pipeline_with(recipe), CoverageView(session).epochs.value
    return long_work(
        f"Scanning recipe {number}",
        scan_key(pipeline, epochs),
        lambda task: outcomes(pipeline, epochs, progress=task.progress),
    ).result


def scan_key(pipeline: Pipeline, epochs: int | None) -> tuple[object, ...]:
    """Everything that a scan depends on. Recipes compare equal even if their epochs differ."""
    recipe = pipeline.recipe
    return (
        pipeline.data,
        recipe,
        pipeline.seed,
        pipeline.splits,
        pipeline.model,
        epochs,
        recipe.epochs,
    )


def judge(session: Session, whole: Summary) -> Choice:
    return CoverageView(session).judge.among([_TOGETHER, *whole.encoders])


def judged(session: Session, whole: Summary) -> Summary:
    """The summary for the chosen encoder, or for all encoders together."""
    encoder = judge(session, whole).value
    return whole if encoder == _TOGETHER else _of_encoder(whole, encoder)


@caches.until_edited(4)
def _of_encoder(whole: Summary, encoder: str) -> Summary:
    return Summary(whole.pipeline, whole.table, encoder, whole.outcomes)
