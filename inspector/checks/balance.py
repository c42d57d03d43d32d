"""Splits that are unlike the training images, and classes with too few objects."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from inspector.checks.finding import Finding
from inspector.common.text import listed
from inspector.datasets import Dataset
from inspector.datasets.read.reading import some_of
from inspector.pipeline.splits import is_held_out
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats

_FEWEST_IMAGES = 8  # on each side of a comparison
_CLEARLY = 0.9  # the chance that one of a split's images lies on the same side of a training one
_LEVELS = {"brightness": 30, "colour": 15, "warmth": 25}  # of 255, the least gap that matters
_SIZE_RATIO = 1.5
_CLASS_GAP = 0.25  # between one class's shares of the objects
_SHUFFLES = 200
_FEWEST_TO_LEARN, _FEWEST_TO_SCORE = 10, 3
_RARE = 0.05  # of the commonest class
_COMMON = 100  # objects; where no class has as many, it is the whole set that is small
_WORDS = {"brightness": "brightness", "colour": "colourfulness", "warmth": "red less blue"}


def training_images(data: Dataset) -> Bools:
    """(I,) the images that are in no validation or test split."""
    splits = data.images["split"]
    return ~splits.isin([name for name in splits.unique() if is_held_out(name)]).to_numpy()


def split_findings(data: Dataset, looks: pd.DataFrame) -> Iterator[Finding]:
    """One finding for each held-out split that differs clearly from the training images.

    `looks` has the fields of `Appearance` for the images that were read, and is indexed by image.
    """
    training, splits = training_images(data), data.images["split"]
    if training.all() or training.sum() < _FEWEST_IMAGES:
        return
    # Objects of one image are alike, so it is images that are counted.
    shares = boxes.ratio(boxes.areas(data.boxes), data.sizes.prod(axis=1)[data.image_of], np.nan)
    sizes = pd.Series(np.sqrt(shares)).groupby(data.image_of).median()
    figures = looks.reindex(range(len(data))).assign(size=sizes)
    for split in splits[~training].unique():
        held_out, gaps = (splits == split).to_numpy(), []
        for name, least in _LEVELS.items():
            ours, theirs = _medians_if_apart(figures[name], held_out, training)
            if abs(ours - theirs) >= least:
                gaps.append(f"{_WORDS[name]} ({ours:.0f} against {theirs:.0f}, out of 255)")
        ours, theirs = _medians_if_apart(figures["size"], held_out, training)
        if max(ours, theirs) > _SIZE_RATIO * min(ours, theirs):
            gaps.append(f"object size ({ours:.1%} of the image's side against {theirs:.1%})")
        if gap := _class_gap(data, held_out, training):
            gaps.append(gap)
        if gaps:
            message = f"{split} differs from the training images in {listed(gaps)}"
            yield Finding.on_dataset("unlike-split", message)


def rare_class_findings(data: Dataset) -> Iterator[Finding]:
    """One finding for the classes too rare to learn, and one for those too rare to score."""
    in_training, count = training_images(data)[data.image_of], len(data.class_names)
    trained, held_out = (
        np.bincount(data.classes[side], minlength=count)[: data.num_classes]
        for side in (in_training, ~in_training)
    )
    commonest = trained.max(initial=0)
    is_rare = (trained < _RARE * commonest) & (commonest >= _COMMON)
    too_few = is_rare & (trained > 0) & (trained < _FEWEST_TO_LEARN)
    unscored = is_rare & ~too_few & (held_out > 0) & (held_out < _FEWEST_TO_SCORE)
    for chosen, counts, cause in (
        (too_few, trained, f"too rare to learn, with under {_FEWEST_TO_LEARN} training objects"),
        (unscored, held_out, f"too rare to score, with under {_FEWEST_TO_SCORE} held-out objects"),
    ):
        if names := [f"{data.class_names[n]!r} ({counts[n]})" for n in np.flatnonzero(chosen)]:
            yield Finding.on_dataset("rare-class", f"{cause}: {some_of(names)}")


def _medians_if_apart(values: pd.Series[float], one: Bools, other: Bools) -> tuple[float, float]:
    """The medians of two sets of images if their values hardly overlap, or else two zeros."""
    ours, theirs = values[one].dropna(), values[other].dropna()
    if min(len(ours), len(theirs)) < _FEWEST_IMAGES:
        return 0, 0
    ranks = pd.concat([ours, theirs]).rank().to_numpy()[: len(ours)]
    above = (ranks.mean() - (len(ours) + 1) / 2) / len(theirs)  # Mann and Whitney's statistic
    return (ours.median(), theirs.median()) if max(above, 1 - above) >= _CLEARLY else (0, 0)


def _class_gap(data: Dataset, held_out: Bools, training: Bools) -> str:
    """Describe the gap in the classes' shares, if no random split of the images has as much."""

    def mix(images: Bools) -> Floats:
        counts = np.bincount(data.classes[images[data.image_of]], minlength=len(data.class_names))
        shares: Floats = counts / max(counts.sum(), 1)
        return shares

    is_labelled = np.bincount(data.image_of, minlength=len(data)) > 0
    held_out, training = held_out & is_labelled, training & is_labelled
    ours, theirs = mix(held_out), mix(training)
    gap = np.abs(ours - theirs).max(initial=0)
    if min(held_out.sum(), training.sum()) < _FEWEST_IMAGES or gap < _CLASS_GAP:
        return ""
    rng, both = np.random.default_rng(0), held_out | training
    for _ in range(_SHUFFLES):
        drawn = both.copy()
        drawn[both] = rng.permutation(held_out[both])
        if np.abs(mix(drawn) - mix(both & ~drawn)).max() >= gap:
            return ""
    most = int(np.abs(ours - theirs).argmax())
    name = data.class_names[most]
    return f"class mix ({name!r} is {ours[most]:.0%} of the objects against {theirs[most]:.0%})"
