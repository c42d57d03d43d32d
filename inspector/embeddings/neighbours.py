"""Neighbours and places on the map in a dataset that was edited after it was embedded."""

from __future__ import annotations

import cv2
import numpy as np

from inspector.checks.finding import rows_in
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.embeddings.findings import shown_suspects
from inspector.embeddings.result import Embeddings, nearest
from inspector.structures.arrays import Array, Bools, Floats, Ints

MAP_SIDE = 1000


def embedded_rows(found: Embeddings, data: Dataset, of_objects: bool) -> Ints:
    """The row in `found.data` of each object or image of `data`. An added object has NO_ROW."""
    count = len(found.vectors(of_objects))
    if data is found.data or not data.edited:
        return np.arange(count)
    rows = data.edited.objects if of_objects else data.edited.images
    return np.where(rows < count, rows, NO_ROW)


def most_alike(
    found: Embeddings, data: Dataset, of_objects: bool, query: Array, among: Bools, count: int
) -> Ints:
    """The rows of `data`, out of the mask `among`, that look most like the (K,) vector `query`."""
    vectors, embedded = found.vectors(of_objects), embedded_rows(found, data, of_objects)
    rows = np.flatnonzero(among & (embedded != NO_ROW))
    present = np.full(len(vectors), NO_ROW)
    present[embedded[rows]] = rows
    return present[nearest(vectors, query, count, present != NO_ROW)[0]]


def suspicions(found: Embeddings, data: Dataset, of_objects: bool) -> Floats:
    """The score of the likeliest shown suspect on each object or image of `data`, or 0."""
    table = shown_suspects(found, data)
    rows = rows_in(table["object" if of_objects else "image"])
    scores = np.zeros(len(data.boxes) if of_objects else len(data))
    np.maximum.at(scores, rows[rows != NO_ROW], table["score"].to_numpy()[rows != NO_ROW])
    return scores


def in_square(places: Floats) -> Floats:
    """A map's (N, 2) places, stretched to run from 0 to `MAP_SIDE`. NaN stays."""
    known = places[~np.isnan(places).any(axis=1)]
    if not len(known):
        return places
    stretched: Floats = (places - known.min(axis=0)) / np.ptp(known, axis=0).clip(1e-6) * MAP_SIDE
    return stretched


def inside(places: Floats, outline: Ints) -> Bools:
    """Which of the (N, 2) places on the square lie within the (V, 2) outline."""
    region = np.zeros((MAP_SIDE + 1, MAP_SIDE + 1), np.uint8)
    cv2.fillPoly(region, [outline.astype(np.int32)], (1,))
    x, y = np.nan_to_num(places).round().astype(int).T
    is_inside: Bools = (region[y, x] > 0) & ~np.isnan(places).any(axis=1)
    return is_inside
