"""The scans of a whole dataset that several pages share, so that each runs once."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import pandas as pd

from inspector.app.state.work import Task, finished, long_work
from inspector.checks.after_edits import findings_after_edits
from inspector.checks.finding import Finding
from inspector.checks.run import all_findings, label_findings
from inspector.common.parallel import Progress, staged
from inspector.curation.statistics import attribute_counts
from inspector.datasets import Dataset
from inspector.datasets.dataset import unedited
from inspector.diagnosis.fixing import Mended, mend
from inspector.pipeline import Pipeline
from inspector.recipe_coverage.scan import coverage

_UNASKED_OBJECTS = 50_000
_LABELS_SHARE = 0.05  # of the time that a check with pixels takes
_CHECKING = "Checking the dataset"

_label_findings: WeakKeyDictionary[Dataset, list[Finding]] = WeakKeyDictionary()
_after_edits_tasks: WeakKeyDictionary[Dataset, dict[bool, Task[pd.DataFrame]]] = WeakKeyDictionary()


def findings(data: Dataset, pixels: bool = True) -> Task[pd.DataFrame]:
    """Check a dataset in the background. A check with pixels and one without cancel each other.

    An edited dataset's findings are derived from its source's, so no edit waits for a new check.
    """
    if data.edited:
        task = findings(data.edited.source, pixels)
        return task if task.result is None else _after_edits(data, pixels, task.result)
    return long_work(_CHECKING, (data, pixels), lambda task: checked(data, pixels, task.progress))


def checked(data: Dataset, pixels: bool, progress: Progress) -> pd.DataFrame:
    """What `check` gives, for use in long work. A source's labels are checked only once."""
    if data.edited:
        return findings_after_edits(data, checked(data.edited.source, pixels, progress))
    share = _LABELS_SHARE if pixels else 1
    if data not in _label_findings:
        _label_findings[data] = label_findings(data, progress=staged(progress, 0, share))
    return all_findings(data, _label_findings[data], pixels, progress=staged(progress, share, 1))


def mended(data: Dataset) -> Mended | None:
    """The result of `fix` on a dataset, or None while that is under way."""
    if (found := findings(data).result) is None:
        return None
    return long_work("Fixing", data, lambda task: mend(data, found, True, task.progress)).result


def fates(pipeline: Pipeline, epoch: int) -> Task[pd.DataFrame]:
    """Compute the coverage table of one epoch in the background."""
    return long_work(
        "Finding the fates",
        (pipeline.data, pipeline.recipe, pipeline.seed, pipeline.splits, pipeline.model, epoch),
        lambda task: coverage(pipeline, first_epoch=epoch, progress=task.progress),
    )


def attributes(data: Dataset) -> pd.DataFrame | None:
    """Count each attribute's values. That is slow, so a large dataset waits for a click."""
    return long_work(
        "Reading the attributes",
        data,
        lambda _: attribute_counts(data),
        button="Read the objects' attributes" if len(data.boxes) > _UNASKED_OBJECTS else None,
    ).result


def known_findings(data: Dataset) -> pd.DataFrame | None:
    """The findings if some page has already had the dataset checked, and otherwise None."""
    source = unedited(data)
    table: pd.DataFrame | None = finished(_CHECKING, (source, True))
    return table if table is None or source is data else _after_edits(data, True, table).result


def _after_edits(data: Dataset, pixels: bool, of_source: pd.DataFrame) -> Task[pd.DataFrame]:
    tasks = _after_edits_tasks.setdefault(data, {})
    if pixels not in tasks:
        tasks[pixels] = Task(findings_after_edits(data, of_source))
    return tasks[pixels]
