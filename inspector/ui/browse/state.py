"""Browse's own state, which lives in the link, and the rows that it leads to."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any

import msgspec
import pandas as pd

from inspector.analysis.selection import Filters, Selection, select
from inspector.core.arrays import Ints
from inspector.datasets import Dataset
from inspector.ui import scans
from inspector.ui.state import Picked, Session
from inspector.ui.work import Job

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
FILTERS = tuple(field.name for field in fields(Filters))

_LISTS = {field.name for field in fields(Filters) if field.default == ()}


@dataclass(frozen=True)
class Browsing:
    session: Session

    def value(self, name: str, default: str = "") -> str:
        return self.session.extras.get(name, [default])[-1]

    def set(self, name: str, value: object) -> None:
        """An empty value takes it out of the link. New results start on their first page."""
        extras = self.session.extras
        if name not in ("page", "view"):
            extras.pop("page", None)
        values = value if isinstance(value, list) else [] if value in (None, "") else [value]
        extras.pop(name, None)
        if values:
            extras[name] = [f"{one:g}" if isinstance(one, float) else str(one) for one in values]

    def clear_filters(self) -> None:
        self.session.picked = None
        for name in FILTERS:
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
        for name in set(FILTERS) & set(self.session.extras):
            given = {name: self.session.extras[name] if name in _LISTS else self.value(name)}
            with suppress(msgspec.ValidationError):
                known[name] = getattr(msgspec.convert(given, Filters, strict=False), name)
        return Filters(**known)

    def results(self) -> tuple[Selection, Ints] | None:
        """What passes, and its images or objects in order. None while a scan is under way."""
        session, filters = self.session, self.filters
        findings = scans.findings(session.data) if filters.finding else None
        fates = scans.fates(session.pipeline) if filters.fate else None
        if any(job and job.result is None for job in (findings, fates)):
            return None
        selection = _selection(session.data, filters, session.picked, findings, fates)
        return selection, _rows(selection, self.of_objects, self.order)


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
        images=picked.images if picked else None,
        objects=picked.objects if picked else None,
        findings=findings.result if findings else None,
        fates=fates.result if fates else None,
    )


@lru_cache(maxsize=8)
def _rows(selection: Selection, of_objects: bool, order: Any) -> Ints:
    return selection.object_rows(order) if of_objects else selection.image_rows(order)
