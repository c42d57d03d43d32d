"""`embed`: from pictures to features, and from features to suspects."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from inspector.common.arguments import require
from inspector.common.disk_cache import DiskCache
from inspector.common.errors import DatasetError, ModelError
from inspector.common.parallel import Progress, require_callbacks, staged
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.embeddings import backbone, suspects
from inspector.embeddings.backbone import Backbone
from inspector.embeddings.features import Features, picture_digests
from inspector.embeddings.folds import picture_groups
from inspector.embeddings.result import Analysis, Embeddings
from inspector.embeddings.suspects import KINDS, Doubts, LabelAudit
from inspector.embeddings.vectors import Basis, BoxSpace, sample_of, slices, unit
from inspector.evaluation.suspects import MISSING
from inspector.structures import boxes
from inspector.structures.arrays import Array, Ints

SAMPLE_RESULTS = (
    Path(__file__).parent / "samples"
)  # written by `python -m sample_data.draw.embeddings`

_VERSION = 2  # rises whenever the same features would give another analysis
_RESULTS = DiskCache("embeddings", ".npz", max_entries=32, max_bytes=4e9)
_LEAST_SCORE = 0.01  # suspicion that is worth a row
_IMAGE_VECTOR_LENGTH = 128


def _to_standard_error(sentence: str) -> None:
    print(sentence, file=sys.stderr)


def embed(
    data: Dataset,
    model: str | os.PathLike[str] | None = None,
    *,
    progress: Progress | None = None,
    notify: Callable[[str], None] | None = None,
) -> Embeddings:
    """Look at what the pictures show, to find suspect labels and similar objects.

    It needs the extra `embed`, and no trained detector. Features are cached as they are made.

    Args:
        model: A timm model's name on the Hugging Face Hub, or a folder with its `config.json` and
            `model.safetensors`. The default is DINOv2-small, which is downloaded on first use.
        progress: Called with the percentage that is done, and 100.
        notify: Gets the sentences on what will be downloaded and how long the work should take. By
            default they go to standard error.

    Example:
        found = embed(data)
        likeliest = found.suspects.head(20)
    """
    require(data, Dataset, "what `open_dataset` gives")
    require(model, str | os.PathLike | None, "a name or a folder as `model`")
    require_callbacks(progress=progress, notify=notify)
    network, digests = Backbone(model), picture_digests(data, staged(progress, 0, 0.02))
    if not any(digests):
        raise DatasetError("embeddings need the pictures, and none of this dataset's can be read")
    key = result_key(data, network, digests)
    _RESULTS.mark_used(key)
    if found := _stored(data, SAMPLE_RESULTS / f"{key}.npz") or _stored(data, _RESULTS.path(key)):
        return found
    if not backbone.is_installed():
        raise ModelError(f"embeddings need the extra `embed`: {backbone.INSTALL_COMMAND}")
    with closing(Features(data, network, digests)) as features:
        analysis = _analyse(features, progress, notify or _to_standard_error)
    with suppress(OSError), _RESULTS.storing(key) as stream:
        np.savez(stream, **analysis._asdict())
    return Embeddings(data, analysis)


def sample_embeddings(data: Dataset) -> Embeddings | None:
    """The result that comes with one of the samples, if this dataset is that sample."""
    key = result_key(data, Backbone(), picture_digests(data))
    return _stored(data, SAMPLE_RESULTS / f"{key}.npz")


def _stored(data: Dataset, path: Path) -> Embeddings | None:
    with suppress(OSError, ValueError, TypeError, EOFError, BadZipFile), np.load(path) as arrays:
        return Embeddings(data, Analysis(**arrays))
    return None


def result_key(data: Dataset, network: Backbone, digests: list[bytes]) -> str:
    """A hash of all that an analysis depends on: the model, the labels and the pictures."""
    parts = _VERSION, network.identity, data.fingerprint, data.unparsed.tobytes(), digests
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def _analyse(
    features: Features, progress: Progress | None, notify: Callable[[str], None]
) -> Analysis:
    data = features.data
    is_finite = np.isfinite(data.boxes).all(axis=1)
    corners = boxes.clip(data.boxes, data.sizes[data.image_of])
    features.make(data.image_of[is_finite], corners[is_finite], staged(progress, 0.02, 0.8), notify)
    readable = np.array([bool(digest) for digest in features.digests])
    if not len(images := np.flatnonzero(readable)):
        raise DatasetError(
            "embeddings need the pictures, and none of this dataset's can be decoded"
        )
    groups = picture_groups(data, staged(progress, 0.8, 0.85))
    a_picture = np.dtype((np.float16, len(features.picture(images[0]))))
    pictures = np.fromiter(map(features.picture, images.tolist()), a_picture, len(images))
    doubts = [suspects.odd_images(pictures, images, groups)]
    trust, unsure = np.zeros((len(KINDS), 2), np.int64), 0
    confused: Ints = np.zeros((0, 4), np.int64)
    object_vectors, space = np.zeros((len(corners), 1), np.float16), None
    if len(embedded := np.flatnonzero(is_finite & readable[data.image_of])):
        space = BoxSpace(features, data.image_of[embedded], corners[embedded])
        object_vectors = np.zeros((len(corners), space.length), np.float16)
        by_image = embedded[np.argsort(data.image_of[embedded], kind="stable")]
        for rows in (by_image[part] for part in slices(len(by_image))):
            object_vectors[rows] = space.vectors(data.image_of[rows], corners[rows])
        rows = np.flatnonzero(suspects.judged_objects(data, readable & ~data.unparsed))
        picture_count = len(np.unique(groups[data.image_of[rows]]))
        if len(rows) >= suspects.FEWEST_OBJECTS and picture_count >= suspects.FEWEST_PICTURES:
            audit = LabelAudit(features, space, object_vectors, rows, groups)
            audit.run(staged(progress, 0.85, 1))
            doubts += audit.doubts
            confused, unsure = audit.confused_classes(), int(audit.is_unsure.sum())
            for kind, counts in audit.trust.items():
                trust[KINDS.index(kind)] = counts
    ranked = _ranked(doubts)
    is_missing = ranked.kind == KINDS.index(MISSING)
    proposals = ranked.image[is_missing], ranked.box[is_missing]
    image_vectors = _image_vectors(pictures)
    all_image_vectors = np.zeros((len(data), image_vectors.shape[1]), np.float16)
    all_image_vectors[images] = image_vectors
    return Analysis(
        *ranked,
        object_vectors=object_vectors,
        image_vectors=all_image_vectors,
        missing_vectors=space.vectors(*proposals) if space else object_vectors[:0],
        readable=readable,
        trust=trust,
        confused=confused,
        unsure=np.array(unsure),
    )


def _ranked(parts: list[Doubts]) -> Doubts:
    """The likeliest first. An object is listed once, under its likeliest fault."""
    doubts = Doubts(*map(np.concatenate, zip(*parts, strict=True)))
    doubts = doubts.take(doubts.score >= _LEAST_SCORE)
    doubts = doubts.take(np.argsort(-doubts.score, kind="stable"))
    kept = doubts.object == NO_ROW
    kept[np.unique(doubts.object, return_index=True)[1]] = True
    return doubts.take(kept)


def _image_vectors(pictures: Array) -> Array:
    basis = Basis.fit(sample_of(pictures).astype(np.float32), _IMAGE_VECTOR_LENGTH)
    parts = [unit(basis.project(pictures[part])) for part in slices(len(pictures))]
    return np.concatenate(parts, dtype=np.float16)
