"""Which pictures look the same, in O(n log n): a perceptual hash proposes, and detail decides."""

from __future__ import annotations

import cv2
import numpy as np

from inspector.structures.arrays import Array, Floats, Ints

SIDE = 32  # of a thumbnail, in pixels
MAX_HASH_DISTANCE = 10  # bits of 64
MIN_LIKENESS = 0.85  # resized or recompressed copies score over 0.95, other shots of a scene less
SORTS, NEIGHBOURS = 24, 4
PAIRS_AT_ONCE = 4096
# The axes that each view of a thumbnail reverses. One view differs from another by the view at
# the XOR of their positions, so hashing the first three finds half turns too.
VIEWS = ((), (2,), (1,), (1, 2))
_HASHED_VIEWS = 3


def thumbnail(picture: Array) -> Array:
    """uint8 (SIDE, SIDE) grey, from an RGB picture."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def lookalikes(thumbnails: Array) -> tuple[Ints, Ints, Ints]:
    """The matching pairs among (N, SIDE, SIDE): (K,) earlier and later positions, and the
    position in `VIEWS` under which they match. Plain matches come first."""
    count = max(len(thumbnails), 1)
    thumbnails = thumbnails.reshape(-1, SIDE, SIDE)
    views = [np.flip(thumbnails, axes) for axes in VIEWS]
    bits = [_hash_bits(small) for view in views[:_HASHED_VIEWS] for small in view]
    seen_as, images = np.divmod(_candidates(np.array(bits, bool).reshape(-1, 64)), count)
    pairs = np.vstack([seen_as[0] ^ seen_as[1], np.sort(images, axis=0)])
    view_of, earlier, later = np.unique(pairs[:, images[0] != images[1]], axis=1)
    alike = likeness_of(thumbnails, earlier, later, view_of) >= MIN_LIKENESS
    return earlier[alike], later[alike], view_of[alike]


def likeness_of(thumbnails: Array, earlier: Ints, later: Ints, view_of: Ints) -> Floats:
    """(K,) how alike the pairs are, up to 1. The arguments are as `lookalikes` has them."""
    likeness = np.zeros(len(earlier))
    for number, axes in enumerate(VIEWS):
        pairs, view = np.flatnonzero(view_of == number), np.flip(thumbnails, axes)
        for start in range(0, len(pairs), PAIRS_AT_ONCE):
            part = pairs[start : start + PAIRS_AT_ONCE]
            one, other = _detail(thumbnails[earlier[part]]), _detail(view[later[part]])
            likeness[part] = np.einsum("nd,nd->n", one, other)
    return likeness


def _candidates(bits: Array) -> Ints:
    """(2, K) pairs of rows with close hashes, among (N, 64).

    Hashes that differ in a few bits sort next to each other under some order of the bits, so a
    few dozen sorts stand in for comparing every pair (Charikar, 2002).
    """
    count = len(bits)
    rng = np.random.default_rng(0)
    pairs = np.empty(0, np.int64)
    for _ in range(SORTS):
        hashes = np.packbits(bits.take(rng.permutation(64), axis=1)).view(">u8").astype(np.uint64)
        order = np.argsort(hashes, kind="stable")
        found = [pairs]
        for lag in range(1, NEIGHBOURS + 1):
            one, other = order[:-lag], order[lag:]
            close = np.bitwise_count(hashes[one] ^ hashes[other]) <= MAX_HASH_DISTANCE
            found.append((np.minimum(one, other) * count + np.maximum(one, other))[close])
        pairs = np.unique(np.concatenate(found))
    return np.array(np.divmod(pairs, max(count, 1)))


def _hash_bits(small: Array) -> Array:
    waves = cv2.dct(small.astype(np.float32))[:8, :8].ravel()
    bits: Array = waves > np.partition(waves, 32)[32]
    return bits


def _detail(thumbnails: Array) -> Floats:
    """(N, D) unit vectors of local curvature; zero for a blank picture.

    Two road scenes share their sky, horizon and tarmac, and so nearly all of their variance.
    Second differences leave that out and keep the things in them.
    """
    grey = thumbnails.astype(np.float32)
    parts = [np.diff(np.diff(grey, axis=1), axis=2), np.diff(grey, 2, axis=2)]
    detail = np.hstack([part.reshape(len(grey), -1) for part in parts])
    unit: Floats = detail / np.maximum(np.linalg.norm(detail, axis=1, keepdims=True), 1e-6)
    return unit
