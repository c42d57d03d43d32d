"""The fixes that need no judgement. None guesses a class, invents a box or loses a real object."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inspector.checks import check
from inspector.checks.finding import rows_in
from inspector.checks.labels.boxes import TINY_SIDE
from inspector.common.arguments import require
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, staged
from inspector.common.text import counted
from inspector.curation.splitting.run import divide, without_leaks
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.editing import repairs
from inspector.datasets.editing.places import places_of
from inspector.datasets.naming import origins
from inspector.datasets.write import export
from inspector.datasets.write.writing import FIXED, Revision
from inspector.diagnosis.leaks import leaked_images
from inspector.diagnosis.problem import agreeing, percent
from inspector.diagnosis.rules import RULES
from inspector.pipeline.splits import held_out_images, is_held_out
from inspector.structures import boxes
from inspector.structures.arrays import Bools
from inspector.structures.polygons import ShapeKind

MOST_LEFT_OUT = 0.1  # of the training images; to cure leaks at a higher cost, it splits anew

_LONGEST_CLICK = 16  # px; a longer box of one pixel's width may be a pole or a wire
_USUAL_SIDE = 8  # px; in a class of smaller objects, even a dot may be real
# If so many boxes are reversed or mostly off their images, the coordinates have been misread.
_MISREAD_SHARE, _FEWEST_MISREAD = 0.2, 10
_WRONG_FRAME = "size-mismatch", "exif-rotated"  # the box may be right, and the image's size wrong


class Repairs(NamedTuple):
    """What can be mended in the labels, as masks over the (N,) objects."""

    clicks: Bools
    repeats: Bools
    reversed_boxes: Bools
    past_the_edge: Bools
    polygons: Bools  # those that share a file with boxes, in a YOLO set of boxes
    copies: Bools  # (I,) training images that repeat another, with its very labels

    @classmethod
    def of(cls, data: Dataset, findings: pd.DataFrame) -> Repairs:
        def objects_with(*codes: str) -> Bools:
            rows = rows_in(findings["object"][findings["code"].isin(codes)])
            return np.isin(np.arange(len(data.boxes)), rows)

        empty, outside = objects_with("empty-box"), objects_with("out-of-bounds")
        lengths = np.abs(boxes.sides(data.boxes))
        is_reversed = empty & (lengths.min(axis=1) > 1) & (data.kinds == ShapeKind.BOX)
        usual_side = pd.Series(lengths.min(axis=1)).groupby(data.classes).transform("median")
        is_of_large_class = usual_side.to_numpy() >= _USUAL_SIDE
        is_alone = np.bincount(data.classes, minlength=1)[data.classes] < _FEWEST_MISREAD
        is_dot = objects_with("tiny-box") & (lengths.max(axis=1) <= _LONGEST_CLICK)
        clicks = (empty & ~is_reversed) | (is_dot & (is_alone | is_of_large_class))
        repeats = objects_with("duplicate-object") & repairs.repeated(data) & ~clicks

        in_view = boxes.areas(boxes.clip(data.boxes, data.sizes[data.image_of]))
        far_off = is_reversed | (outside & (2 * in_view < boxes.areas(data.boxes)))
        is_misread = far_off.sum() >= max(_MISREAD_SHARE * len(far_off), _FEWEST_MISREAD)
        doubted = rows_in(findings["image"][findings["code"].isin(_WRONG_FRAME)])
        movable = ~(clicks | repeats | np.isin(data.image_of, doubted) | is_misread)
        clippable = outside & ~is_reversed & ((data.kinds != ShapeKind.ROTATED) | (in_view == 0))
        is_box, mixed = data.kinds == ShapeKind.BOX, mixed_files(data)[data.image_of]
        polygons = mixed & ~is_box & (2 * is_box.sum() > len(is_box))
        copies = _needless_copies(data, findings)
        return cls(clicks, repeats, is_reversed & movable, clippable & movable, polygons, copies)

    @property
    def objects(self) -> Bools:
        return self.clicks | self.repeats | self.reversed_boxes | self.past_the_edge


@dataclass(frozen=True, eq=False)
class Mended:
    source: Dataset
    data: Dataset
    changes: list[str]  # a sentence for each kind of change

    def write(self, folder: Path, progress: Progress | None = None) -> pd.DataFrame:
        """Export it in the source's format, with the labels that still wait for a review."""
        return export(
            self.data, folder, None, source=self.source, keep_unknown=True, progress=progress
        )


def fix(data: Dataset, *, pixels: bool = True, progress: Progress | None = None) -> Dataset:
    """The dataset with its saved edits, and with every fix that needs no judgement.

    Stray clicks and exact repeats are deleted, and boxes are clipped to their images. Training
    images that leak into validation or test are left out. If they are over a tenth of the
    training images, the dataset is split anew instead. `check` and `export` list each change.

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
    if progress:
        progress(100, 100)
    return Mended(data, mended, changes)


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


def mixed_files(data: Dataset) -> Bools:
    """(I,) the images whose YOLO file holds both boxes and polygons, which no trainer can read."""
    is_box = data.kinds == ShapeKind.BOX
    mixed = np.intersect1d(data.image_of[is_box], data.image_of[~is_box])
    return np.isin(np.arange(len(data)), mixed) & (data.format == "yolo")


def unintended_copies(data: Dataset, findings: pd.DataFrame) -> pd.DataFrame:
    """The findings of repeated images, without those that an export or a video has on purpose."""
    repeats = findings[findings["code"] == "duplicate-image"]
    if repeats.empty:
        return repeats
    sources = [origin.video or origin.original for origin in origins(data.images["path"].tolist())]
    pairs = zip(repeats["image"], repeats["other"], strict=True)
    return repeats[[pd.isna(other) or sources[image] != sources[other] for image, other in pairs]]


def _needless_copies(data: Dataset, findings: pd.DataFrame) -> Bools:
    def labels_of(image: int) -> list[tuple[object, ...]]:
        rows = data.rows_of(np.array([image]))[0]
        parts = data.classes[rows], data.boxes[rows].tolist(), data.shape_texts(rows)
        return sorted(zip(*parts, data.keypoints_of(rows).tolist(), strict=True))

    copies, splits = np.zeros(len(data), bool), data.images["split"].tolist()
    repeats = unintended_copies(data, findings).dropna(subset="other")
    for image, other in zip(repeats["image"].tolist(), repeats["other"].tolist(), strict=True):
        is_trained = splits[image] == splits[other] and not is_held_out(splits[image])
        copies[image] = is_trained and labels_of(image) == labels_of(other)
    return copies


def _cure_leaks(
    data: Dataset, pixels: bool, progress: Progress | None
) -> tuple[Dataset, list[str]]:
    splits = data.images["split"]
    trained = int((~held_out_images(data)).sum())
    kept = without_leaks(data, pixels, staged(progress, 0, 0.5))
    lost = len(kept.left_out)
    if lost <= MOST_LEFT_OUT * trained:
        sentence = (
            "Leave out # training [image that leaks|images that leak] into validation or test."
            " Those splits keep their images, so old scores stay comparable."
        )
        return kept.data, [agreeing(lost, sentence)] * (lost > 0)
    labelled = splits[splits.isin(splits.iloc[np.unique(data.image_of)])]
    shares = labelled.replace("", "train").value_counts(normalize=True, sort=False)
    try:
        anew = divide(data, dict(shares), pixels=pixels, progress=staged(progress, 0.5, 1))
    except InspectorError as error:
        return data, [f"Leave the leaks, which no split can cure: {error}."]
    sentence = (
        f"Split anew, since leaving out the leaks would cost {percent(lost / trained)} of the"
        f" training images. That moves {counted(anew.moved, 'image')} and leaves out"
        f" {len(anew.left_out):,}, so new scores cannot be compared with old ones."
    )
    return anew.data, [sentence, *anew.shortfalls()]
