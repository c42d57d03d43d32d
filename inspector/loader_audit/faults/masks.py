"""Checks that the served masks cover their objects and nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.faults.causes import name_causes
from inspector.loader_audit.faults.misplaced import Misplaced
from inspector.loader_audit.matching.expected import rings_of
from inspector.loader_audit.matching.pairing import NONE, Placed
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Bools, Floats
from inspector.structures.polygons import ShapeKind

_CHANCE_SHARE = 0.08  # share of the samples that may seem wrong in a sound loader
# A mask may be wrong in 4 cells, plus 0.7 for each cell of its side.
_BASE_ERROR, _ERROR_PER_SIDE = 4, 0.7
_MIN_CORE = 12  # cells of an object that must surely be in view before its mask is judged
_MAX_REDUCTION = 8.5  # a mask that is reduced more covers only its box, not the picture
_LINE_WIDTH = 16  # px; the widest that a loader is expected to draw a line
_BLENDED = 0.9  # a part that correlates less with its source has another image mixed in
_MIN_SAMPLES = 3  # that must show a plain mistake, unless fewer were judged
_SIZE_ROUNDING = 2  # px by which a mask's size may differ from its picture's
_MIN_THIN_VALUES = 3  # interpolation leaves several values that occur only in thin lines


@dataclass(frozen=True)
class MaskFit:
    """How a sample's M served masks fit its N true objects, on the masks' own grid."""

    placed: Placed
    span: Floats  # the width and height that the masks cover, in px of the sample
    wrong: Bools  # (M,) masks that miss their objects or spill beyond them
    covers: Bools  # (M, N) which objects each mask lies on
    solid: Bools  # (N,) objects of which enough is in view to judge their masks

    @property
    def lost(self) -> Bools:
        lost: Bools = self.solid & ~self.covers[~self.wrong].any(axis=0)
        return lost

    @property
    def is_misaligned(self) -> bool:
        return bool(self.wrong.any() and 2 * self.lost.sum() >= max(self.solid.sum(), 1))


class _Drawn(NamedTuple):
    cores: list[Array]  # for each object, the flat indices of the cells that its mask must cover
    reaches: list[Array]  # for each object, the cells that its mask may cover


def fit_masks(placed: Placed) -> MaskFit | None:
    masks = placed.served.masks
    if masks is None or (placed.size / masks.size).min() > _MAX_REDUCTION:
        return None
    # A single label map cannot hold the objects of two blended images.
    is_blend = min(part.alignment.correlation for part in placed.parts) < _BLENDED
    if masks.from_map and (is_blend or (placed.stray.any() and not placed.lost.any())):
        return None
    # A loader often pads a batch's images but not its masks, so try both extents.
    spans = [placed.size] + [np.array(masks.size, float)] * bool((masks.size < placed.size).any())
    fits = [_fit(placed, masks.pixels, span) for span in spans]
    return min(fits, key=lambda fit: (not fit.solid.any(), fit.wrong.sum(), fit.lost.sum()))


def mask_faults(fits: Sequence[MaskFit]) -> list[Fault]:
    fits = [fit for fit in fits if fit.solid.any()]
    for shows, sentence in _PLAIN_MISTAKES:
        shown = {fit.placed.number: float(fit.solid.sum()) for fit in fits if shows(fit)}
        if len(shown) >= max(min(_MIN_SAMPLES, len(fits)), _CHANCE_SHARE * len(fits), 1):
            message = f"In {share_of(len(shown), len(fits))} {sentence}."
            return [Fault("misaligned-masks", message, shown)]
    return name_causes(
        [_as_misplaced(fit) for fit in fits if fit.is_misaligned], len(fits), "masks"
    )


def _fit(placed: Placed, masks: Bools, span: Floats) -> MaskFit:
    shape = masks.shape[1:]

    def on_grid(region: Bools) -> Bools:
        zoom = placed.size / region.shape[::-1] * shape[::-1] / span
        matrix = affine.scaling(zoom[None], zoom / 2 - 0.5)[0]
        moved = cv2.warpAffine(region.view(np.uint8), matrix, shape[::-1], flags=cv2.INTER_NEAREST)
        return moved.view(bool).ravel()

    certain = np.array([on_grid(part.alignment.certain) for part in placed.parts])
    cores, reaches = _draw(placed, shape, span)
    claims = np.bincount(np.concatenate([np.empty(0, int), *reaches]), minlength=certain.shape[1])
    parts = placed.truth.part
    cores = [
        core[(claims[core] == 1) & certain[at, core]] for core, at in zip(cores, parts, strict=True)
    ]
    solid = np.array([len(core) >= _MIN_CORE for core in cores], bool) & ~placed.optional
    judged = on_grid(placed.located.known) if placed.is_clean else np.logical_or.reduce(certain)
    for at in np.flatnonzero(~solid).tolist():
        judged[reaches[at]] = False
    flat = masks.reshape(len(masks), certain.shape[1])
    covered = (
        np.array([flat[:, core].sum(axis=1) for core in cores]).reshape(len(cores), len(flat)).T
    )
    sizes = np.array([len(core) for core in cores])
    covers = solid & (2 * covered > sizes)
    wrong = np.zeros(len(flat), bool)
    for at, mask in enumerate(flat):
        spilt = mask & judged
        for covered_object in np.flatnonzero(covers[at]).tolist():
            spilt[reaches[covered_object]] = False
        # The tolerance grows with the outline and not the area, since a small shift leaves most of
        # a large mask in place.
        error = spilt.sum() + (sizes - covered[at])[covers[at]].sum()
        wrong[at] = error > _BASE_ERROR + _ERROR_PER_SIDE * np.sqrt(mask.sum())
    return MaskFit(placed, span, wrong, covers, solid)


def _draw(placed: Placed, shape: tuple[int, ...], span: Floats) -> _Drawn:
    truth, zoom = placed.truth, shape[::-1] / span
    kinds, drawn = placed.data.kinds[truth.rows], _Drawn([], [])
    for at, rings in enumerate(rings_of(placed.data, truth.rows)):
        matrix = placed.parts[truth.part[at]].alignment.matrix
        moved = [affine.move_points(matrix, ring) for ring in rings]
        has_area = bool(rings) and kinds[at] not in (ShapeKind.LINE, ShapeKind.POINTS)
        slack = truth.slack[at] + (0 if has_area else _LINE_WIDTH)
        radius = int(min(np.ceil(slack * zoom.max() + 0.5), max(shape)))
        outlines = moved or boxes.corners(truth.outer[[at]])
        fixed = [
            np.rint((ring * zoom - 0.5).clip(-1e5, 1e5) * 16).astype(np.int32) for ring in outlines
        ]
        core, reach = np.zeros((2, *shape), np.uint8)
        for ring in fixed:  # fill the holes, as loaders that trace outlines do
            cv2.fillPoly(reach, [ring], (1,), shift=4)
        if has_area:
            cv2.fillPoly(core, fixed, (1,), shift=4)
        square = np.ones((2 * radius + 1,) * 2, np.uint8)
        drawn.cores.append(np.flatnonzero(cv2.erode(core, square)))
        drawn.reaches.append(np.flatnonzero(cv2.dilate(reach, square)))
    return drawn


def _as_misplaced(fit: MaskFit) -> Misplaced:
    placed, masks = fit.placed, fit.placed.served.masks
    assert masks
    zoom = np.tile(fit.span / masks.pixels.shape[:0:-1], 2)
    places = np.array([cv2.boundingRect(mask.view(np.uint8)) for mask in masks.pixels[fit.wrong]])
    extents = np.hstack([places[:, :2], places[:, :2] + places[:, 2:]]) * zoom
    source = placed.data.boxes[placed.truth.rows].astype(float)
    return Misplaced(placed, extents, placed.truth.variants()[1:], source, fit.lost)


def _are_empty(fit: MaskFit) -> bool:
    masks, served = fit.placed.served.masks, (fit.placed.box_of != NONE) | ~fit.placed.due
    return bool(masks and not masks.pixels.any() and (served & fit.solid).any())


def _are_out_of_order(fit: MaskFit) -> bool:
    masks, object_of = fit.placed.served.masks, fit.placed.object_of
    if not masks or masks.from_map or fit.placed.served.numbers is None or fit.is_misaligned:
        return False
    if len(masks.pixels) != len(object_of):
        return len(masks.pixels) > 1  # a single mask may hold all the objects
    rows = np.flatnonzero((object_of != NONE) & ~fit.wrong & fit.covers.any(axis=1))
    objects = object_of[rows]
    alone = np.bincount(fit.placed.fits[0], minlength=len(object_of))[rows] == 1
    return bool((alone & ~fit.covers[rows, objects]).any())


def _are_not_resized(fit: MaskFit) -> bool:
    masks, sizes = fit.placed.served.masks, fit.placed.data.sizes
    kept = masks and masks.size == tuple(sizes[fit.placed.parts[0].image])
    is_stretched = kept and (fit.span == fit.placed.size).all()
    return bool(
        masks and is_stretched and (np.abs(fit.placed.size - masks.size) > _SIZE_ROUNDING).any()
    )


def _are_blended(fit: MaskFit) -> bool:
    masks = fit.placed.served.masks
    if not masks or not masks.from_map or not fit.placed.located.is_whole:
        return False
    thin = [
        not cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8)).any() for mask in masks.pixels
    ]
    return (
        sum(thin) >= _MIN_THIN_VALUES
        and len(thin) > len(fit.placed.truth) + 2 + fit.placed.stray.sum()
    )


_PLAIN_MISTAKES = (
    (_are_empty, "the masks are empty, as when values of 0 and 1 are divided by 255"),
    (
        _are_not_resized,
        "the masks still have the source's size: they are not scaled with the picture",
    ),
    (
        _are_out_of_order,
        "the masks are not row by row those of the boxes. Whatever drops or sorts a box has to"
        " do the same to its mask",
    ),
    (
        _are_blended,
        "the mask has values along its outlines that are no object's. Resize it with"
        " nearest-neighbour interpolation",
    ),
)
