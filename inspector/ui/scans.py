"""The two scans of a whole dataset that several pages share, so that each runs once."""

from __future__ import annotations

import pandas as pd

from inspector.analysis.checks import check
from inspector.analysis.coverage import coverage
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.ui.work import Job, finished, long_work

_CHECKING = "Checking the dataset"


def findings(data: Dataset, button: str | None = None) -> Job[pd.DataFrame]:
    return long_work(_CHECKING, data, lambda job: check(data, progress=job.progress), button=button)


def fates(pipeline: Pipeline, epochs: int = 1, button: str | None = None) -> Job[pd.DataFrame]:
    """The coverage table. Until it is done, `partial` is an `Estimate` of the lost share."""
    return long_work(
        "Following every object",
        (pipeline.data, pipeline.recipe, pipeline.seed, epochs),
        lambda job: coverage(pipeline, epochs, progress=job.progress, on_estimate=job.offer),
        button=button,
    )


def known_findings(data: Dataset) -> pd.DataFrame | None:
    """The findings, if some page has had the dataset checked."""
    table: pd.DataFrame | None = finished(_CHECKING, data)
    return table
