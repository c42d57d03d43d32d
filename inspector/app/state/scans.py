"""The scans of a whole dataset that several pages share, so that each runs once."""

from __future__ import annotations

import pandas as pd

from inspector.analysis.coverage.scan import coverage
from inspector.analysis.dataset.statistics import attribute_counts
from inspector.app.state.work import Task, finished, long_work
from inspector.checks import check
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline

_UNASKED_OBJECTS = 50_000
_CHECKING = "Checking the dataset"


def findings(data: Dataset, pixels: bool = True) -> Task[pd.DataFrame]:
    """Both kinds of check have one label, so that asking for one stops the other."""
    return long_work(
        _CHECKING, (data, pixels), lambda task: check(data, pixels=pixels, progress=task.progress)
    )


def fates(pipeline: Pipeline, epoch: int) -> Task[pd.DataFrame]:
    """The coverage table of that one epoch."""
    return long_work(
        "Finding the fates",
        (pipeline.data, pipeline.recipe, pipeline.seed, pipeline.splits, pipeline.model, epoch),
        lambda task: coverage(pipeline, first_epoch=epoch, progress=task.progress),
    )


def attributes(data: Dataset) -> pd.DataFrame | None:
    """Their counts. They are parsed on first use, so a large dataset's wait for a click."""
    return long_work(
        "Reading the attributes",
        data,
        lambda _: attribute_counts(data),
        button="Read the objects' attributes" if len(data.boxes) > _UNASKED_OBJECTS else None,
    ).result


def known_findings(data: Dataset) -> pd.DataFrame | None:
    """The findings, if some page has had the dataset checked."""
    table: pd.DataFrame | None = finished(_CHECKING, (data, True))
    return table
