"""Works with the column of keypoints, where a cell is a flat list of x, y, mark triples, or
null.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from inspector.datasets.errors import RecordError
from inspector.datasets.schema import column as column_of
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Floats, Ints, expand, offsets_of
from inspector.structures.masks import MAX_COORDINATE
from inspector.structures.skeleton import MAX_KEYPOINTS, Mark, Skeleton


def checked(numbers: ArrayLike) -> Floats:
    """Turn a file's x, y, mark triples into a (K, 3) array, or raise `RecordError`.

    An unlabelled point becomes all zeros. A mark between 0 and 1 is a model's confidence, and from
    0.5 on the point counts as visible.
    """
    try:
        flat = np.asarray(numbers, np.float64).ravel()
    except (TypeError, ValueError, OverflowError) as error:
        raise RecordError("its keypoints are not a list of numbers", "bad-keypoints") from error
    if len(flat) % 3:
        cause = f"its {len(flat):,} keypoint numbers do not make x, y, mark triples"
        raise RecordError(cause, "bad-keypoints")
    if len(flat) > 3 * MAX_KEYPOINTS:
        raise RecordError(f"it has over {MAX_KEYPOINTS:,} keypoints", "bad-keypoints")
    points = flat.reshape(-1, 3)
    marks = points[:, 2]
    labelled = (marks > 0) & ~np.isnan(points).any(axis=1)
    points = np.where(labelled[:, None], points, 0)
    if np.abs(points).max(initial=0) > MAX_COORDINATE:
        raise RecordError(f"a keypoint is not within ±{MAX_COORDINATE:,.0f}", "bad-keypoints")
    hidden = (marks == Mark.HIDDEN) | (marks < 0.5)
    points[:, 2] = labelled * np.where(hidden, Mark.HIDDEN, Mark.VISIBLE)
    return points


def counts_of(column: pa.ChunkedArray) -> Ints:
    """(N,) how many keypoints each object has, labelled or not."""
    if column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    return np.asarray(pc.list_value_length(column).fill_null(0).to_numpy() // 3)


def skeletons_of(tables: Tables) -> dict[str, Skeleton]:
    """The skeleton of each class that has keypoints, with numbers where no file names them."""
    column = tables.objects["keypoints"]
    if column.null_count == len(column):
        return {}
    counts = np.zeros(len(tables.class_names), np.int64)
    np.maximum.at(counts, column_of(tables.objects, "class"), counts_of(column))
    return {
        name: tables.skeletons.get(name) or Skeleton.numbered(count)
        for name, count in zip(tables.class_names, counts.tolist(), strict=True)
        if count or name in tables.skeletons
    }


def padded(column: pa.ChunkedArray, width: int) -> Floats:
    """(N, width, 3) each object's keypoints, padded with zeros."""
    points = np.zeros((len(column), width, 3))
    points[expand(counts_of(column))] = pc.list_flatten(column).to_numpy().reshape(-1, 3)
    return points


def scaled(column: pa.ChunkedArray, scales: Floats) -> pa.Array:
    """The column with each object's points scaled by its row of the (N, 2) `scales`."""
    counts = counts_of(column)
    points, owners = pc.list_flatten(column).to_numpy().reshape(-1, 3).copy(), expand(counts)[0]
    points[:, :2] *= scales[owners]
    return pa.LargeListArray.from_arrays(
        offsets_of(counts * 3), points.ravel(), mask=pa.array(counts == 0)
    )


def skeleton_of(category: Mapping[str, Any]) -> Skeleton | None:
    """Read a skeleton from a COCO category's `keypoints`, `skeleton` and (ours) `flip_idx`."""
    names = category.get("keypoints")
    if not isinstance(names, list) or not 0 < len(names) <= MAX_KEYPOINTS:
        return None
    pairs = [whole_numbers(edge) for edge in _listed(category.get("skeleton"))]
    edges = [edge for edge in pairs if edge and len(edge) == 2]
    first = 0 if any(0 in edge for edge in edges) else 1  # COCO counts from 1; some tools do not
    known = range(first, len(names) + first)
    return Skeleton(
        tuple(map(str, names)),
        tuple((a - first, b - first) for a, b in edges if a in known and b in known),
        whole_numbers(category.get("flip_idx")),
    )


def category_keys(skeleton: Skeleton) -> dict[str, Any]:
    """The keys of a COCO category that describe this skeleton, as `skeleton_of` reads them."""
    edges = [[a + 1, b + 1] for a, b in skeleton.edges]
    flip = {"flip_idx": list(skeleton.flip)} if skeleton.flip else {}
    return {"keypoints": list(skeleton.names), "skeleton": edges, **flip}


def whole_numbers(values: object) -> tuple[int, ...] | None:
    """Parse a short list of whole numbers, which may be written as text.

    Anything else gives None.
    """
    texts = [str(value).removesuffix(".0") for value in _listed(values)[: MAX_KEYPOINTS + 1]]
    sound = all(text.removeprefix("-").isdecimal() and len(text) < 10 for text in texts)
    return tuple(map(int, texts)) if texts and sound else None


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
