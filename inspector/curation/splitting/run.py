"""Defines `split`, which decides where each image goes and which must be left out."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from inspector.checks.duplicates.copies import Link, Tie
from inspector.checks.duplicates.groups import related_images
from inspector.checks.duplicates.leaks import groups_of
from inspector.common.arguments import require, switch, whole
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, require_callbacks
from inspector.common.text import listed
from inspector.curation.splitting.balancing import Contents, balance, rebalance
from inspector.curation.splitting.division import Division, learnt_objects
from inspector.datasets import Dataset
from inspector.datasets.naming import Origin, origins
from inspector.datasets.read.locating import is_split, split_named
from inspector.datasets.schema import FINDINGS, NO_ROW, with_columns
from inspector.datasets.tables import stacked
from inspector.datasets.write.writing import LEFT_OUT
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.splits import Subset, held_out_images, is_held_out, parse_splits
from inspector.structures.arrays import Array, Bools, Ints

MAX_SPLITS = 100

_USUAL_SHARES = {"train": 0.8, "val": 0.2}


def split(
    data: Dataset,
    shares: Mapping[str, float] | None = None,
    seed: int = 0,
    *,
    group_by: Any = None,
    pixels: bool = True,
    progress: Progress | None = None,
) -> Dataset:
    """Return the dataset with new splits that do not leak. It warns of what it cannot achieve.

    Related images stay together, augmented copies stay in training, and as few images move as the
    shares allow. A split without labels is left alone, and so is a test split that the shares do
    not name. Images that leak into such a split are left out; `check` and `export` list them.

    Args:
        data: The dataset, with or without splits.
        shares: Each split's share of the images. The default is {"train": 0.8, "val": 0.2}.
        seed: Decides among the images that could move equally well.
        group_by: More images to keep together: a column of `data.images` or `data.attributes`,
            "background", a regular expression for the part of a path that they share, or a value
            for each image.
        pixels: Compare the image files too. If false, only their names are compared.
        progress: Called with the percentage done, and 100.

    Example:
        data = inspector.split(data, {"train": 70, "val": 20, "test": 10}, group_by=r"site\\d+")
    """
    division = divide(data, shares, seed, group_by, pixels, progress)
    if shortfalls := [*division.shortfalls(), *division.omissions()]:
        warnings.warn(" ".join(shortfalls), stacklevel=2)
    return division.data


def divide(
    data: Dataset,
    shares: Mapping[str, float] | None = None,
    seed: int = 0,
    group_by: Any = None,
    pixels: bool = True,
    progress: Progress | None = None,
) -> Division:
    """Split as `split` does, and return the details of the result as well."""
    require(data, Dataset, "what `open_dataset` gives")
    require_callbacks(progress=progress)
    targets = _fractions(_USUAL_SHARES if shares is None else shares)
    seed = whole("seed", seed, 0, 2**63 - 1)
    if not len(data):
        raise InspectorError("there are no images to split")
    dealt = ~_left_alone(data, targets)
    if len(targets) == 1:
        return _deal(data, targets, seed, dealt, [])
    deal = partial(_deal, data, targets, seed, dealt)
    return _until_no_leak(data, deal, group_by, switch("pixels", pixels), progress)


def without_leaks(data: Dataset, pixels: bool, progress: Progress | None) -> Division:
    """Keep the splits, but leave out the training images that leak into validation or test."""
    splits = data.images["split"].to_numpy(object)
    held_out = held_out_images(data)

    def leave_out(links: list[Link]) -> Division:
        left_out = _causes(data, _leaks_into(held_out, links))
        rows = np.setdiff1d(np.arange(len(data)), list(left_out))
        causes = {data.path(image): cause for image, cause in left_out.items()}
        kept = _with_splits(data, splits, left_out)
        return Division(kept, {}, rows, np.arange(len(rows)), ~held_out[rows], 0, 0, causes)

    return _until_no_leak(data, leave_out, None, pixels, progress)


def _until_no_leak(
    data: Dataset,
    deal: Callable[[list[Link]], Division],
    group_by: Any,
    pixels: bool,
    progress: Progress | None,
) -> Division:
    """Find the related images and call `deal` with their links, until no new leak turns up."""
    links, unread = related_images(data, group_by, pixels, progress)
    division = deal(links)
    searched: Ints = np.arange(len(data))
    # Once some images are left out, the search may find pairs that those had hidden.
    while pixels and not np.array_equal(division.rows, searched):
        searched = division.rows
        found, _ = related_images(division.data, None, True, None)
        found = [
            link._replace(earlier=int(searched[link.earlier]), later=int(searched[link.later]))
            for link in found
        ]
        new = sorted(set(found) - set(links))
        split_of = dict(zip(searched.tolist(), division.data.images["split"], strict=True))
        # Each search reads every picture, so a link within one split is not worth another deal.
        if any(split_of[link.earlier] != split_of[link.later] for link in new):
            links += new
            division = deal(links)
    return replace(division, unread=unread)


def training_on(data: Dataset, splits: Sequence[str]) -> Dataset:
    """Rename `splits`, which may be "all", to `train`, and leave out the other training images."""
    chosen = np.isin(np.arange(len(data)), Subset.of(data, Order(), parse_splits(splits)).images)
    names = data.images["split"]
    unused = np.flatnonzero(~chosen & ~held_out_images(data)).tolist()
    left_out = dict.fromkeys(unused, "its split is not among those to train on")
    return _with_splits(data, names.mask(chosen, "train").to_numpy(), left_out)


def _deal(
    data: Dataset, targets: dict[str, float], seed: int, dealt: Bools, links: list[Link]
) -> Division:
    """Divide the images that `dealt` (I,) marks, keeping linked images together."""
    splits, names = data.images["split"].to_numpy(object).copy(), list(targets)
    left_out = _causes(data, _leaks_into(~dealt, links))
    leaking = np.isin(np.arange(len(data)), list(left_out))
    groups = groups_of(len(data), [link for link in links if not leaking[list(link[:2])].any()])
    if not (free := dealt & ~leaking).any():
        fixed = listed(sorted(set(splits[~dealt])))
        raise InspectorError(
            f"every image is related to one in {fixed}, so none is left to train on"
        )
    homes = (
        data.images["split"]
        .map({old: _share_of(old, names) for old in set(splits)})
        .to_numpy(np.int64)
    )
    scored = _are_scored(names)
    found = origins(data.images["path"].tolist())
    augmented, spare = _augmented_images(found, links, (homes >= 0) & scored[homes])
    is_pinned = np.isin(groups, groups[augmented]) & scored.any()
    # Pinning would leave too few groups to validate on.
    if len(np.unique(groups[free & ~is_pinned])) < scored.sum():
        is_pinned[:] = False
    else:
        spare[:] = False
    chosen = _chosen_shares(data, free & ~spare, groups, homes, is_pinned, targets, seed)
    for image in np.flatnonzero(free & spare & scored[chosen]).tolist():
        left_out[image] = f"it is an augmented copy of an image in {names[chosen[image]]}"
    moved = free & (homes != chosen) & (splits != "")
    splits[free] = np.array(names, object)[chosen[free]]
    rows = np.setdiff1d(np.arange(len(data)), list(left_out))
    return Division(
        data=_with_splits(data, splits, left_out),
        shares=targets,
        rows=rows,
        groups=np.unique(groups[rows], return_inverse=True)[1],
        dealt=dealt[rows],
        moved=int(moved[rows].sum()),
        pinned=int((is_pinned & free).sum()),
        left_out={data.path(image): cause for image, cause in left_out.items()},
    )


def _causes(data: Dataset, leaks: dict[int, int]) -> dict[int, str]:
    splits = data.images["split"].tolist()
    return {
        image: f"it is related to {data.path(other)}, which stays in {splits[other] or 'no split'}"
        for image, other in leaks.items()
    }


def _leaks_into(left_alone: Bools, links: list[Link]) -> dict[int, int]:
    """Map each image that is related to one in `left_alone` (I,) to that related image."""
    # If one copy of a photo leaks, all its copies do. Weaker links do not pass a leak on.
    copies = groups_of(len(left_alone), [link for link in links if link.tie <= Tie.COPY])
    partners = {int(copies[image]): image for image in np.flatnonzero(left_alone).tolist()}
    nearby = {
        int(copies[image]): partners[copies[other]]
        for link in links
        for image, other in (link[:2], link[1::-1])
        if copies[other] in partners
    }
    leaking = np.flatnonzero(~left_alone & np.isin(copies, list(nearby)))
    return {image: nearby[copies[image]] for image in leaking.tolist()}


def _chosen_shares(
    data: Dataset,
    counted: Bools,
    groups: Ints,
    homes: Ints,
    is_pinned: Bools,
    targets: dict[str, float],
    seed: int,
) -> Ints:
    """(I,) the split of each image's group, as a position in `targets`.

    Only the images that `counted` marks weigh in the shares. `homes` is each image's present
    position, or -1. An image that `is_pinned` never goes to a split that a model is scored on.
    """
    if len(targets) == 1:
        return np.zeros(len(data), np.int64)
    numbers, group_of = np.unique(groups[counted], return_inverse=True)
    objects = learnt_objects(data) & counted[data.image_of]
    owners = (np.cumsum(counted) - 1)[data.image_of[objects]]
    barred = np.isin(numbers, groups[is_pinned])[:, None] & _are_scored(list(targets))
    contents = Contents.of(group_of, owners, data.classes[objects], barred)
    at_home = np.zeros((len(numbers), len(targets) + 1), np.int64)
    np.add.at(at_home, (group_of, homes[counted]), 1)
    at_home, shares = at_home[:, :-1], np.array(list(targets.values()))
    if np.count_nonzero(at_home.any(axis=0)) > 1 or 0 < at_home.sum() < len(group_of):
        chosen = rebalance(contents, shares, seed, at_home)
    else:
        chosen = balance(contents, shares, seed)
    return chosen.take(numbers.searchsorted(groups), mode="clip")


def _left_alone(data: Dataset, targets: Mapping[str, float]) -> Bools:
    """(I,) marks the images of unlabelled splits, and of test splits that `targets` omits."""
    splits = data.images["split"]
    labelled = set(splits.iloc[np.unique(data.image_of)]) or set(splits)

    def stays(name: str) -> bool:
        is_test = _usual_name(name).startswith("test")
        is_unasked = len(targets) > 1 and _share_of(name, list(targets)) < 0
        return (is_test and is_unasked) or name not in labelled

    alone = {name for name in splits.unique() if stays(name)}
    if labelled <= alone:  # the test split is all that there is to divide
        alone -= labelled
    return splits.isin(alone).to_numpy()


def _share_of(split_name: str, names: list[str]) -> int:
    """The position in `names` of this split or of a synonym, such as "val" for "valid", or -1."""
    usual = list(map(_usual_name, names))
    if split_name in names:
        return names.index(split_name)
    return usual.index(_usual_name(split_name)) if _usual_name(split_name) in usual else -1


def _usual_name(name: str) -> str:
    return split_named(name) if is_split(name) else name.casefold()


def _are_scored(names: list[str]) -> Bools:
    """(S,) marks the splits that a model is scored on: all but `train`, or else val and test."""
    usual = list(map(_usual_name, names))
    scored = np.array(
        [name != "train" if "train" in usual else is_held_out(name) for name in usual]
    )
    return np.zeros(len(names), bool) if scored.all() else scored


def _with_splits(data: Dataset, splits: Array, left_out: dict[int, str]) -> Dataset:
    """A dataset with new splits, and a finding in place of each image that is left out."""
    tables = data.tables
    notes = [
        (LEFT_OUT, NO_ROW, NO_ROW, f"{data.path(image)} is left out: {cause}")
        for image, cause in sorted(left_out.items())
    ]
    # The reader's findings about the old splits no longer hold.
    is_current = ~np.isin(tables.findings["code"].to_numpy(), ["split-leak", "missing-split"])
    findings = stacked([tables.findings.filter(is_current), FINDINGS.of_rows(notes)])
    images = with_columns(tables.images, split=splits.tolist())
    changed = Dataset(replace(tables, images=images, findings=findings))
    return changed.select(~pd.RangeIndex(len(data)).isin(list(left_out))) if left_out else changed


def _fractions(shares: Mapping[str, float]) -> dict[str, float]:
    require(shares, Mapping, 'shares by name, as in {"train": 0.8, "val": 0.2}')
    if not 1 <= len(shares) <= MAX_SPLITS:
        raise InspectorError(f"there may be 1 to {MAX_SPLITS} splits, not {len(shares):,}")
    for name, share in shares.items():
        if not isinstance(name, str) or not name.strip():
            raise InspectorError(f"a split needs a name, and {name!r} is none")
        if not isinstance(share, Real) or not 0 <= share < math.inf:
            raise InspectorError(f"the share of {name} must be a number from 0 up, not {share!r}")
    if len({name.strip().casefold() for name in shares}) < len(shares):
        raise InspectorError(f"two of the splits {listed(list(shares))} have one name")
    total = sum(shares.values())
    if not any(math.isclose(total, full, rel_tol=0.011) for full in (1, 100)):
        raise InspectorError(f"the shares add up to {total:g}; they must make 1, or 100")
    return {name.strip(): float(share / total) for name, share in shares.items() if share}


def _augmented_images(
    found: Sequence[Origin], links: Sequence[Link], is_scored: Bools
) -> tuple[Bools, Bools]:
    """Mark the images whose original has augmented copies, and the spare ones among them.

    Returns two (I,) masks. One version of each original is not spare. That is preferably one whose
    name shows no alteration, and then one that `is_scored` (I,) already. All the tiles of a version
    count as one.
    """
    table = pd.DataFrame(found).assign(is_trained=~is_scored)
    firsts = table.index.to_series().groupby(table["piece"]).transform("first")
    named = (Link(first, image, "") for image, first in enumerate(firsts.tolist()))
    altered = list(_altered(found, links))
    families = groups_of(len(table), [*named, *altered])
    # Files in two splits that only share a name are different photos.
    marked = [*np.flatnonzero(table["is_derived"]), *(link.later for link in altered)]
    is_marked = np.isin(families, families[np.array(marked, np.int64)])
    versions = table.sort_values(["is_altered", "is_trained"], kind="stable")["version"]
    chosen = versions.groupby(families[versions.index]).transform("first").sort_index()
    spare: Bools = (table["version"] != chosen).to_numpy() & is_marked
    return np.isin(families, families[spare]), spare


def _altered(found: Sequence[Origin], links: Sequence[Link]) -> Iterator[Link]:
    """Yield the links between altered copies.

    Tiles of one image and frames of one video look like cropped copies, and are skipped.
    """
    for link in links:
        one, other = found[link.earlier], found[link.later]
        is_one_source = (one.video or one.original) == (other.video or other.original)
        if link.tie == Tie.ALTERED_COPY and not is_one_source:
            yield link
