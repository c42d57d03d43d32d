"""Related images as groups, and as findings: repeats within a split, and leaks across splits."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import mode

import numpy as np

from inspector.checks.duplicates.copies import Link, Tie
from inspector.checks.finding import Finding
from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.datasets.naming import origins
from inspector.structures.arrays import Ints

FRAME = "is by its name a frame of the same video as"
COPY = "is by its name made from the same original as"

_COMMONPLACE = re.compile(r"[1-9]\d{0,2}|(images?|download|unnamed)(-\d+-)?")


def groups_of(count: int, links: Iterable[Link]) -> Ints:
    """(count,) for each image, the first one that a chain of links joins it to."""
    firsts = list(range(count))

    def first_of(image: int) -> int:
        while firsts[image] != image:
            firsts[image] = firsts[firsts[image]]
            image = firsts[image]
        return image

    for link in links:
        one, other = sorted((first_of(link.earlier), first_of(link.later)))
        firsts[other] = one
    return np.array([first_of(image) for image in range(count)], np.int64)


def copy_findings(data: Dataset, links: Sequence[Link]) -> Iterator[Finding]:
    """Each image that repeats an earlier one, or is related to one in another split."""
    paths, splits = (data.images[name].tolist() for name in ("path", "split"))

    def leaks(link: Link) -> bool:
        one, other = splits[link.earlier], splits[link.later]
        return bool(one and other and one != other)

    if shared := [link for link in links if link.tie == Tie.BACKGROUND and leaks(link)]:
        yield _shared_background(shared, paths, splits)
    links = [link for link in links if link.tie != Tie.BACKGROUND]
    named = list(name_links(paths))
    chosen: dict[int, Link] = {}
    # A link to another split matters more than a surer one in the same.
    for link in *filter(leaks, links), *filter(leaks, named), *links:
        chosen.setdefault(link.later, link)
    leaked = {link.later for link in chosen.values() if leaks(link)}
    copies = [link for link in links if link.tie <= Tie.COPY]  # like objects do not carry over
    for image, first in enumerate(groups_of(len(data), [*copies, *named]).tolist()):
        chain = Link(first, image, "is linked by a chain of related images to")
        if image not in leaked and leaks(chain):
            chosen[image] = chain
    exact = [link for link in links if link.tie == Tie.SAME_FILE]
    for link in dict.fromkeys([*exact, *chosen.values()]):
        earlier, later, relation, tie = link
        code, message = "split-leak", f"{paths[later]} in {splits[later]} {relation}"
        if leaks(link):
            message += f" {paths[earlier]} in {splits[earlier]}"
        else:
            code = "duplicate-image" if tie == Tie.SAME_FILE else "near-duplicate-image"
            message = f"{paths[later]} {relation} {paths[earlier]}"
        yield Finding.on_image(code, later, message, earlier)
        is_shared = paths[later] == paths[earlier] and splits[later] != splits[earlier]
        if is_shared and _labels_differ(data, earlier, later):
            message = (
                f"{paths[later]} has other labels in {splits[later]} than in {splits[earlier]}"
            )
            yield Finding.on_image("shared-image", later, message)


def _shared_background(links: list[Link], paths: list[str], splits: list[str]) -> Finding:
    images = sorted({image for link in links for image in link[:2]})
    names = listed(list(dict.fromkeys(splits[image] for image in images)))
    return Finding.on_dataset(
        "shared-background",
        f"{counted(len(images), 'image')} in {names} share their background with another split but"
        f" show other objects, as {paths[links[0].earlier]} and {paths[links[0].later]} do",
    )


def _labels_differ(data: Dataset, *images: int) -> bool:
    rows = (data.rows_of(np.array([index]))[0] for index in images)
    one, other = (set(map(tuple, data.boxes[some].round().tolist())) for some in rows)
    return bool(one and other and one.isdisjoint(other))


def name_links(paths: Sequence[str]) -> Iterator[Link]:
    """Link each image to the first of its video or original."""
    found = origins(paths)
    keys = [(FRAME, origin.video) if origin.video else (COPY, origin.original) for origin in found]
    # An original has no mark of its own, and is known by its copies.
    derived = {key for key, origin in zip(keys, found, strict=True) if origin.is_derived}
    derived -= _namesakes(keys, derived)
    firsts: dict[tuple[str, str], int] = {}
    for image, key in enumerate(keys):
        if key in derived and (first := firsts.setdefault(key, image)) != image:
            yield Link(first, image, key[0])


def _namesakes(keys: list[tuple[str, str]], derived: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """The common names that more files have than an export would make of one photo.

    Several photos were uploaded under such a name, so only the pixels can tell which are copies.
    """
    counts = Counter(key for key in keys if key in derived and key[0] == COPY)
    usual = mode(counts.values()) if counts else 0
    crowded = (key for key, count in counts.items() if count > usual)
    return {key for key in crowded if _COMMONPLACE.fullmatch(key[1].rpartition("/")[2])}
