"""The findings of an edited dataset from those of its source, without a whole new check."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from inspector.checks.codes import CODES
from inspector.checks.finding import Finding, as_table, in_order, not_approved, nullable, rows_in
from inspector.checks.labels.classes import class_findings
from inspector.checks.run import object_findings, trainer_findings
from inspector.datasets import Dataset
from inspector.datasets.editing.changes import Edited
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Bools, Ints


def rows_after_edits(edited: Edited, cases: pd.DataFrame) -> pd.DataFrame:
    """A table of the source's `image` and `object` rows, with the edited dataset's in their place.

    The cases of objects and images that are gone are left out.
    """
    images, objects = rows_in(cases["image"]), rows_in(cases["object"])
    new_images, new_objects = edited.image_rows(images), edited.object_rows(objects)
    there = (new_images == NO_ROW) == (images == NO_ROW)
    there &= (new_objects == NO_ROW) == (objects == NO_ROW)
    renumbered = cases.assign(image=nullable(new_images), object=nullable(new_objects))
    return renumbered.iloc[np.flatnonzero(there)]


def findings_after_edits(data: Dataset, findings: pd.DataFrame) -> pd.DataFrame:
    """The findings that `check(data)` would give. Only the edited images are checked again."""
    edited, codes = data.edited, findings["code"]
    assert edited is not None
    scopes = codes.map({name: code.scope for name, code in CODES.items()}).to_numpy()
    images, objects = rows_in(findings["image"]), rows_in(findings["object"])
    redone = edited.touched_images
    if edited.is_renamed:  # messages name classes, and a merge makes repeats of conflicts
        redone = np.union1d(redone, images[objects != NO_ROW])
    # The trainer may now get as far as an image that it used to refuse, or as any image at all.
    refusals = scopes == "trainer"
    is_unblocked = (refusals & (objects != NO_ROW)).any()
    for_trainer = np.union1d(redone, edited.images if is_unblocked else images[refusals])
    is_redone = np.isin(images, redone) & (objects != NO_ROW)
    gone = np.where(scopes == "statistics", np.isin(objects, edited.touched), is_redone) | refusals
    read = edited.source.tables.findings["message"].to_pylist()
    gone |= (scopes == "classes") & ~findings["message"].isin(read).to_numpy()
    still_read = findings["message"].isin(data.tables.findings["message"].to_pylist())
    gone |= ((codes == "duplicate-id") & ~still_read).to_numpy()
    kept = _with_new_others(data, edited, rows_after_edits(edited, findings[~gone]))
    fresh = [*_checked_anew(data, edited.image_rows(redone)), *class_findings(data)]
    fresh += trainer_findings(data, images=edited.image_rows(for_trainer))
    fresh += [Finding.on_dataset("stale-edit", message) for message in edited.stale]
    return not_approved(data, in_order(pd.concat([kept, as_table(fresh)])))


def _checked_anew(data: Dataset, images: Ints) -> Iterator[Finding]:
    images = images[images != NO_ROW]
    if not len(images):
        return
    rows = np.sort(data.rows_of(images)[0])
    for found in object_findings(data.select(images, rows)):
        if found.object != NO_ROW and CODES[found.code].scope == "image":
            other = NO_ROW if found.other == NO_ROW else rows[found.other]
            yield found._replace(image=images[found.image], object=rows[found.object], other=other)


def _with_new_others(data: Dataset, edited: Edited, findings: pd.DataFrame) -> pd.DataFrame:
    """Where the first of some copies was dropped, point the findings at the next one."""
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
