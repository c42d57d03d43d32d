"""The scans of a whole dataset that several pages share, so that each runs once."""

from __future__ import annotations

import pandas as pd

from inspector.analysis.checks import check
from inspector.analysis.coverage import coverage
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.ui.state.work import Task, finished, long_work

_CHECKING = "Checking the dataset"
_FOLLOWING = "Following every object"


def findings(data: Dataset, pixels: bool = True) -> Task[pd.DataFrame]:
    """Both kinds of check have one label, so that asking for one stops the other."""
    return long_work(
        _CHECKING, (data, pixels), lambda task: check(data, pixels=pixels, progress=task.progress)
    )


def fates(pipeline: Pipeline, epochs: int = 1, first_epoch: int = 0) -> Task[pd.DataFrame]:
    """The coverage table. Until it is done, `partial` is an `Estimate` of the lost share."""
    return long_work(
        "Finding the fates" if first_epoch else _FOLLOWING,  # so that neither stops the other
        (pipeline.data, pipeline.recipe, pipeline.seed, pipeline.splits, epochs, first_epoch),
        lambda task: coverage(
            pipeline,
            epochs,
            first_epoch=first_epoch,
            progress=task.progress,
            on_estimate=task.offer,
        ),
    )


def known_findings(data: Dataset) -> pd.DataFrame | None:
    """The findings, if some page has had the dataset checked."""
    table: pd.DataFrame | None = finished(_CHECKING, (data, True))
    return table
