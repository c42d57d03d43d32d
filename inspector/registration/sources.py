"""Loads a dataset's photos and their features, and keeps the index of those in the cache."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Generator
from contextlib import closing, suppress
from functools import cached_property, lru_cache

import cv2
import numpy as np

from inspector.common.disk_cache import DiskCache
from inspector.common.errors import ImageError, InspectorError
from inspector.common.parallel import Progress, map_chunks
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.schema import NO_ROW
from inspector.registration.alignment import band_of
from inspector.registration.features import Features, detect, grey_of, shrunk
from inspector.registration.index import Entries, FeatureIndex, Vocabulary
from inspector.structures.arrays import Array, Floats
from inspector.structures.images import decode_image, read_header

MAX_INDEXED = 200_000  # images

_VERSION = 1  # the cached index's version; raise it when the features or the index change
_INDEXES = DiskCache("indexes", ".npz", max_entries=8)
_SIDE = 400  # the longer side at which an ordinary photo is indexed, in px
_MIN_ZOOM, _MAX_SIDE = 0.4, 2000  # a large photo is served in crops, so it keeps more detail
_ALL_FEATURES = 2_000_000  # the index's budget, which is shared among the images
_MIN_DENSITY, _MAX_DENSITY = 200, 700  # bounds on an image's features per `_SIDE`² px
_EDGES_SIDE = 160
_EXAMPLES = 200  # images that the vocabulary is learnt from
_IMAGES_PER_CHUNK = 16


class Sources:
    def __init__(self, data: Dataset, progress: Progress | None = None) -> None:
        self.data, self._progress = data, progress
        self.picture = lru_cache(maxsize=16)(self._picture)
        self.edges = lru_cache(maxsize=1024)(self._edges)
        self.features = lru_cache(maxsize=16)(self._features)

    @cached_property
    def index(self) -> FeatureIndex:
        if len(self.data) > MAX_INDEXED:
            raise InspectorError(
                f"searching {len(self.data):,} images passes the limit of {MAX_INDEXED:,};"
                " select a part of the dataset, or give each sample its file's `path`"
            )
        key = f"{_VERSION}-{files_stamp(self.data)}"
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return _load(key)
        index = self._build()
        with suppress(OSError):  # a full or read-only cache only costs time
            _store(key, index)
        return index

    def _picture(self, image: int, side: float = 2 * _MAX_SIDE) -> Array | None:
        """Load an image as uint8 (h, w, 3) RGB, at least `side` px long if the file is that large.

        Returns None if the file is unreadable, or has another size than its labels say.
        """
        with suppress(ImageError):
            content = self.data.image_bytes(image)
            header = read_header(content)
            if header[:2] == tuple(self.data.sizes[image]):
                shrink = max(n for n in (1, 2, 4, 8) if n == 1 or max(header[:2]) >= n * side)
                return decode_image(content, shrink=shrink, header=header)
        return None

    def _edges(self, image: int) -> Floats:
        """(h, w) an image's mid frequencies at a small size, or zeros if it is unreadable."""
        size, picture = self.data.sizes[image], self._picture(image, _EDGES_SIDE)
        width, height = np.ceil(size * _EDGES_SIDE / size.max()).astype(int).tolist()
        grey = np.zeros((1, 1), np.uint8) if picture is None else grey_of(picture)
        return band_of(cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA))

    def _features(self, image: int, detail: float = 1, density: int = _MAX_DENSITY) -> Features:
        """Detect an image's features. `detail` multiplies the size at which it is examined."""
        size = self.data.sizes[image]
        side = min(max(_SIDE, _MIN_ZOOM * size.max()) * detail, _MAX_SIDE)
        picture = self._picture(image, side)
        grey = np.zeros((1, 1), np.uint8) if picture is None else shrunk(grey_of(picture), side)
        return detect(grey, size, round(density * max(grey.size / _SIDE**2, 1)))

    def _build(self) -> FeatureIndex:
        count = len(self.data)
        density = int(np.clip(_ALL_FEATURES / count, _MIN_DENSITY, _MAX_DENSITY))
        chosen = np.unique(np.linspace(0, count - 1, _EXAMPLES).astype(int)).tolist()
        examples: dict[int, Features] = {}
        entries: list[Entries] = []

        def described(_: None, images: list[int]) -> list[Features]:
            return [examples.get(at) or self._features(at, 1, density) for at in images]

        def each(images: list[int]) -> closing[Generator[list[Features]]]:
            starts = range(0, len(images), _IMAGES_PER_CHUNK)
            chunks = (images[start : start + _IMAGES_PER_CHUNK] for start in starts)
            return closing(map_chunks(described, None, chunks))

        def report() -> None:
            if self._progress:
                self._progress(max(len(examples), len(entries)), count)

        with each(chosen) as chunks:
            for chunk in chunks:
                examples.update(zip(chosen[len(examples) :], chunk, strict=False))
                report()
        vocabulary = Vocabulary.learn(list(examples.values()), count)
        with each(list(range(count))) as chunks:
            for chunk in chunks:
                entries += map(vocabulary.entries, chunk)
                report()
        return FeatureIndex.of(vocabulary, entries)


def files_stamp(data: Dataset) -> str:
    """A hash that changes with a dataset's image files, and not with its labels."""
    digest = hashlib.sha256(data.sizes.tobytes())
    names = "root", "key", "label_file", "path", "binary", "instance"
    columns = [data.tables.images[name].to_pylist() for name in names]
    readers = {root: Files(root) for root in set(columns[0])}
    for root, key, label_file, *paths in zip(*columns, strict=True):
        holders = paths if key == NO_ROW else [label_file]  # packed pictures lie in the label file
        stamps = [readers[root].stamp(path) for path in holders if path]
        digest.update(ascii((root, key, paths, holders, stamps)).encode())
    return digest.hexdigest()[:32]


def _load(key: str) -> FeatureIndex:
    with np.load(_INDEXES.path(key)) as stored:
        vocabulary = Vocabulary(stored["mean"], stored["words"], stored["planes"])
        columns = [stored[name] for name in ("offsets", "images", "signatures", "frames")]
    _INDEXES.mark_used(key)
    return FeatureIndex(vocabulary, *columns)


def _store(key: str, index: FeatureIndex) -> None:
    arrays = vars(index.vocabulary) | vars(index)
    del arrays["vocabulary"]
    with _INDEXES.storing(key) as file:
        np.savez(file, **arrays)
