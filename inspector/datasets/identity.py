"""Answers whether two datasets are the same, and whether a file on disk belongs to a dataset."""

from __future__ import annotations

import hashlib
import os
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from inspector.datasets.files import AnyPath, Files, base_name

if TYPE_CHECKING:
    from inspector.datasets.dataset import Dataset

# Changing this would change every fingerprint, and saved loader states hold fingerprints.
_SHAPES_PER_UPDATE = 20_000


def fingerprint_of(data: Dataset) -> str:
    """Hash a dataset's labels, image sizes and file names. Its folder does not count."""
    images, objects = data.images, data.tables.objects
    names = list(map(base_name, images["path"].tolist()))
    digest = hashlib.sha256(repr((data.class_names, names)).encode())
    labels = data.sizes, data.image_of, data.classes, data.boxes, data.area
    flags = data.crowd, data.ignore, data.difficult, data.kinds
    groups = [pd.factorize(images[name])[0].astype(np.int64) for name in ("split", "source")]
    for array in *labels, *flags, *groups:
        digest.update(np.ascontiguousarray(array).data)
    digest.update(np.nan_to_num(data.score, nan=-1).data)
    digest.update("\n".join(objects["text"].to_pylist()).encode())
    for start in range(0, len(objects), _SHAPES_PER_UPDATE):
        rows = np.arange(start, min(start + _SHAPES_PER_UPDATE, len(objects)))
        digest.update(b"\n".join(data.shape_texts(rows)))
    if data.max_keypoints:
        digest.update(repr(list(data.skeletons.items())).encode())
        digest.update(data.keypoint_counts.data)
        for chunk in objects["keypoints"].chunks:
            digest.update(chunk.flatten().to_numpy().data)
    digest.update(b"".join(data.tables.images["void"].to_pylist()))
    return digest.hexdigest()[:32]


def has_changed(data: Dataset) -> bool:
    """Whether the dataset's files have changed since it was opened.

    A dataset made by `select` or `replace` does not know its files, and gives False.
    """
    return not all(Files(root).confirm(facts) for root, facts in data.origins)


def was_read_from(data: Dataset, path: AnyPath) -> bool:
    """Whether `path` is one of the dataset's label, settings or image files, or a link to one."""
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    status, names = os.stat(path), set(data.tables.other_files)  # noqa: PTH116
    for column in "label_file", "path", "binary", "instance":
        names.update(data.tables.images[column].unique().to_pylist())
    return any(_is_same_file(name, status) for name in names)


def _is_same_file(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)  # noqa: PTH116
    except (OSError, ValueError):
        return False
