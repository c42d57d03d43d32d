"""The findings of an edited dataset from those of its source, without a whole new check."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from inspector.checks.classes import class_findings
from inspector.checks.codes import CODES
from inspector.checks.finding import Finding, as_table, in_order, not_approved, nullable, rows_in
from inspector.checks.run import object_findings
from inspector.checks.ultralytics import ultralytics_findings
from inspector.datasets import Dataset
from inspector.datasets.editing.changes import Edited
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Bools, Ints

_OF_CLASSES = "unused-class", "class-missing-from-split", "similar-class-names"
# These take the whole set to find. They stand until their own object is edited.
_OF_THE_WHOLE = "size-outlier", "aspect-outlier"
_OF_THE_TRAINER = (
    *("skipped-by-ultralytics", "unseen-labels", "unusable-data-yaml", "discarded-polygons"),
    *("erased-mask", "no-flip-idx", "no-mosaic"),
)


def carried_rows(edited: Edited, cases: pd.DataFrame) -> pd.DataFrame:
    """A table of the source's `image` and `object` rows, with the edited dataset's in their place.

    The cases of objects and images that are gone are left out.
    """
    images, objects = rows_in(cases["image"]), rows_in(cases["object"])
    new_images, new_objects = edited.image_rows(images), edited.object_rows(objects)
    there = (new_images == NO_ROW) == (images == NO_ROW)
    there &= (new_objects == NO_ROW) == (objects == NO_ROW)
    renumbered = cases.assign(image=nullable(new_images), object=nullable(new_objects))
    return renumbered.iloc[np.flatnonzero(there)]


def carried_findings(data: Dataset, findings: pd.DataFrame) -> pd.DataFrame:
    """As `check(data)` would give them. Only the images that were edited are checked."""
    edited, codes = data.edited, findings["code"]
    assert edited is not None
    images, objects = rows_in(findings["image"]), rows_in(findings["object"])
    redone = edited.touched_images
    if edited.is_renamed:  # messages name classes, and a merge makes repeats of conflicts
        redone = np.union1d(redone, images[objects != NO_ROW])
    is_redone = np.isin(images, redone) & (objects != NO_ROW)
    is_of_the_whole = codes.isin(_OF_THE_WHOLE).to_numpy()
    gone = np.where(is_of_the_whole, np.isin(objects, edited.touched), is_redone)
    read = edited.source.tables.findings["message"].to_pylist()
    gone |= (codes.isin(_OF_CLASSES) & ~findings["message"].isin(read)).to_numpy()
    still_read = findings["message"].isin(data.tables.findings["message"].to_pylist())
    gone |= ((codes == "duplicate-id") & ~still_read).to_numpy()
    gone |= codes.isin(_OF_THE_TRAINER).to_numpy()
    kept = _with_new_others(data, edited, carried_rows(edited, findings[~gone]))
    fresh = [*_checked_anew(data, edited.image_rows(redone)), *class_findings(data)]
    fresh += ultralytics_findings(data)
    fresh += [Finding.on_dataset("stale-edit", message) for message in edited.stale]
    return not_approved(data, in_order(pd.concat([kept, as_table(fresh)])))


def _checked_anew(data: Dataset, images: Ints) -> Iterator[Finding]:
    images = images[images != NO_ROW]
    if not len(images):
        return
    rows = np.sort(data.rows_of(images)[0])
    for own in object_findings(data.select(images, rows)):
        if own.object != NO_ROW and own.code not in _OF_THE_WHOLE:
            other = NO_ROW if own.other == NO_ROW else rows[own.other]
            yield own._replace(image=images[own.image], object=rows[own.object], other=other)


def _with_new_others(data: Dataset, edited: Edited, findings: pd.DataFrame) -> pd.DataFrame:
    """Where an image's first copy was dropped, the next one takes its place."""
    old = rows_in(findings["other"])
    of_images: Bools = (
        findings["code"].isin([c for c in CODES if CODES[c].other == "image"]).to_numpy()
    )
    new = np.where(of_images, edited.image_rows(old), edited.object_rows(old))
    findings, heirs = findings.assign(other=nullable(new)), dict[int, int]()
    kept = (new != NO_ROW) | (old == NO_ROW)
    splits = data.tables.images["split"]
    for at in np.flatnonzero(~kept & of_images).tolist():
        label, index = findings.index[at], int(findings["image"].iloc[at])
        if (first := heirs.setdefault(int(old[at]), index)) != index:
            ours, theirs = splits[index].as_py(), splits[first].as_py()
            code = (
                "split-leak"
                if ours and theirs and ours != theirs
                else str(findings["code"].iloc[at])
            )
            code = "near-duplicate-image" if code == "split-leak" and ours == theirs else code
            message = f"{data.path(index)} and {data.path(first)} repeat an image that was dropped"
            cells = code, CODES[code].severity, CODES[code].advice, message, first
            findings.loc[label, ["code", "severity", "advice", "message", "other"]] = cells
            kept[at] = True
    return findings.iloc[np.flatnonzero(kept)]
