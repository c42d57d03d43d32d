"""Pictures that are blank, very dark, burnt out or blurred, judged against the rest of the set."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from inspector.checks.finding import Finding
from inspector.datasets import Dataset
from inspector.structures.arrays import Array

_SIDE = 96  # px at which every picture is measured, so that sharpness does not follow its size
_FEWEST = 8  # pictures that make a norm
_MOST_ODD = 0.15  # of them; where more are dark or soft, as in a day and night set, that is normal
_BLANK_RANGE = 6  # grey levels, which the noise of a sensor or a JPEG stays within
_DARK, _DARK_HIGHLIGHT = 20, 80  # the mean and the highlights of a picture that shows too little
_WHITE, _BURNT_SHARE = 250, 0.75
# Sharp photos measure 0.5 to 0.9, and a blur of a hundredth of the side brings any to about 0.35.
_SOFT, _SOFT_SHARE = 0.45, 0.7  # a sharpness, and a share of the usual one


class Appearance(NamedTuple):
    """A picture in a few numbers. Levels run from 0 to 255."""

    brightness: float  # the mean grey level
    highlight: float  # the level that a hundredth of the pixels exceed
    range: float  # from the darkest to the brightest
    burnt: float  # the share of white pixels
    colour: float  # the mean distance between a pixel's strongest and weakest channel
    warmth: float  # the mean of red less blue
    sharpness: float  # the finest detail, relative to that at half the resolution

    @classmethod
    def of(cls, picture: Array) -> Appearance:
        """Measure uint8 (H, W, 3) RGB pixels."""
        small = cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(small.astype(np.float32), cv2.COLOR_RGB2GRAY)
        half = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        fine, coarse = (cv2.Laplacian(plane, cv2.CV_32F).std() for plane in (grey, half))
        red, green, blue = cv2.split(small)
        spread = cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue)
        return cls(
            brightness=float(grey.mean()),
            highlight=float(np.sort(grey, axis=None)[-grey.size // 100]),
            range=float(max(np.ptp(plane) for plane in cv2.split(picture))),
            burnt=float((grey >= _WHITE).mean()),
            colour=float(spread.mean()),
            warmth=float(red.mean() - blue.mean()),
            sharpness=float(fine / max(coarse, 1e-6)),
        )


def appearance_findings(data: Dataset, looks: pd.DataFrame) -> Iterator[Finding]:
    """Find the pictures that are blank, very dark, burnt out or blurred.

    `looks` has the fields of `Appearance`, and is indexed by image. A picture has to stand out both
    in the whole set and in its split. A split that is dark throughout gets one finding of another
    kind.
    """
    if len(looks) < _FEWEST:
        return
    faults, splits = _faults(looks), data.images["split"].to_numpy()[looks.index]
    for _, in_split in looks.groupby(splits):
        if len(in_split) >= _FEWEST:
            faults.loc[in_split.index] &= _faults(in_split)
    usual = looks.median()
    for image in faults.index[faults.any(axis=1)].tolist():
        look, code = looks.loc[image], str(faults.loc[image].idxmax())
        causes = {
            "blank-image": "is one flat colour",
            "dark-image": f"has a mean brightness of {look['brightness']:.0f} out of 255, where"
            f" {usual['brightness']:.0f} is usual here",
            "burnt-out-image": f"is {look['burnt']:.0%} pure white, where {usual['burnt']:.0%} is"
            " usual here",
            "blurred-image": f"has {look['sharpness'] / max(usual['sharpness'], 1e-6):.0%} of the"
            " fine detail that is usual here",
        }
        yield Finding.on_image(code, image, f"{data.path(image)} {causes[code]}")


def _faults(looks: pd.DataFrame) -> pd.DataFrame:
    """Which pictures have each fault, by its code. An earlier fault explains the later ones."""
    usual, is_blank = looks.median(), looks["range"] <= _BLANK_RANGE
    is_dim, is_bright = looks["brightness"] < 2 * _DARK, looks["burnt"] > _BURNT_SHARE / 2
    is_dark = (looks["brightness"] < _DARK) & (looks["highlight"] < _DARK_HIGHLIGHT)
    spread = (looks["sharpness"] - usual["sharpness"]).abs().median()
    softest = min(usual["sharpness"] - 4 * spread, _SOFT_SHARE * usual["sharpness"], _SOFT)
    is_soft = (looks["sharpness"] < softest) & ~is_blank
    return pd.DataFrame(
        {
            "blank-image": is_blank & (is_blank.mean() < 0.5),
            "dark-image": is_dark & (is_dim.mean() <= _MOST_ODD),
            "burnt-out-image": (looks["burnt"] > _BURNT_SHARE) & (is_bright.mean() <= _MOST_ODD),
            "blurred-image": is_soft & (is_soft.mean() <= _MOST_ODD),
        }
    )
