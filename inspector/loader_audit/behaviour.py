"""Summarises what a loader was seen to do, whether right or wrong."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from inspector.loader_audit.matching.geometry import Geometry
from inspector.loader_audit.matching.pairing import NONE, Placed
from inspector.structures import boxes
from inspector.structures.arrays import Array

_SIZES = {"under 8 px": 8, "8 to 32 px": 32, "32 to 96 px": 96, "over 96 px": np.inf}
_HALF_TURN = 135  # degrees; a larger rotation is nearer to a half turn than to a quarter


def behaviour_of(samples: Sequence[Placed]) -> dict[str, str]:
    """Describe the loader's augmentation in short phrases, keyed by topic, such as "Scale"."""
    seen = [geometry for placed in samples for geometry in _geometries(placed)]
    if not seen:
        return {}
    # A left-right mirror with a half turn is the same as a top-bottom mirror.
    flipped = [one.mirrored and abs(one.rotation) > _HALF_TURN for one in seen]
    rotations = [
        (one.rotation % 360 - 180) if over else one.rotation
        for one, over in zip(seen, flipped, strict=True)
    ]
    across, down = np.array([one.shift for one in seen]).T * 100
    widths, heights = np.array([placed.size for placed in samples]).T
    mirrored = f"{np.mean([one.mirrored for one in seen]):.0%} of the images"
    return {
        "Size": f"{_range(widths, 0)} px wide, {_range(heights, 0)} px high",
        "Images in a sample": _range([len({p.image for p in s.parts}) for s in samples], 0),
        "Scale": _range([one.scale for one in seen], 2, "×"),
        "Stretch": _range([one.aspect for one in seen], 2, "×"),
        "Rotation": _range(rotations, 0, "°"),
        "Shift": f"{_range(across, 0, '%')} across, {_range(down, 0, '%')} down",
        "Mirrored": mirrored + (f", {np.mean(flipped):.0%} top to bottom" if any(flipped) else ""),
    } | _losses([p for p in samples if p.served.numbers is not None and not p.is_misaligned])


def _geometries(placed: Placed) -> Iterator[Geometry]:
    """Yield the geometry of each image's largest part. Smaller ones may be reflected padding."""
    by_size = sorted(placed.parts, key=lambda part: part.alignment.shown.sum())
    for image, part in {part.image: part for part in by_size}.items():
        yield Geometry.of(part, placed.data.sizes[image].astype(float), placed.size)


def _losses(samples: Sequence[Placed]) -> dict[str, str]:
    sizes, dropped = [np.empty(0)], [np.empty(0, bool)]
    for placed in samples:
        counted = (placed.truth.visible >= 0.5) & ~placed.optional
        sizes.append(np.sqrt(boxes.areas(placed.truth.tight[counted])))
        served = placed.truth.rows[placed.box_of != NONE]
        dropped.append(np.isin(placed.truth.rows[counted], served, invert=True))
    bins, lost = np.digitize(np.concatenate(sizes), list(_SIZES.values())), np.concatenate(dropped)
    return {
        f"Left out, {name}": f"{lost[bins == at].sum():,} of {(bins == at).sum():,} in view"
        for at, name in enumerate(_SIZES)
        if (bins == at).any()
    }


def _range(values: Sequence[float] | Array, digits: int, unit: str = "") -> str:
    ends = (f"{round(end, digits) + 0:.{digits}f}{unit}" for end in (min(values), max(values)))
    return " to ".join(dict.fromkeys(ends)).replace("-", "−")
