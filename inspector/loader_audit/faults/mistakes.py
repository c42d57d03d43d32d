"""The known mistakes that misplace labels.

Each is applied to the true labels on purpose. If the result matches what the loader served, that
mistake is the cause.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from inspector.datasets.files import base_name
from inspector.loader_audit.faults.misplaced import MAX_TRIED_LABELS, MAX_TRIED_OBJECTS, Misplaced
from inspector.loader_audit.items.served import BOX_FORMATS, as_corners, as_numbers
from inspector.registration.locating import Part
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Bools, Floats

_ANCHORS = 4  # the largest objects, which are paired with labels to suggest a shift or a scale
_AXIS_ORDERS = {"": [0, 1, 2, 3], " with y before x": [1, 0, 3, 2]}
_QUARTER_TURN_SLOPE = 0.1  # within about 6° of a right angle, a rotation is a quarter turn
_SAME_SIDE = 0.1  # a shift keeps the sides, so one of them must agree within this share


class Guess(NamedTuple):
    """Which of a sample's largest labels a mistake explains, and a detail for the message."""

    fitted: Bools
    detail: str = ""


class Cause(NamedTuple):
    """One known mistake. `sentence` has placeholders for the kind of label and `Guess.detail`."""

    sentence: str
    guess: Callable[[Misplaced], Guess]
    fitted: bool = False  # whether it has free parameters, and so explains more by chance
    code: str = ""  # the fault's code, if that is not `misaligned-` and the kind of label


# Mistakes with no free parameter.


def _on_canvas(change: Callable[[Floats, float, float], Array]) -> Callable[[Misplaced], Guess]:
    """Make a guesser from `change(boxes, width, height)`, which spoils correct (..., 4) boxes."""
    return lambda misplaced: Guess(
        misplaced.fitted_by(change(misplaced.variants, *misplaced.placed.size))
    )


def _any_of(*guessers: Callable[[Misplaced], Guess]) -> Callable[[Misplaced], Guess]:
    return lambda misplaced: max((one(misplaced) for one in guessers), key=lambda g: g.fitted.sum())


def _by_map(change: Callable[[Floats, Floats], Floats]) -> Callable[[Misplaced], Guess]:
    return lambda misplaced: Guess(misplaced.fitted_by(misplaced.moved(change)))


def _reversed(axes: Array, size: Floats) -> Floats:
    return affine.square(affine.scaling(1 - 2.0 * axes[None], axes * size)[0])


def _mirror(*axes: int) -> Callable[[Misplaced], Guess]:
    """Guess that the labels were mirrored along these axes, before or after the other steps."""
    chosen = np.isin([0, 1], axes)

    def after(misplaced: Misplaced) -> Guess:
        mirror = _reversed(chosen, misplaced.placed.size)
        return Guess(
            misplaced.fitted_by(affine.move_boxes(mirror, misplaced.variants.reshape(-1, 4)))
        )

    return _any_of(after, _by_map(lambda matrix, size: matrix @ _reversed(chosen, size)))


def _turned_back(times: int, misplaced: Misplaced) -> Guess:
    """Guess that the labels are rotated back by `times` the picture's rotation.

    The pivot may be the middle of the sample or of the source image.
    """
    canvas = misplaced.placed.size

    def undone(about_source: bool, matrix: Floats, size: Floats) -> Floats:
        linear = affine.linear_part(matrix, size / 2)
        angle = np.degrees(np.arctan2(linear[0, 1], linear[1, 1]))
        pivot = affine.move_points(matrix, size[None] / 2) if about_source else canvas[None] / 2
        return affine.compose(
            affine.about(affine.turn(-times * angle[None]), pivot, pivot)[0], matrix
        )

    return Guess(
        misplaced.fitted_by(np.array([misplaced.moved(partial(undone, b)) for b in (False, True)]))
    )


def _quarter_turned(matrix: Floats, size: Floats) -> Floats:
    """Remove a quarter turn from a map. A map that has none is returned unchanged."""
    linear = affine.linear_part(matrix, size / 2)
    if abs(linear[0, 0]) > _QUARTER_TURN_SLOPE * abs(linear[0, 1]):
        return matrix
    back = [[0, 1, 0], [-1, 0, size[1]]] if linear[1, 0] > 0 else [[0, -1, size[0]], [1, 0, 0]]
    turned: Floats = matrix @ np.array([*back, [0, 0, 1]])
    return turned


def _swollen(misplaced: Misplaced) -> Guess:
    """Guess that all boxes were scaled about their own centres by one factor."""
    true, labels = misplaced.variants[0, misplaced.lost][:MAX_TRIED_OBJECTS], misplaced.largest
    apart = np.abs(boxes.centers(labels)[:, None] - boxes.centers(true)).sum(axis=2)
    nearest = boxes.sides(true[apart.argmin(axis=1)]).clip(1)
    factor = np.median(boxes.sides(labels) / nearest)
    swollen = boxes.from_centers(
        boxes.centers(misplaced.variants), factor * boxes.sides(misplaced.variants)
    )
    return Guess(misplaced.fitted_by(swollen), f"{factor:.2f}")


def _two_corners(misplaced: Misplaced) -> Guess:
    ends = [
        affine.move_points(part.alignment.matrix, corners.reshape(-1, 2)).reshape(-1, 2, 2)
        for at, part in enumerate(misplaced.placed.parts)
        for sources in [misplaced.source[misplaced.placed.truth.part == at]]
        for corners in (sources, sources[:, [2, 1, 0, 3]])
    ]
    moved = np.concatenate(ends)
    return Guess(misplaced.fitted_by(np.array([moved, np.sort(moved, axis=1)])))


def _only_resized(misplaced: Misplaced) -> Guess:
    canvas = misplaced.placed.size
    stretched = misplaced.moved(lambda _, size: affine.scaling((canvas / size)[None])[0])
    return Guess(misplaced.fitted_by(stretched))


def _misread(misplaced: Misplaced) -> Guess:
    """Guess that the file's numbers were read in another format, before or after the steps."""
    one, guesses = np.ones(2), []
    for (written, taken), order in product(permutations(BOX_FORMATS[:3], 2), _AXIS_ORDERS):
        before, after = (
            as_corners(as_numbers(corners[..., _AXIS_ORDERS[order]], written, one), taken, one)
            for corners in (misplaced.source, misplaced.variants)
        )
        moved = misplaced.moved(lambda matrix, _: matrix, before)
        upright = np.sort(moved.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        fitted = misplaced.fitted_by(np.vstack([moved, upright, *after]))
        guesses.append(Guess(fitted, f"{written}{order} were taken for {taken}"))
    return max(guesses, key=lambda guess: guess.fitted.sum())


def _from_another_image(misplaced: Misplaced) -> Guess:
    """Guess that the labels are another image's.

    The largest labels are mapped back to the source, and sought among all the dataset's boxes.
    """
    data, canvas = misplaced.placed.data, misplaced.placed.size
    best = Guess(np.zeros(len(misplaced.largest), bool))
    for part, relative in product(misplaced.placed.parts[:1], (False, True)):
        for image in _images_with(misplaced, part, relative):
            written = data.boxes[data.rows_of(np.array([image]))[0]].astype(float)
            factors = np.tile(data.sizes[part.image] / data.sizes[image] if relative else (1, 1), 2)
            moved = affine.move_boxes(part.alignment.matrix, written * factors)
            stretched = written * np.tile(canvas / data.sizes[image], 2)
            fitted = misplaced.fitted_by(np.vstack([moved, stretched]))
            if fitted.sum() > best.fitted.sum() and 2 * fitted.sum() >= min(
                len(written), MAX_TRIED_LABELS
            ):
                best = Guess(fitted, base_name(data.path(image)))
    return best


def _images_with(misplaced: Misplaced, part: Part, relative: bool) -> list[int]:
    data = misplaced.placed.data
    back = affine.move_boxes(np.linalg.inv(part.alignment.matrix), misplaced.largest[:3])
    size = np.tile(data.sizes[part.image], 2)
    known = data.boxes
    if relative:
        known = known / np.tile(np.maximum(data.sizes, 1), 2)[data.image_of] * size
    rows = [np.abs(known - box).sum(axis=1).argmin() for box in back]
    return sorted(set(data.image_of[rows].tolist()) - {part.image})


# Mistakes whose size is fitted to each image in the sample.


def _fitted(
    suggest: Callable[[Floats, Floats], Iterator[tuple[Floats, Floats]]],
    least: int,
    misplaced: Misplaced,
) -> Guess:
    """Guess a scale and a shift for each source image, and keep them if `least` labels fit.

    `suggest(label, box)` yields the factors and shifts that would move `box` onto `label`.
    """
    fitted, detail = np.zeros(len(misplaced.largest), bool), ""
    for position in range(len(misplaced.placed.parts)):
        in_part = misplaced.placed.truth.part == position
        lost = misplaced.variants[0, in_part & misplaced.lost]
        lost = lost[np.argsort(-boxes.areas(lost))[:_ANCHORS]]
        variants = misplaced.variants[:, in_part][
            :, np.argsort(~misplaced.lost[in_part], kind="stable")[:MAX_TRIED_OBJECTS]
        ]
        trials = [
            (
                misplaced.fitted_by(variants * np.tile(factors, 2) + np.tile(shift, 2)),
                factors,
                shift,
            )
            for label, box in product(misplaced.largest[~fitted][: _ANCHORS + 2], lost)
            if min(*boxes.sides(label), *boxes.sides(box)) > 0
            for factors, shift in suggest(label, box)
        ]
        if trials:
            found, factors, shift = max(trials, key=lambda trial: (trial[0] & ~fitted).sum())
            if found.sum() >= least:
                fitted, detail = fitted | found, detail or _described(factors, shift)
    return Guess(fitted, detail)


def _shifts(label: Floats, box: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Propose one shift for each corner, since either corner may have been clipped."""
    if (np.abs(boxes.sides(label) / boxes.sides(box) - 1) < _SAME_SIDE).any():
        yield from ((np.ones(2), shift) for shift in (label - box).reshape(2, 2))


def _scales(label: Floats, box: Floats) -> Iterator[tuple[Floats, Floats]]:
    yield label[2:] / np.maximum(box[2:], 1), np.zeros(2)


def _both(label: Floats, box: Floats) -> Iterator[tuple[Floats, Floats]]:
    factors = boxes.sides(label) / boxes.sides(box)
    yield factors, label[:2] - factors * box[:2]


def _described(factors: Floats, shift: Floats) -> str:
    scaled = "scaled by {:.2f} across and {:.2f} down".format(*factors)
    shifted = "shifted by {} px across and {} px down".format(*np.rint(shift).astype(int))
    return " and ".join([scaled] * bool((factors != 1).any()) + [shifted] * bool(shift.any()))


OF_BOXES = (
    Cause(
        "the boxes are inside out: a mirror turns the left edge into the right one, so the two"
        " have to change places",
        _any_of(
            _on_canvas(lambda b, w, h: b[..., [2, 1, 0, 3]]),
            _on_canvas(lambda b, w, h: b[..., [0, 3, 2, 1]]),
        ),
    ),
    Cause(
        "mirrored boxes are shifted by their own size: the new x is the image's width less x and"
        " less the box's width",
        _any_of(
            _on_canvas(lambda b, w, h: b + np.tile(boxes.sides(b) * [1, 0], 2)),
            _on_canvas(lambda b, w, h: b + np.tile(boxes.sides(b) * [0, 1], 2)),
        ),
    ),
    Cause(
        "boxes that leave the picture are pushed back inside it; clip them, and drop those of"
        " objects that are cropped out",
        _on_canvas(
            lambda b, w, h: b + np.tile((-b[..., :2]).clip(0) - (b[..., 2:] - [w, h]).clip(0), 2)
        ),
    ),
    Cause(
        "the boxes are clipped to the wrong side: x to the picture's height, or y to its width",
        _on_canvas(lambda b, w, h: b.clip(0, min(w, h))),
    ),
    Cause("the boxes lie where they would if {1} in the loader", _misread, code="wrong-box-format"),
    Cause("only two corners of each box were rotated; take the box around all four", _two_corners),
)
CAUSES = (
    Cause(
        "the {} are mirrored against the picture: one was flipped left to right, and the other"
        " was not",
        _mirror(0),
    ),
    Cause(
        "the {} are mirrored top to bottom against the picture: one was flipped vertically, and"
        " the other was not",
        _mirror(1),
    ),
    Cause(
        "the {} are mirrored both ways against the picture: one was rotated by 180°, or each was"
        " flipped along another axis",
        _mirror(0, 1),
    ),
    Cause(
        "the {} have x and y swapped",
        _any_of(
            _on_canvas(lambda b, w, h: b[..., [1, 0, 3, 2]]),
            _on_canvas(lambda b, w, h: b[..., [1, 0, 3, 2]] * [w / h, h / w, w / h, h / w]),
            _by_map(lambda matrix, _: matrix[:, [1, 0, 2]]),
        ),
    ),
    Cause("the picture is rotated and the {} are not", partial(_turned_back, 1)),
    Cause(
        "the picture is rotated by a quarter turn and the {} are not, as when the EXIF orientation"
        " is ignored",
        _by_map(_quarter_turned),
    ),
    Cause("the {} are rotated the other way than the picture", partial(_turned_back, 2)),
    *OF_BOXES,
    Cause(
        "the {} are scaled with width and height swapped",
        _any_of(
            _on_canvas(lambda b, w, h: b * [w / h, h / w, w / h, h / w]),
            _on_canvas(lambda b, w, h: b * [h / w, w / h, h / w, w / h]),
            _by_map(lambda matrix, size: matrix @ np.diag([*(size / size[::-1]), 1])),
            _by_map(lambda matrix, size: matrix @ np.diag([*(size[::-1] / size), 1])),
        ),
    ),
    Cause(
        "the {} are {} in the example: the offset of the padding or of a crop is left out, or is"
        " applied wrongly",
        partial(_fitted, _shifts, 1),
        fitted=True,
    ),
    Cause(
        "the {} are {} in the example: they are not resized as the picture is",
        partial(_fitted, _scales, 1),
        fitted=True,
    ),
    Cause("the {} are scaled about their own centres, by {} in the example", _swollen, fitted=True),
    Cause(
        "the {} are still where the file has them: the picture was scaled, shifted or mirrored, and"
        " they were not",
        _by_map(lambda matrix, size: np.eye(3)),
    ),
    Cause(
        "the {} are only scaled to the sample's size: the picture was also cropped, padded or"
        " rotated",
        _only_resized,
    ),
    Cause("the {} are another image's, in the example those of {}", _from_another_image),
    Cause(
        "the {} are {} in the example: a resize, and the padding or a crop, were not applied to"
        " them as to the picture",
        partial(_fitted, _both, 2),
        fitted=True,
    ),
)
