"""Finds the images or objects that Browse shows under its present filters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from inspector.app.augment import effect
from inspector.app.browse import likeness
from inspector.app.browse.view import BrowseView
from inspector.app.coverage import compare, picks
from inspector.app.health.view import HealthView
from inspector.app.navigation import Picked
from inspector.app.overview import diagnosis
from inspector.app.predictions import results as predicted
from inspector.app.state import caches, content, scans
from inspector.app.state.session import Session
from inspector.app.state.work import Task
from inspector.curation.selection import Filters, Selection, select
from inspector.datasets import Dataset
from inspector.evaluation import Evaluation
from inspector.structures.arrays import Floats, Ints

IMAGE_ORDERS = {
    "file": "File order",
    "name": "Name",
    "most": "Most objects",
    "fewest": "Fewest objects",
    "largest": "Largest",
    "smallest": "Smallest",
    "random": "Shuffled",
}
OBJECT_ORDERS = {
    "file": "File order",
    "name": "Class",
    "largest": "Largest",
    "smallest": "Smallest",
    "widest": "Widest",
    "tallest": "Tallest",
    "score": "Lowest score",
    "random": "Shuffled",
}
# Other pages send their objects to Browse through the link's `among`, which is a key of this table.
# Each function finds the objects again from that page's view, and returns None while it scans.
PICKS: dict[str, Callable[[Session], Picked | None]] = {
    "coverage": picks.picked_objects,
    "comparison": compare.picked_objects,
    "change": effect.changed_objects,
    "size": effect.sized_objects,
    "problem": diagnosis.picked_objects,
}


class Results(NamedTuple):
    selection: Selection
    rows: Ints  # the selected images or objects, in the chosen order
    picked: Picked | None
    # With the map on: every row's position on it, and the rows before the lasso was applied.
    on_map: tuple[Floats, Ints] | None = None


def orders(view: BrowseView) -> dict[str, str]:
    return OBJECT_ORDERS if view.of_objects else IMAGE_ORDERS


def find(view: BrowseView) -> Results | None:
    """The images or objects that pass the view's filters, or None while a scan is under way."""
    session, filters = view.session, view.filters
    pick, pixels = PICKS.get(view.among.value), not HealthView(session).labels_only.value
    picked = pick(session) if pick else None
    findings = content.findings(session, pixels) if filters.finding else None
    fates = scans.fates(session.pipeline, session.place.epoch) if filters.fate else None
    evaluation = predicted.required(session) if filters.status else None
    if filters.status and not evaluation:
        return None
    if (pick and not picked) or any(task and task.result is None for task in (findings, fates)):
        return None
    selection = _selection(session.data, filters, picked, findings, fates, evaluation)
    order = view.sort.among(orders(view)).value
    found = Results(selection, _rows(selection, view.of_objects, order), picked)
    return _by_likeness(view, found) if view.on_map.value or view.like.value is not None else found


def _by_likeness(view: BrowseView, found: Results) -> Results | None:
    """Narrow the results to the neighbours of one of them, and to those inside the lasso."""
    if not (embeddings := content.offered(view.session)):
        return None
    rows, on_map = found.rows, None
    if view.like.value is not None:
        rows = likeness.similar_rows(view, embeddings, rows)
    if view.on_map.value:
        if (places := likeness.places_of(view, embeddings)) is None:
            return None
        rows, on_map = likeness.lassoed_rows(view, places, rows), (places, rows)
    selection = likeness.narrowed(found.selection, rows, view.of_objects)
    return Results(selection, rows, found.picked, on_map)


@caches.until_edited(8)
def _selection(
    data: Dataset,
    filters: Filters,
    picked: Picked | None,
    findings: Task[pd.DataFrame] | None,
    fates: Task[pd.DataFrame] | None,
    evaluation: Evaluation | None,
) -> Selection:
    return select(
        data,
        filters,
        objects=picked.objects if picked else None,
        findings=findings.result if findings else None,
        fates=fates.result if fates else None,
        statuses=evaluation.objects["status"] if evaluation else None,
    )


@caches.until_edited(8)
def _rows(selection: Selection, of_objects: bool, order: Any) -> Ints:
    return selection.object_rows(order) if of_objects else selection.image_rows(order)
