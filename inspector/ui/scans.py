"""The two scans of a whole dataset that several pages share, so that each runs once."""

from __future__ import annotations

import pandas as pd

from inspector.analysis.checks import check
from inspector.analysis.coverage import coverage
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.ui.work import Job, long_work


def findings(data: Dataset, button: str | None = None) -> Job[pd.DataFrame]:
    return long_work(
        "Checking the dataset", data, lambda job: check(data, progress=job.progress), button=button
    )


def fates(pipeline: Pipeline, epochs: int = 1, button: str | None = None) -> Job[pd.DataFrame]:
    """The coverage table. Until it is done, `partial` holds each encoder's estimate."""
    return long_work(
        "Following every object",
        (pipeline.data, pipeline.recipe, pipeline.seed, epochs),
        lambda job: coverage(pipeline, epochs, progress=job.progress, on_estimate=job.offer),
        button=button,
    )
