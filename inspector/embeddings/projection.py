"""A flat map on which things that look alike lie together."""

from __future__ import annotations

import numpy as np

from inspector.embeddings.vectors import sample_of, slices
from inspector.structures.arrays import Array, Floats

_LANDMARKS = 2500  # t-SNE places these in some seconds, and the rest go beside their nearest
_NEIGHBOURS = 4
_FEWEST = 5  # under this there is nothing to arrange


def project(vectors: Array) -> Floats:
    """(N, 2) places for (N, K) unit vectors. A vector of zeros gets NaN."""
    from sklearn.manifold import TSNE

    places = np.full((len(vectors), 2), np.nan, np.float32)
    rows = np.flatnonzero(vectors.any(axis=1))
    chosen = sample_of(rows, _LANDMARKS)
    landmarks = vectors[chosen].astype(np.float32)
    if len(rows) < _FEWEST or not np.ptp(landmarks, axis=0).any():
        places[rows] = np.column_stack([np.arange(len(rows)), np.zeros(len(rows))])
        return places
    perplexity = min(30, (len(chosen) - 1) / 3)
    tsne = TSNE(perplexity=perplexity, max_iter=500, angle=0.7, random_state=0)
    places[chosen] = anchors = tsne.fit_transform(landmarks)
    others = np.setdiff1d(rows, chosen)
    for part in slices(len(others)):
        cosines = vectors[others[part]].astype(np.float32) @ landmarks.T
        near = np.argpartition(-cosines, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]
        # Steep weights keep a point by its nearest landmark, and out of the gaps between clusters.
        weights = np.exp(30 * (np.take_along_axis(cosines, near, axis=1) - 1))[..., None]
        places[others[part]] = (weights * anchors[near]).sum(axis=1) / weights.sum(axis=1)
    return places
