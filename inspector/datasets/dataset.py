"""The dataset: images and objects as columns, with shapes and pixels read on demand."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets import keypoints, labelmaps
from inspector.datasets.documents import Documents
from inspector.datasets.editing.frames import edited
from inspector.datasets.errors import ImageSizeError
from inspector.datasets.files import AnyPath, Facts, Files, base_name
from inspector.datasets.formats import FORMATS
from inspector.datasets.read.builder import Builder
from inspector.datasets.schema import NO_ROW, column, place_in
from inspector.datasets.shapes import parse_polygons, parse_rle, rectangles_of
from inspector.datasets.tables import Tables
from inspector.datasets.views import attribute_frame, image_frame, object_frame
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Array, Bools, Floats, Ints, gather_runs, offsets_of
from inspector.structures.images import Header, decode_image, read_header
from inspector.structures.keypoints import NO_PAIR
from inspector.structures.polygons import Polygons, ShapeKind
from inspector.structures.skeleton import Skeleton

if TYPE_CHECKING:
    from inspector.datasets.editing.changes import Edited
    from inspector.datasets.read.cache import Entry

_ROWS_A_DIGEST = 20_000  # saved loader states hold fingerprints, so this never changes


class Dataset:
    """I images and N objects, in the order of their files. It never changes once made.

    The arrays are read-only views of Arrow columns, so threads and forked workers share them.
    Each use of `images`, `objects` or `attributes` gives a new DataFrame, which copies a column
    only when it is edited. pandas itself warns of an assignment to one that is not kept.
    """

    def __init__(
        self,
        tables: Tables,
        cached: Entry | None = None,
        opened_with: dict[str, Any] | None = None,
        origins: Sequence[tuple[AnyPath | None, Facts]] = (),
    ) -> None:
        self.tables = tables
        self.format = tables.format
        self.class_names = list(tables.class_names)
        self.num_classes = len(tables.listed_classes)  # any names after these are strays
        self.opened_with = opened_with  # keywords for `open_dataset`; None for a selection
        self.origins = origins  # for each path opened: its root, and what its files were like
        objects = tables.objects
        self.sizes: Ints = column(tables.images, "size")  # (I, 2) width, height
        # (I,) its labels could not be read, wholly or in part, so its objects are unknown
        self.unparsed: Bools = column(tables.images, "unparsed").view(bool)
        self.boxes: Floats = column(objects, "box")  # (N, 4) x1, y1, x2, y2 in pixels
        self.classes: Ints = column(objects, "class")  # (N,) position in `class_names`
        self.image_of: Ints = column(objects, "image")
        self.crowd: Bools = column(objects, "crowd").view(bool)
        self.ignore: Bools = column(objects, "ignore").view(bool)
        self.difficult: Bools = column(objects, "difficult").view(bool)
        self.area: Floats = column(objects, "area")  # as written, or else the shape's
        self.score: Floats = column(objects, "score")  # NaN where there is none
        self.kinds: Ints = column(objects, "kind")  # ShapeKind
        self.layers: Ints = column(objects, "layer")  # a higher one covers a lower one
        self.edited: Edited | None = None  # how it came from its source, if by a file of edits
        self._cached = cached
        self._image_columns = {name: tables.images[name] for name in tables.images.column_names}

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        counts = f"{len(self):,} images, {len(self.boxes):,} objects"
        return f"<Dataset {self.format}: {counts}, {len(self.class_names):,} classes>"

    def __reduce__(self) -> tuple[Callable[..., Dataset], tuple[Any, ...]]:
        if self._cached and self._cached.is_stored():
            return _from_cache, (self._cached,)
        return Dataset, (self.tables, None, self.opened_with)

    @property
    def images(self) -> pd.DataFrame:
        """A row an image: path, width, height, split, source, id."""
        return self._image_frame.copy(deep=False)

    @property
    def objects(self) -> pd.DataFrame:
        """A row an object: image, label, corners, flags, area, score, text, id, kind, track."""
        return self._object_frame.copy(deep=False)

    @property
    def attributes(self) -> pd.DataFrame:
        """A row an object, and a column for each attribute in the files. Parsed on first use."""
        return self._attribute_frame.copy(deep=False)

    @cached_property
    def stray(self) -> Bools:
        """(N,) which objects have a class that is not in their dataset's class list."""
        return self.classes >= self.num_classes

    @cached_property
    def keypoint_counts(self) -> Ints:
        """(N,) how many keypoints each object has, labelled or not."""
        return keypoints.counts_of(self.tables.objects["keypoints"])

    @cached_property
    def max_keypoints(self) -> int:
        """The most keypoints of any object or class; 0 in a dataset without them."""
        declared = list(map(len, self.skeletons.values()))
        return max(*declared, int(self.keypoint_counts.max())) if declared else 0

    @cached_property
    def skeletons(self) -> dict[str, Skeleton]:
        """The skeleton of each class that has keypoints, by name. Unnamed points get numbers."""
        column = self.tables.objects["keypoints"]
        if column.null_count == len(column):
            return {}
        most = np.zeros(len(self.class_names), np.int64)
        np.maximum.at(most, self.classes, self.keypoint_counts)
        known = self.tables.skeletons
        return {
            name: known.get(name) or Skeleton.numbered(count)
            for name, count in zip(self.class_names, most.tolist(), strict=True)
            if count or name in known
        }

    @cached_property
    def keypoint_pairs(self) -> Ints:
        """(classes, max_keypoints) which point each becomes in a mirror image, or NO_PAIR."""
        pairs = np.tile(np.arange(self.max_keypoints), (len(self.class_names), 1))
        for class_pairs, name in zip(pairs, self.class_names, strict=True):
            if skeleton := self.skeletons.get(name):
                class_pairs[: len(skeleton)] = skeleton.mirror or NO_PAIR
        return pairs

    @cached_property
    def has_rotated(self) -> bool:
        return bool((self.kinds == ShapeKind.ROTATED).any())

    @cached_property
    def is_semantic(self) -> bool:
        """Whether its labels are a class for each pixel, as masks and panoptic segments are."""
        are_masks = bool(len(self.kinds)) and bool((self.kinds == ShapeKind.MASK).all())
        if not are_masks or {"masks", "coco-panoptic"} & set(self.format.split("+")):
            return are_masks
        pairs = self.image_of * len(self.class_names) + self.classes  # as after `pack`
        return self.format == "shards" and len(np.unique(pairs)) == len(pairs)

    @cached_property
    def sides(self) -> Floats:
        """(N, 2) px: width and height or, of a rotated box, its long and short side."""
        return self.sides_of(slice(None))

    def sides_of(self, rows: Ints | slice) -> Floats:
        sides = boxes.sides(self.boxes[rows])
        if len(turned := np.flatnonzero(self.kinds[rows] == ShapeKind.ROTATED)):
            numbers = (
                np.arange(len(self.boxes))[rows] if isinstance(rows, slice) else np.asarray(rows)
            )
            for part in np.array_split(turned, len(turned) // _ROWS_A_DIGEST + 1):
                sides[part] = rectangles.measure(self.corners_of(numbers[part]))[0]
        return sides

    @property
    def background(self) -> str:
        """What 0 means in its class maps; "" where it is the first class."""
        return self.tables.background

    @cached_property
    def documents(self) -> Documents:
        return Documents(self.tables)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the labels, sizes and file names, the same wherever the dataset lies."""
        images = self._image_frame
        names = list(map(base_name, images["path"].tolist()))
        digest = hashlib.sha256(repr((self.class_names, names)).encode())
        groups = [pd.factorize(images[name])[0].astype(np.int64) for name in ("split", "source")]
        flags = self.crowd, self.ignore, self.difficult, self.kinds
        for array in (
            self.sizes,
            self.image_of,
            self.classes,
            self.boxes,
            self.area,
            *flags,
            *groups,
        ):
            digest.update(np.ascontiguousarray(array).data)
        digest.update(np.nan_to_num(self.score, nan=-1).data)
        digest.update("\n".join(self.tables.objects["text"].to_pylist()).encode())
        for start in range(0, len(self.boxes), _ROWS_A_DIGEST):
            rows = np.arange(start, min(start + _ROWS_A_DIGEST, len(self.boxes)))
            digest.update(b"\n".join(self.shape_texts(rows)))
        if self.max_keypoints:
            digest.update(repr(list(self.skeletons.items())).encode())
            digest.update(self.keypoint_counts.data)
            for chunk in self.tables.objects["keypoints"].chunks:
                digest.update(chunk.flatten().to_numpy().data)
        digest.update(b"".join(self.tables.images["void"].to_pylist()))
        return digest.hexdigest()[:32]

    def select(self, images: ArrayLike | None = None, objects: ArrayLike | None = None) -> Dataset:
        """A smaller dataset, by rows or boolean masks. Rows are numbered afresh; classes stay.

        An image stays when it loses all its objects, and an object goes when its image does.

        Args:
            images: The rows of `images` to keep, or a mask over them. By default, all.
            objects: The same for `objects`.

        Example:
            cars = data.select(objects=data.objects["label"] == "car")
        """
        image_rows = _chosen_rows(images, len(self), "images")
        return Dataset(
            self.tables.take(image_rows, _chosen_rows(objects, len(self.boxes), "objects"))
        )

    def replace(
        self, images: pd.DataFrame | None = None, objects: pd.DataFrame | None = None
    ) -> Dataset:
        """A dataset from edited copies of the tables, whose rows are matched by their index.

        A row that is left out is deleted, an image with its objects. A new object is a box. All
        the rest of an object, such as its shape and attributes, follows its row.

        Args:
            images: An edited copy of `images`, or None to keep them as they are.
            objects: The same for `objects`.

        Example:
            held_out = data.replace(images=data.images.assign(split="val"))
        """
        return Dataset(edited(self.tables, images, objects))

    def rows_of(self, images: Ints) -> tuple[Ints, Ints]:
        """The object rows of these images, image by image, and how many each image has."""
        order, offsets = self._by_image
        positions, bounds = gather_runs(offsets, np.asarray(images, np.int64))
        return order[positions], np.diff(bounds)

    def texts(self, rows: ArrayLike) -> list[str]:
        """The transcription of each of these objects, or "" where it has none."""
        texts: list[str] = self.tables.objects["text"].take(np.asarray(rows, np.int64)).to_pylist()
        return texts

    def polygons(self, rows: Ints) -> Polygons:
        """The usable rings of these objects, as written. An object without any counts as a BOX."""
        rows = np.asarray(rows, np.int64)
        return parse_polygons(self.shape_texts(rows), self.kinds[rows])[0]

    def shape_texts(self, rows: Ints) -> list[bytes]:
        """The shape of each of these objects as COCO's "segmentation" in JSON, or b"" for a box."""
        return self.documents.shapes(rows)

    def mask(self, row: int) -> Bools:
        """The (H, W) pixels of the object in this row of `objects`.

        A box is filled, and a line is one pixel wide.

        Example:
            pixels = data.read_image(data.objects["image"][7])[data.mask(7)]
        """
        (text,) = self.shape_texts(self._one(row))
        size = self._known_size(self.image_of[row])
        return labelmaps.object_mask(text, self.kinds[row], self.boxes[row], size, thickness=1)

    def corners(self, row: int) -> Floats:
        """The (4, 2) corners, in pixels, of the object in this row of `objects`.

        A shape that is no box gives the tightest rectangle around it.

        Example:
            centre = data.corners(7).mean(axis=0)
        """
        corners: Floats = self.corners_of(self._one(row))[0]
        return corners

    def corners_of(self, rows: Ints) -> Floats:
        """(len(rows), 4, 2), as `corners` gives them."""
        rows = np.asarray(rows, np.int64)
        sizes = self.sizes[self.image_of[rows]]
        return rectangles_of(self.shape_texts(rows), self.kinds[rows], self.boxes[rows], sizes)

    def keypoints(self, row: int) -> Floats:
        """The (K, 3) x, y and mark of each keypoint of the object in this row of `objects`.

        A mark is 0 for unlabelled, 1 for hidden and 2 for visible. K is 0 if it has no keypoints.

        Example:
            visible = data.keypoints(7)[:, 2] == 2
        """
        points: Floats = self.keypoints_of(self._one(row))[0, : self.keypoint_counts[row]]
        return points

    def keypoints_of(self, rows: Ints) -> Floats:
        """(len(rows), max_keypoints, 3). Unlabelled points, all zeros, fill the shorter rows."""
        column = self.tables.objects["keypoints"].take(np.asarray(rows, np.int64))
        return keypoints.padded(column, self.max_keypoints)

    def void(self, index: int) -> Bools | None:
        """(H, W) the pixels that an image's class map leaves unlabelled, if there are any."""
        text = self._image_columns["void"][index].as_py()
        return labelmaps.stretched(parse_rle(text), self._known_size(index)) if text else None

    def lane_maps(self, index: int, thickness: int = 5) -> tuple[Array, Array, Ints]:
        """An image's uint8 (H, W) binary and instance maps, and its objects' instance values.

        Map files keep their own sizes and values. Other shapes are drawn, lines `thickness` wide.
        """
        rows, _ = self.rows_of(np.array([index]))
        if binary := self._cell("binary", index):
            values = column(self.tables.objects, "value")[rows].astype(np.int64)
            return labelmaps.from_files(
                (self.image_bytes(index, "binary"), binary),
                (self.image_bytes(index, "instance"), self._cell("instance", index)),
                values,
            )
        shapes = self.shape_texts(rows), self.kinds[rows], self.boxes[rows]
        return labelmaps.from_shapes(*shapes, self._known_size(index), thickness)

    def path(self, index: int) -> str:
        return self._cell("path", index)

    def has_changed(self) -> bool:
        """Whether opening it again would read other files. A selection or a copy cannot tell."""
        return not all(Files(root).confirm(facts) for root, facts in self.origins)

    def was_read_from(self, path: AnyPath) -> bool:
        """Whether this is one of the dataset's files, under any name: labels, settings or image."""
        if not os.path.isfile(path):  # noqa: PTH113
            return False
        wanted, names = os.stat(path), set(self.tables.other_files)  # noqa: PTH116
        for part in "label_file", "path", "binary", "instance":
            names.update(self.tables.images[part].unique().to_pylist())
        return any(_is_same_file(name, wanted) for name in names)

    def place(self, row: int) -> str:
        """Where an object is written, such as "labels/a.txt, line 3"."""
        image, place = self.image_of[row], place_in(self.tables.objects, row)
        file, format = self._cell("label_file", image), FORMATS.get(self._cell("format", image))
        return f"{file}, {format.unit} {place}" if file and format and place else f"object {row}"

    def image_bytes(
        self, index: int, part: Literal["path", "binary", "instance"] = "path"
    ) -> bytes:
        """The content of an image's file, or of one of its two lane map files."""
        files = Files(self._cell("root", index))
        try:
            if (key := self._keys[index]) != NO_ROW:
                fetch = FORMATS[self._cell("format", index)].fetch
                assert fetch
                file = self._cell("label_file", index)
                try:
                    return fetch(files, file, int(key), part)
                finally:  # in a file that was written anew, the key leads to another picture
                    files.require_unchanged(file, self._cell("stamp", index))
            return files.read(self._cell(part, index))
        except DatasetError as error:
            raise ImageError(str(error)) from error

    def read_image(self, index: int, *, alpha: bool = False, shrink: int = 1) -> Array:
        """Decode an image to uint8 (H, W, 3) RGB, as it is displayed.

        Args:
            index: Its row in `images`.
            alpha: Whether to give RGBA instead.
            shrink: With 2, 4 or 8, a JPEG comes out at ceil(side / shrink). Other files ignore it.

        Example:
            height, width, _ = data.read_image(0).shape
        """
        if not -len(self) <= index < len(self):
            raise DatasetError(f"there is no image {index} among {len(self):,}")
        path, content = self.path(index), self.image_bytes(index)
        header = read_header(content, path)
        if fault := self.size_fault(index, header):
            raise ImageSizeError(fault)
        return decode_image(content, path, alpha=alpha, shrink=shrink, header=header)

    def size_fault(self, index: int, header: Header) -> str:
        """Describe how an image's file differs from its declared size, and the cure; or give ""."""
        declared, actual = self.sizes[index], np.array(header[:2])
        if (declared == actual).all():
            return ""
        fault = "{} is {} × {}, not the declared {} × {}".format(
            self.path(index), *actual, *declared
        )
        rescale = 'scale the labels to it with sizes="rescale" or --sizes rescale'
        keep = 'keep the labels and take its size with sizes="files" or --sizes files'
        if header.orientation > 4 and (declared == actual[::-1]).all():
            return (
                f"{fault}; it seems to have been labelled without its EXIF turn, so remove the tag"
            )
        if not declared.all() or (declared == actual[::-1]).all():
            return f"{fault}; {keep}"
        reach = self.boxes[self.rows_of(np.array([index]))[0], 2:].max(axis=0, initial=0) - 2
        if (reach > declared).any() and (reach <= actual).all():
            return f"{fault}; the labels fit the file, so {keep}"
        same_shape = abs(declared @ (actual[::-1] * (1, -1))) <= max(*declared, *actual)
        if same_shape or (reach > actual).any():
            return f"{fault}; it seems to have been resized after labelling, so {rescale}"
        return f"{fault}; if it was resized after labelling, {rescale}, or else {keep}"

    @cached_property
    def _image_frame(self) -> pd.DataFrame:
        return image_frame(self.tables)

    @cached_property
    def _object_frame(self) -> pd.DataFrame:
        return object_frame(self.tables)

    @cached_property
    def _attribute_frame(self) -> pd.DataFrame:
        rows = np.arange(len(self.boxes))
        return attribute_frame(self.documents.records("objects", rows), len(rows))

    @cached_property
    def _by_image(self) -> tuple[Ints, Ints]:
        source = self.edited.source if self.edited else None
        if source and len(source) == len(self) and np.array_equal(source.image_of, self.image_of):
            return source._by_image
        counts = np.bincount(self.image_of, minlength=len(self))
        # A stable argsort takes five times as long, and every edit waits for this.
        order = np.sort(self.image_of << 32 | np.arange(len(self.image_of))) & 2**32 - 1
        return order, offsets_of(counts)

    @cached_property
    def _keys(self) -> Ints:
        return column(self.tables.images, "key")

    def _one(self, row: int) -> Ints:
        if not -len(self.boxes) <= row < len(self.boxes):
            raise DatasetError(f"there is no object {row} among {len(self.boxes):,}")
        return np.array([row % len(self.boxes)])

    def _cell(self, name: str, index: int) -> str:
        return str(self._image_columns[name][index].as_py())

    def _known_size(self, index: int) -> tuple[int, int]:
        width, height = self.sizes[index].tolist()
        if not width or not height:
            raise ImageError(f"{self.path(index)} has no declared size and cannot be read")
        return width, height


def from_frames(images: pd.DataFrame, objects: pd.DataFrame) -> Dataset:
    """Make a dataset of boxes from tables with the columns of `Dataset.images` and `.objects`.

    Args:
        images: It needs `path`. Without `width` and `height`, the sizes are read from the files.
        objects: It needs `image`, which is a value of the index of `images`, `label`, `x1`, `y1`,
            `x2` and `y2`. Columns of other names become attributes.

    Example:
        box = {"image": 0, "label": "cup", "x1": 10, "y1": 20, "x2": 60, "y2": 90}
        data = from_frames(pd.DataFrame({"path": ["a.jpg"]}), pd.DataFrame([box]))
    """
    return Dataset(edited(Builder().tables(), images, objects))


def _from_cache(entry: Entry) -> Dataset:
    return Dataset(entry.reload(), entry, entry.request.keywords())


def _is_same_file(path: str, status: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.stat(path), status)  # noqa: PTH116
    except (OSError, ValueError):
        return False


def _chosen_rows(choice: ArrayLike | None, count: int, what: str) -> Ints:
    if choice is None:
        return np.arange(count)
    rows = np.atleast_1d(choice)
    if rows.dtype == bool:
        if rows.shape != (count,):
            raise DatasetError(f"a mask for {count:,} {what} has the shape {rows.shape}")
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
        raise DatasetError(f"select {what} by a list of row numbers or a boolean mask")
    rows = rows.astype(np.int64)
    if (outside := rows[(rows < -count) | (rows >= count)]).size:
        raise DatasetError(f"there is no row {outside[0]} among {count:,} {what}")
    rows = np.where(rows < 0, rows + count, rows)
    if len(np.unique(rows)) < len(rows):
        raise DatasetError(f"a row of {what} is selected twice; use concat to repeat data")
    return rows
