"""The findings of `check` as problems: one for each cause, and only those that do harm."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inspector.checks import CODES
from inspector.checks.finding import rows_in
from inspector.checks.run import trainer_findings
from inspector.common.text import counted, with_short_names
from inspector.datasets import Dataset
from inspector.datasets.naming import origins
from inspector.datasets.schema import NO_ROW
from inspector.diagnosis.advice import Tool
from inspector.diagnosis.problem import Extent, Problem, agreeing, percent
from inspector.diagnosis.repairs import Repairs, mixed_files, unintended_copies
from inspector.diagnosis.rules import rule_for
from inspector.pipeline import Recipe
from inspector.structures.arrays import Bools, Ints

_OF_SPLITS = "split-leak", "class-missing-from-split"  # `leaks` says these in its own way
_RIGHTLY_LABELLED = "dark-image", "burnt-out-image", "blurred-image"  # hard, but teaching no error
_ROW_FAULTS = "unknown-class", "bad-record", "bad-keypoints", "bad-polygon"
_OF_RECORDS = "orphan-annotation", "bad-record", "duplicate-id"  # counted against the objects


def finding_problems(
    data: Dataset, findings: pd.DataFrame, recipe: Recipe | None
) -> Iterator[Problem]:
    """A problem for each kind of finding, or two where `fix` can mend only some of the kind."""
    harmful = _harmful(data, findings, recipe)
    harmful = harmful.assign(is_fixable=_fixable(data, harmful, recipe))
    harmful, lost_images = _one_for_a_cause(harmful)
    for _, group in harmful.groupby(["code", "is_fixable"], sort=False):
        yield _problem(data, group, lost_images)


def _harmful(data: Dataset, findings: pd.DataFrame, recipe: Recipe | None) -> pd.DataFrame:
    codes = findings["code"]
    kept = (findings["severity"] != "info") & ~codes.isin([*_OF_SPLITS, *_RIGHTLY_LABELLED])
    kept &= (codes != "duplicate-image") | findings.index.isin(
        unintended_copies(data, findings).index
    )
    if data.format == "yolo" or (recipe and recipe.trainer):  # a known trainer has its own finding
        kept &= codes != "exif-rotated"
    if data.has_rotated:  # the corner of a rotated box often has to lie outside
        outside = rows_in(findings["object"][codes == "out-of-bounds"])
        turned = outside[data.objects["kind"].to_numpy()[outside] == "rotated"]
        kept &= (codes != "out-of-bounds") | ~np.isin(rows_in(findings["object"]), turned)
    return findings[kept]


def _fixable(data: Dataset, findings: pd.DataFrame, recipe: Recipe | None) -> Bools:
    planned, codes = Repairs.of(data, findings), findings["code"].to_numpy()
    images, objects = rows_in(findings["image"]), rows_in(findings["object"])
    deleted = np.flatnonzero(planned.clicks | planned.repeats)
    by_writing = np.array([bool(rule_for(code).fixed_by_writing) for code in codes], bool)
    of_trainers = by_writing & np.array([CODES[code].scope == "trainer" for code in codes], bool)
    fixable: Bools = (by_writing & ~of_trainers) | np.isin(objects, deleted)
    moved = np.isin(objects, np.flatnonzero(planned.objects))
    fixable |= moved & np.isin(codes, ["empty-box", "out-of-bounds"])
    fixable |= (codes == "duplicate-image") & np.isin(images, np.flatnonzero(planned.copies))
    # A selection is judged as its export would be, so what it lacks is mended by writing it.
    if of_trainers.any():
        exported = trainer_findings(data.select(), recipe, images[:0])
        lasting = {(found.code, found.image) for found in exported}
        is_lasting = np.array([case in lasting for case in zip(codes, images, strict=True)])
        still_mixed = mixed_files(data)
        still_mixed[data.image_of[planned.polygons]] = False
        fixable |= of_trainers & ~is_lasting & ~np.isin(images, np.flatnonzero(still_mixed))
    return fixable


def _one_for_a_cause(findings: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """The findings without those that follow from another, and the images that a trainer loses."""
    images, objects = rows_in(findings["image"]), rows_in(findings["object"])
    codes, fixable = findings["code"], findings["is_fixable"].to_numpy()
    is_loss = codes.map(lambda code: rule_for(code).loses_image).to_numpy(bool)
    # A row that waits for a person is the cause of its image's loss, and takes its place.
    needs_person = np.isin(images, images[codes.isin(_ROW_FAULTS).to_numpy()])
    is_explained = is_loss & needs_person
    is_cause = codes.isin(["empty-box", "out-of-bounds"]).to_numpy() & fixable
    is_absorbed = is_cause & np.isin(images, images[is_loss & ~needs_person])
    # Findings come gravest first, so an object is counted under its worst.
    is_repeat = pd.Series(objects).duplicated().to_numpy() & (objects != NO_ROW)
    return findings[~(is_explained | is_absorbed | is_repeat)], images[is_explained]


def _problem(data: Dataset, found: pd.DataFrame, lost_images: Ints) -> Problem:
    code, is_fixable = str(found["code"].iloc[0]), bool(found["is_fixable"].iloc[0])
    rule, images, objects = rule_for(code), rows_in(found["image"]), rows_in(found["object"])
    images, objects = np.unique(images[images != NO_ROW]), objects[objects != NO_ROW]
    sentence = (is_fixable and rule.if_fixable) or rule.sentence
    message, why = agreeing(len(found), sentence), rule.why
    lost = np.intersect1d(images, lost_images) if code in _ROW_FAULTS else images[:0]
    if len(objects):
        extent = Extent.of(data, objects)
        share, weight = extent.share, extent.weight
        message += f"{_in_copies(data, images)} ({extent})"
    elif len(images):
        share = len(images) / len(data)
        weight = max(share, Extent.of(data, data.rows_of(images)[0]).weight)
        message += f" ({percent(share)} of the images)"
    else:  # an annotation without an image, or a fault of the whole set
        is_per_record = code in _OF_RECORDS
        weight = share = min(len(found) / max(len(data.boxes), 1), 1) if is_per_record else 1
    if len(lost):
        rows = data.rows_of(lost)[0]
        weight = max(weight, Extent.of(data, rows).weight)
        why = (
            f"For that, the trainer leaves out {counted(len(lost), 'whole image')}"
            f" with {counted(len(rows), 'object')}."
        )
    message += f"{'. One of them' * (len(found) > 1)}: {_example(data, found.iloc[0])}."
    tool = Tool.HEALTH if len(images) else Tool.NONE
    return Problem(
        code=code,
        severity=CODES[code].severity,
        harm=rule.harm,
        remedy="fix" if is_fixable else rule.remedy,
        count=len(found),
        share=share,
        message=message,
        why=why,
        task="" if is_fixable else rule.task or CODES[code].advice,
        tool=Tool.FIX if is_fixable else rule.tool or tool,
        weight=weight if rule.weight is None else rule.weight,
        findings=found,
        fixed_by_writing=agreeing(len(found), rule.fixed_by_writing),
    )


def _example(data: Dataset, finding: pd.Series[Any]) -> str:
    """A finding's message, in which files go by their names alone."""
    other = finding["other"] if CODES[finding["code"]].other == "image" else pd.NA
    # The first and the last image stand in for the folders of a file that belongs to no image.
    rows = [row for row in (finding["image"], other, 0, len(data) - 1) if pd.notna(row)]
    images = data.tables.images.take(rows) if len(data) else data.tables.images
    files = [*images["path"].to_pylist(), *images["label_file"].to_pylist()]
    folders = {str(Path(file).parent) for file in (*files, *data.tables.other_files) if file}
    message = str(finding["message"])
    if pd.notna(other) and pd.notna(finding["image"]):
        first, second = (Path(data.path(int(finding[key]))) for key in ("image", "other"))
        if first.name == second.name and first != second:
            message = message.replace(str(second), f"the file of that name in {second.parent.name}")
    for folder in sorted(folders - {"."}, key=len, reverse=True):
        message = message.replace(f"{folder}{os.sep}", "")
    return with_short_names(message).rstrip(".")


def _in_copies(data: Dataset, images: Ints) -> str:
    """Words for a fault that an export has copied along with its photo."""
    if not 1 < len(images) <= 100:
        return ""
    photos = len({origin.original for origin in origins([data.path(row) for row in images])})
    return f", in copies of {counted(photos, 'photo')}" if photos < len(images) else ""
