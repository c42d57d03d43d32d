"""Infers what a box's four numbers mean, from all the boxes, when the format does not say."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum

import numpy as np

from inspector.datasets.errors import ImagesNotFoundError
from inspector.datasets.read.reading import Reading
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.masks import MAX_COORDINATE

# Numbers up to this are fractions: a box may pass its image's edge, and no box in pixels is so
# small.
_MAX_FRACTION = 1.5
_EDGE_SLACK = 0.02  # of an image's side, by which a sound box may pass its edge
_CLEAR_LEAD = 0.05  # share of the boxes by which one form must fit better than the next
# If this many boxes are all valid as corners, they are corners. As x, y, width, height, each box's
# sides would have to exceed its position.
_TOO_MANY_FOR_CHANCE = 8


class BoxForm(Enum):
    CORNERS = "x1, y1, x2, y2"
    SIZE = "x, y, width, height"
    CENTRE = "the centre, width and height"

    def corners(self, numbers: Floats) -> Floats:
        """(N, 4) x1, y1, x2, y2 from (N, 4) numbers in this form."""
        start, rest = numbers[:, :2], numbers[:, 2:]
        if self is BoxForm.CENTRE:
            return boxes.from_centers(start, rest)
        return np.hstack([start, start + rest]) if self is BoxForm.SIZE else numbers


def in_pixels(
    reading: Reading,
    numbers: Floats,
    sizes: Ints,
    forms: Sequence[BoxForm],
    areas: Floats | None = None,
) -> Floats:
    """Convert all the boxes of a dataset to (N, 4) corners in pixels.

    A box in fractions of an image whose size is unknown gives NaN.

    Args:
        numbers: (N, 4) as written, in pixels or in fractions of the image.
        sizes: (N, 2) width and height of each box's image, or zeros.
        forms: The forms that the format allows, the usual one first.
        areas: (N,) the written area of each box or its mask, with NaN where there is none.
    """
    # A format that says "corners" is usually right, while a `bbox` is often in another form.
    has_convention = forms[0] is BoxForm.CORNERS
    numbers = np.where(np.abs(numbers) <= MAX_COORDINATE, numbers, np.nan)
    reach = np.abs(numbers[~np.isnan(numbers).any(axis=1)]).max(axis=1, initial=0)
    reach = reach[reach > 0]
    if not len(reach) or np.quantile(reach, 0.9) > _MAX_FRACTION:
        forms = [form for form in forms if form is not BoxForm.CENTRE] or forms
        return _likeliest(
            reading, numbers, sizes, forms, areas, forms[0] if has_convention else None
        ).corners(numbers)
    if not sizes.any():
        raise ImagesNotFoundError(
            f"{reading.request.path} holds boxes as fractions but none of their images, whose sizes"
            " are needed; name their folder with images= or --images"
        )
    forms = sorted(forms, key=lambda form: form is not BoxForm.CENTRE)  # as YOLO has fractions
    usual = forms[0] if has_convention else None
    corners = _likeliest(reading, numbers, np.ones_like(sizes), forms, None, usual).corners(numbers)
    if reading.request.relative:  # they are scaled once the whole set is read
        return corners
    scales: Floats = np.tile(np.where(sizes > 0, sizes, np.nan), 2)
    return corners * scales


def _likeliest(
    reading: Reading,
    numbers: Floats,
    sizes: Ints,
    forms: Sequence[BoxForm],
    areas: Floats | None,
    usual: BoxForm | None,
) -> BoxForm:
    """Choose the form in which the fewest boxes are inside out, off the image or under their area.

    A close call is reported as a finding, unless the `usual` form wins it.
    """
    if len(forms) == 1 or not len(numbers):
        return forms[0]
    limits = np.where(sizes > 0, sizes, np.inf)
    misplaced, exact = {}, []
    for form in forms:
        corners = form.corners(numbers)
        sides = corners[:, 2:] - corners[:, :2]
        is_outside = corners[:, 2:] > limits * (1 + _EDGE_SLACK)
        is_outside |= corners[:, :2] < -limits * _EDGE_SLACK
        is_wrong = (sides < 0).any(axis=1) | is_outside.any(axis=1)
        if areas is not None:
            is_wrong |= areas > (sides + 1).prod(axis=1)
            exact += [form] * bool(np.isclose(areas, sides.prod(axis=1), 0.01, 1).mean() > 0.9)
        misplaced[form] = float(is_wrong.mean())
    if len(exact) == 1:
        return exact[0]
    # Without image sizes, no box is off its image.
    is_blind = not sizes.any() and len(numbers) >= _TOO_MANY_FOR_CHANCE
    if is_blind and misplaced.get(BoxForm.CORNERS, 1) < _CLEAR_LEAD:
        return BoxForm.CORNERS
    best, second, *_ = sorted(forms, key=misplaced.__getitem__)
    if misplaced[second] - misplaced[best] < _CLEAR_LEAD and best is not usual:
        cause = f"its boxes are read as {best.value}, but fit as well as {second.value}"
        reading.report("ambiguous-boxes", f"{reading.request.path}: {cause}")
    return best
