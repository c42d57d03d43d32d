"""Browse's own state, which lives in the link, and the rows that it leads to."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import pandas as pd

from inspector.analysis.selection import Filters, Selection, select
from inspector.core.arrays import Ints
from inspector.datasets import Dataset
from inspector.ui.augment import effect
from inspector.ui.coverage import compare, views
from inspector.ui.navigation import Picked
from inspector.ui.state import scans
from inspector.ui.state.session import Session
from inspector.ui.state.work import Job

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
FILTERS = {field.name: field.encode_name for field in msgspec.structs.fields(Filters)}
# By a link's `among`. Each finds its objects from its view's options; None while it scans.
PICKS: dict[str, Callable[[Session], Picked | None]] = {
    "coverage": views.picked_objects,
    "comparison": compare.picked_objects,
    "change": effect.changed_objects,
    "size": effect.sized_objects,
}

_LISTS = {field.name for field in msgspec.structs.fields(Filters) if field.default == ()}


class Results(NamedTuple):
    selection: Selection
    rows: Ints  # its images or objects, in order
    picked: Picked | None


@dataclass(frozen=True)
class Browsing:
    session: Session

    def value(self, name: str, default: str = "") -> str:
        return self.session.extras.get(name, [default])[-1]

    def set(self, name: str, value: object) -> None:
        """An empty value takes it out of the link. New results start on their first page."""
        extras, name = self.session.extras, FILTERS.get(name, name)
        if name not in ("page", "view"):
            extras.pop("page", None)
        values = value if isinstance(value, list) else [] if value in (None, "") else [value]
        extras.pop(name, None)
        if values:
            extras[name] = [f"{one:g}" if isinstance(one, float) else str(one) for one in values]

    def clear_filters(self) -> None:
        for name in *FILTERS, "among":
            self.set(name, None)

    @property
    def in_viewer(self) -> bool:
        return self.value("view") == "image"

    @property
    def of_objects(self) -> bool:
        return self.value("show") == "objects"

    @property
    def orders(self) -> dict[str, str]:
        return OBJECT_ORDERS if self.of_objects else IMAGE_ORDERS

    @property
    def order(self) -> str:
        return self.value("sort") if self.value("sort") in self.orders else "file"

    @property
    def filters(self) -> Filters:
        """A value that a link has garbled is left out."""
        known: dict[str, Any] = {}
        for name, key in FILTERS.items():
            if values := self.session.extras.get(key):
                given = {key: values if name in _LISTS else values[-1]}
                with suppress(msgspec.ValidationError):
                    known[name] = getattr(msgspec.convert(given, Filters, strict=False), name)
        return Filters(**known)

    def results(self) -> Results | None:
        """None while a scan is under way."""
        session, filters = self.session, self.filters
        pick, pixels = PICKS.get(self.value("among")), self.value("labels_only") != "on"
        picked = pick(session) if pick else None
        findings = scans.findings(session.data, pixels) if filters.finding else None
        fates = scans.fates(session.pipeline, 1, session.place.epoch) if filters.fate else None
        if (pick and not picked) or any(job and job.result is None for job in (findings, fates)):
            return None
        selection = _selection(session.data, filters, picked, findings, fates)
        return Results(selection, _rows(selection, self.of_objects, self.order), picked)


@lru_cache(maxsize=8)
def _selection(
    data: Dataset,
    filters: Filters,
    picked: Picked | None,
    findings: Job[pd.DataFrame] | None,
    fates: Job[pd.DataFrame] | None,
) -> Selection:
    return select(
        data,
        filters,
        objects=picked.objects if picked else None,
        findings=findings.result if findings else None,
        fates=fates.result if fates else None,
    )


@lru_cache(maxsize=8)
def _rows(selection: Selection, of_objects: bool, order: Any) -> Ints:
    return selection.object_rows(order) if of_objects else selection.image_rows(order)
