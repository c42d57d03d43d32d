"""Which images are augmented copies, and so must not be scored on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from inspector.checks.duplicates.copies import Link, Tie
from inspector.checks.duplicates.leaks import groups_of
from inspector.datasets.naming import Origin
from inspector.structures.arrays import Bools


def augmented_images(
    origins: Sequence[Origin], links: Sequence[Link], is_held_out: Bools
) -> tuple[Bools, Bools]:
    """(I,) which images belong to an original that has copies, and which of them are spare.

    One version of each original is not spare: preferably one whose name shows no alteration, and
    then one that `is_held_out` (I,) already. All the tiles of a version go together.
    """
    table = pd.DataFrame(origins).assign(is_trained=~is_held_out)
    firsts = table.index.to_series().groupby(table["piece"]).transform("first")
    named = (Link(first, image, "") for image, first in enumerate(firsts.tolist()))
    altered = list(_altered(origins, links))
    families = groups_of(len(table), [*named, *altered])
    # Files that merely have one name, in two splits, are different photos.
    marked = [*np.flatnonzero(table["is_derived"]), *(link.later for link in altered)]
    is_marked = np.isin(families, families[np.array(marked, np.int64)])
    versions = table.sort_values(["is_altered", "is_trained"], kind="stable")["version"]
    chosen = versions.groupby(families[versions.index]).transform("first").sort_index()
    spare: Bools = (table["version"] != chosen).to_numpy() & is_marked
    return np.isin(families, families[spare]), spare


def _altered(origins: Sequence[Origin], links: Sequence[Link]) -> Iterator[Link]:
    """Tiles and the frames of a pan look like cropped copies of each other, and are none."""
    for link in links:
        one, other = origins[link.earlier], origins[link.later]
        is_one_source = (one.video or one.original) == (other.video or other.original)
        if link.tie == Tie.ALTERED_COPY and not is_one_source:
            yield link
