"""The features of a dataset's pictures and boxes, which are kept on disk as they are made."""

from __future__ import annotations

import hashlib
import io
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import cv2
import numpy as np

from inspector.common.errors import ImageError
from inspector.common.parallel import Progress, map_chunks, ranges
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.errors import size_fault
from inspector.datasets.schema import NO_ROW
from inspector.embeddings.backbone import Backbone
from inspector.embeddings.store import FeatureStore, Key, store_folder
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats, Ints
from inspector.structures.images import read_header

_CROP_MARGIN = 0.1  # of a box's side, on each side
_PICTURES_A_CHUNK = 4
_MB_A_PICTURE, _MB_A_CROP = 0.3, 0.002  # in the cache, with the default model
_WORTH_A_NOTICE_S = 10


def picture_digests(data: Dataset, progress: Progress | None = None) -> list[bytes]:
    """A hash of each image's file. It is b"" for one that is absent or not of its declared size."""

    def digest(index: int) -> bytes:
        with suppress(ImageError):
            content = data.image_bytes(index)
            if not size_fault(data, index, read_header(content)):
                return hashlib.sha256(content).digest()[:16]
        return b""

    digests: list[bytes] = []
    chunks = ranges(len(data), 64)
    with closing(map_chunks(lambda _, chunk: [*map(digest, chunk)], None, chunks)) as results:
        for chunk_digests in results:
            digests += chunk_digests
            if progress:
                progress(len(digests), len(data))
    return digests


class _Job(NamedTuple):
    """What the cache lacks of one picture."""

    image: int
    needs_picture: bool
    boxes: Floats  # (K, 4) px


class Features:
    """A backbone's features, found by a picture's content and a box's corners.

    Call `make` before reading them. An image that `make` could not decode loses its digest.
    """

    def __init__(self, data: Dataset, backbone: Backbone, digests: list[bytes]) -> None:
        self.data, self.digests, self._backbone = data, list(digests), backbone
        self._store = FeatureStore(backbone.identity)
        self._store.reserve(filter(None, digests))

    def close(self) -> None:
        self._store.close()

    def make(
        self,
        images: Ints,
        corners: Floats,
        progress: Progress | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        """Embed every picture, and the (K, 4) boxes on the (K,) `images`, unless they are cached.

        `notify` is told what will be downloaded, and then how long the work should take.
        """
        if not (jobs := list(self._jobs(images, corners))):
            return
        if (notice := self._backbone.download_notice()) and notify:
            notify(notice)
        self._backbone.crop_side  # noqa: B018  (loads the model once, before the threads need it)
        chunks = [jobs[part.start : part.stop] for part in ranges(len(jobs), _PICTURES_A_CHUNK)]
        started, done = time.monotonic(), 0
        with closing(map_chunks(Features._cut_out, self, chunks)) as results:
            for chunk, (pictures, crops, undecodable) in zip(chunks, results, strict=True):
                self._embed(pictures, crops)
                for image in undecodable:
                    self.digests[image] = b""
                done += len(chunk)
                is_timed = done == 2 * _PICTURES_A_CHUNK
                if notify and is_timed and (said := _estimate(jobs, done, started)):
                    notify(said)
                if progress:
                    progress(done, len(jobs))

    def picture(self, image: int) -> Array:
        """(2D,) the features of a whole picture."""
        return self._read(image, b"picture")

    def grid(self, image: int) -> Array:
        """float32 (rows, columns, D) the features of a picture's patches."""
        grid: Array = self._read(image, b"grid") * self._read(image, b"steps")
        return grid

    def crops(self, images: Ints, corners: Floats) -> Array:
        """float32 (K, 2D) the features of the (K, 4) boxes on the (K,) `images`."""
        keys = map(self._crop_key, images.tolist(), corners)
        return np.array([np.frombuffer(self._store[key], np.float16) for key in keys], np.float32)

    def regions(self, images: Ints, corners: Floats) -> Array:
        """float32 (K, D) the mean of the whole picture's patches under each of the (K, 4) boxes.

        These have seen the surroundings, which are often all that tells a small object's class.
        """
        means, loaded = {}, NO_ROW
        for position in np.argsort(images, kind="stable").tolist():
            if images[position] != loaded:
                loaded = images[position]
                grid = self.grid(loaded)
                shape = np.array(grid.shape[1::-1])
            box = corners[position] * np.tile(shape / self.data.sizes[loaded], 2)
            x1, y1 = low = np.clip(np.floor(box[:2]), 0, shape - 1).astype(int)
            x2, y2 = np.clip(np.ceil(box[2:]), low + 1, shape).astype(int)
            means[position] = grid[y1:y2, x1:x2].mean(axis=(0, 1))
        return np.array([means[position] for position in range(len(images))])

    def _jobs(self, images: Ints, corners: Floats) -> Iterator[_Job]:
        order = np.argsort(images, kind="stable")
        bounds = np.searchsorted(images[order], np.arange(len(self.digests) + 1))
        for image, digest in enumerate(self.digests):
            if digest:
                wanted = corners[order[bounds[image] : bounds[image + 1]]]
                lacking = wanted[[self._crop_key(image, box) not in self._store for box in wanted]]
                needs_picture = (digest, b"picture") not in self._store
                if needs_picture or len(lacking):
                    yield _Job(image, needs_picture, lacking)

    def _cut_out(self, jobs: list[_Job]) -> tuple[dict[bytes, Array], dict[Key, Array], list[int]]:
        """The network's inputs: pictures by digest and crops by key. Last come failed images."""
        pictures, crops, undecodable = {}, {}, []
        side = self._backbone.crop_side
        for image, needs_picture, corners in jobs:
            try:
                pixels = self.data.read_image(image)
            except ImageError:
                undecodable.append(image)
                continue
            if needs_picture:
                size = self._backbone.input_size(*pixels.shape[1::-1])
                pictures[self.digests[image]] = _resized(pixels, size)
            for box in corners:
                crops[self._crop_key(image, box)] = _resized(_around(pixels, box), (side, side))
        return pictures, crops, undecodable

    def _embed(self, pictures: dict[bytes, Array], crops: dict[Key, Array]) -> None:
        """Run the network, and store its output in one transaction."""
        entries = {}
        for digest, pixels in pictures.items():
            (whole,), (grid,) = self._backbone.features(pixels[None])
            # One byte a value halves the cache. Each channel has its own step, as a few are large.
            steps = np.abs(grid).max(axis=(0, 1)).clip(1e-6) / 127
            entries[digest, b"grid"] = _packed(np.rint(grid / steps).astype(np.int8))
            entries[digest, b"steps"] = _packed(steps)
            entries[digest, b"picture"] = _packed(np.r_[whole, grid.mean(axis=(0, 1))])
        if crops:
            wholes, grids = self._backbone.features(np.stack(list(crops.values())))
            rim = grids.shape[1] // 4  # the rim of a crop shows mostly its surroundings
            middles = grids[:, rim : -rim or None, rim : -rim or None].mean(axis=(1, 2))
            vectors = np.hstack([wholes, middles]).astype(np.float16)
            entries |= {key: vector.tobytes() for key, vector in zip(crops, vectors, strict=True)}
        self._store.update(entries)

    def _crop_key(self, image: int, box: Floats) -> Key:
        return self.digests[image], _window(box, self.data.sizes[image]).tobytes()

    def _read(self, image: int, name: bytes) -> Array:
        array: Array = np.load(io.BytesIO(self._store[self.digests[image], name]))
        return array


def _packed(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def _window(box: Floats, size: Array) -> Ints:
    """(4,) the whole pixels of a box and its margin that lie within a picture of `size` (W, H)."""
    margin = _CROP_MARGIN * boxes.sides(box)
    low = np.clip(np.rint(box[:2] - margin), 0, size - 1)
    high = np.clip(np.rint(box[2:] + margin), low + 1, size)
    return np.concatenate([low, high]).astype(np.int32)


def _around(pixels: Array, box: Floats) -> Array:
    x1, y1, x2, y2 = _window(box, np.array(pixels.shape[1::-1]))
    return pixels[y1:y2, x1:x2]


def _resized(pixels: Array, size: tuple[int, int]) -> Array:
    shrinks = size[0] * size[1] < pixels.shape[0] * pixels.shape[1]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def _estimate(jobs: list[_Job], done: int, started: float) -> str:
    """A sentence on the work, judged by its first `done` jobs, or "" if it will soon be over."""
    crops_a_picture = 20  # about as many cost as much as one whole picture
    costs = [job.needs_picture * crops_a_picture + len(job.boxes) for job in jobs]
    seconds = (time.monotonic() - started) * sum(costs) / sum(costs[:done])
    if seconds < _WORTH_A_NOTICE_S:
        return ""
    minutes = math.ceil(seconds / 60)
    pictures, crops = sum(job.needs_picture for job in jobs), sum(len(job.boxes) for job in jobs)
    megabytes = max(pictures * _MB_A_PICTURE + crops * _MB_A_CROP, 1)
    return (
        f"Embedding {counted(pictures, 'picture')} and {counted(crops, 'crop')} should take about"
        f" {counted(minutes, 'minute')}, and {megabytes:,.0f} MB in {store_folder()}."
        " If you stop it, the next run goes on from there."
    )
