"""The fixes that need no judgement. None guesses a class, invents a box or loses a real object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from inspector.checks import check
from inspector.checks.labels.boxes import TINY_SIDE
from inspector.common.arguments import require
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, staged
from inspector.common.text import listed
from inspector.curation.splitting.run import divide, without_leaks
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.editing import repairs
from inspector.datasets.editing.places import places_of
from inspector.datasets.write import export
from inspector.datasets.write.writing import FIXED, Revision
from inspector.diagnosis.leaks import can_gain_validation, leaked_images
from inspector.diagnosis.problem import Problem, agreeing, percent
from inspector.diagnosis.repairs import Repairs
from inspector.diagnosis.rules import RULES
from inspector.pipeline.splits import held_out_images
from inspector.structures import boxes
from inspector.structures.polygons import ShapeKind

MOST_LEFT_OUT = 0.1  # of the training images; to cure leaks at a higher cost, it splits anew


@dataclass(frozen=True, eq=False)
class Mended:
    source: Dataset
    data: Dataset
    changes: list[str]  # a sentence for each kind of change

    def all_changes(self, problems: Sequence[Problem]) -> list[str]:
        """The sentences in `changes`, and one for each of `problems` that an export mends."""
        by_writing = [problem.fixed_by_writing for problem in problems if problem.remedy == "fix"]
        return [*self.changes, *filter(None, by_writing)]

    def write(self, folder: Path, progress: Progress | None = None) -> pd.DataFrame:
        """Export it in the source's format, with the labels that still wait for a review."""
        return export(
            self.data, folder, None, source=self.source, keep_unknown=True, progress=progress
        )


def fix(data: Dataset, *, pixels: bool = True, progress: Progress | None = None) -> Dataset:
    """The dataset with its saved edits, and with every fix that needs no judgement.

    Stray clicks and exact repeats are deleted, and boxes are clipped to their images. Training
    images that leak into validation or test are left out. If they are over a tenth of the
    training images, the dataset is split anew instead, as is a YOLO set without validation images.
    `check` and `export` list each change.

    Args:
        pixels: Compare the image files too. Without this, leaks are found only by name.
        progress: Called with the percentage done, and 100.

    Example:
        inspector.export(inspector.fix(data), "fixed", to=None)
    """
    require(data, Dataset, "what `open_dataset` gives")
    data = with_saved_edits(data)
    findings = check(data, pixels=pixels, progress=staged(progress, 0, 0.5))
    return mend(data, findings, pixels, staged(progress, 0.5, 1)).data


def with_saved_edits(data: Dataset) -> Dataset:
    """The dataset opened again with the edits that the app has saved, unless it has edits."""
    saved = places_of(data).with_edits() if data.opened_with and not data.edited else None
    if saved is None or data.opened_with is None:
        return data
    options: dict[str, Any] = {"edits": saved, "root": data.origins[0][0]}
    return open_dataset(**data.opened_with | options)


def mend(data: Dataset, findings: pd.DataFrame, pixels: bool, progress: Progress | None) -> Mended:
    """What `fix` does to a dataset that has these findings, with an account of it."""
    planned = Repairs.of(data, findings)
    mended, edits = _with_repairs(data, planned), len(data.edited.edits) if data.edited else 0
    counts = {
        "Apply # saved [edit|edits].": edits,
        "Delete # stray [click|clicks].": planned.clicks.sum(),
        "Delete # exact [repeat|repeats] of an object.": planned.repeats.sum(),
        "Put the corners of # reversed [box|boxes] in order.": planned.reversed_boxes.sum(),
        "Clip # [box|boxes] to the image, and delete any that lies outside it.": (
            planned.past_the_edge.sum()
        ),
        "Turn # [polygon into its box|polygons into their boxes], in files that hold boxes too.": (
            planned.polygons.sum()
        ),
        "Leave out # training [image that repeats|images that repeat] another, labels and all.": (
            planned.copies.sum()
        ),
    }
    changes = [agreeing(int(count), text) for text, count in counts.items() if count]
    if len(leaked_images(data, findings)):
        mended, how = _cure_leaks(mended, pixels, progress)
        changes += how
    elif can_gain_validation(mended):
        cause = "a run would be validated on its training images"
        mended, how = _split_anew(mended, None, cause, pixels, progress)
        changes += how
    if unknown := _unknown_images(mended):
        sentence = "Leave out # [image|images] whose labels cannot be read, until they are mended."
        changes.append(agreeing(unknown, sentence))
    if progress:
        progress(100, 100)
    return Mended(data, mended, changes)


def _unknown_images(data: Dataset) -> int:
    """How many images an export leaves out, since they would pass for background."""
    has_objects = np.bincount(data.image_of, minlength=len(data)) > 0
    return int((data.unparsed & ~has_objects).sum())


def _with_repairs(data: Dataset, planned: Repairs) -> Dataset:
    revision = Revision(data)
    if planned.reversed_boxes.any():
        revision.note_objects("changed", planned.reversed_boxes, "its corners are put in order")
        in_order = np.sort(data.boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        corners = np.where(planned.reversed_boxes[:, None], in_order, data.boxes)
        areas = np.where(planned.reversed_boxes, boxes.areas(corners), data.area)
        revision.data = Dataset(data.tables.with_objects(box=corners, area=areas))
    if planned.polygons.any():
        revision.note_objects("converted", planned.polygons, "its polygon becomes a box")
        tables = revision.data.tables
        shapes = np.array(tables.objects["shape"].to_pylist(), object)
        columns = {
            "kind": np.where(planned.polygons, ShapeKind.BOX, data.kinds).astype(data.kinds.dtype),
            "area": np.where(planned.polygons, boxes.areas(data.boxes), revision.data.area),
            "shape": np.where(planned.polygons, b"", shapes).tolist(),
        }
        revision.data = Dataset(tables.with_objects(**columns))
    to_clip = planned.past_the_edge | planned.reversed_boxes
    left = boxes.sides(boxes.clip(revision.data.boxes, data.sizes[data.image_of])).min(axis=1)
    is_region = ~np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    kept = np.ones(len(data.boxes), bool)
    for chosen, cause in (
        (planned.clicks, "it is a stray click"),
        (planned.repeats, "it repeats an earlier object exactly"),
        (to_clip & is_region & (left <= TINY_SIDE), "at most a pixel of it lies on the image"),
    ):
        revision.drop(chosen[kept], cause)
        kept &= ~chosen
    repairs.clip(revision, to_clip[kept], keep_rotated=True)
    for image in np.flatnonzero(planned.copies).tolist():
        revision.note("dropped", f"{data.path(image)}: it repeats another image and its labels")
    account = [f"{action}: {message}" for action, message in revision.changes]
    tables = revision.data.tables
    # These are faults of the source's files, which no export repeats.
    of_files = [code for code, rule in RULES.items() if rule.fixed_by_writing]
    lasting = tables.findings.filter(~np.isin(tables.findings["code"].to_numpy(), of_files))
    tables = replace(tables, findings=lasting).with_notes(FIXED, account)
    return Dataset(tables).select(~planned.copies)


def _cure_leaks(
    data: Dataset, pixels: bool, progress: Progress | None
) -> tuple[Dataset, list[str]]:
    trained = int((~held_out_images(data)).sum())
    kept = without_leaks(data, pixels, staged(progress, 0, 0.5))
    lost = len(kept.left_out)
    if lost <= MOST_LEFT_OUT * trained:
        sentence = (
            "Leave out # training [image that leaks|images that leak] into validation or test."
            " Those splits keep their images, so old scores stay comparable."
        )
        return kept.data, [agreeing(lost, sentence)] * (lost > 0)
    splits = data.images["split"]
    labelled = splits[splits.isin(splits.iloc[np.unique(data.image_of)])]
    shares = labelled.replace("", "train").value_counts(normalize=True, sort=False)
    cause = f"leaving out the leaks would cost {percent(lost / trained)} of the training images"
    return _split_anew(data, dict(shares), cause, pixels, staged(progress, 0.5, 1))


def _split_anew(
    data: Dataset,
    shares: dict[str, float] | None,
    cause: str,
    pixels: bool,
    progress: Progress | None,
) -> tuple[Dataset, list[str]]:
    try:
        anew = divide(data, shares, pixels=pixels, progress=progress)
    except InspectorError as error:
        return data, [f"Leave the splits as they are, since no new ones would be better: {error}."]
    table = anew.table().dropna(subset="asked")
    sizes = [f"{row['images']:,} in {row['split']}" for row in table.to_dict("records")]
    sentences = [
        f"Split anew, since {cause}. That puts {listed(sizes)}, and new scores cannot be compared"
        " with old ones."
    ]
    if anew.left_out:
        sentence = "Leave out # [image that is a copy|images that are copies] of a scored one."
        sentences.append(agreeing(len(anew.left_out), sentence))
    if starved := table["split"][table["share"] < table["asked"] / 2].tolist():
        sentences.append(
            f"So many pictures are alike that few are left for {listed(starved)}. For a score that"
            " you can trust, add pictures of other scenes there."
        )
    return anew.data, sentences
