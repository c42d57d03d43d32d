"""The objects that a finding tells the user to delete or redraw."""

from __future__ import annotations

from inspector.checks.finding import as_table, not_approved, rows_in
from inspector.checks.labels.boxes import box_findings
from inspector.checks.labels.repeats import repeat_findings
from inspector.datasets import Dataset
from inspector.structures import boxes
from inspector.structures.arrays import Bools

_CONDEMNING = ("empty-box", "tiny-box", "duplicate-object", "out-of-bounds")


def faulty_objects(data: Dataset) -> Bools:
    """(N,) the objects that are empty, a pixel thin, repeated, off their image or of no class.

    An object whose finding an edit has called fine is not among them.
    """
    found = [*box_findings(data), *repeat_findings(data)]
    table = not_approved(data, as_table([one for one in found if one.code in _CONDEMNING]))
    rows = rows_in(table["object"])
    in_view = boxes.areas(boxes.clip(data.boxes[rows], data.sizes[data.image_of[rows]])) > 0
    faulty = data.stray.copy()
    faulty[rows[~(in_view & (table["code"] == "out-of-bounds").to_numpy())]] = True
    return faulty
