"""Which images are frames of one video, or were made from one original, going by their paths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from inspector.checks.copies import Link
from inspector.datasets.naming import origins

FRAME = "is by its name a frame of the same video as"
COPY = "is by its name made from the same original as"


def name_links(paths: Sequence[str]) -> Iterator[Link]:
    """Link each image to the first of its video or original."""
    found = origins(paths)
    keys = [(FRAME, origin.video) if origin.video else (COPY, origin.original) for origin in found]
    # An original has no mark of its own, and is known by its copies.
    derived = {key for key, origin in zip(keys, found, strict=True) if origin.is_derived}
    firsts: dict[tuple[str, str], int] = {}
    for image, key in enumerate(keys):
        if key in derived and (first := firsts.setdefault(key, image)) != image:
            yield Link(first, image, key[0])
