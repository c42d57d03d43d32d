"""The `Dataset` class: images and objects as columns, with shapes and pixels read on demand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets import keypoints, labelmaps
from inspector.datasets.documents import Documents
from inspector.datasets.editing.frames import edited
from inspector.datasets.errors import ImageSizeError, size_fault
from inspector.datasets.files import AnyPath, Facts, Files
from inspector.datasets.formats import FORMATS
from inspector.datasets.identity import fingerprint_of
from inspector.datasets.schema import NO_ROW, column, place_in
from inspector.datasets.shapes import parse_polygons, parse_rle, rectangles_of
from inspector.datasets.tables import Tables, chosen_rows
from inspector.datasets.views import attribute_frame, image_frame, object_frame
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Array, Bools, Floats, Ints, gather_runs, offsets_of
from inspector.structures.images import decode_image, read_header
from inspector.structures.keypoints import NO_PAIR
from inspector.structures.polygons import Polygons, ShapeKind
from inspector.structures.skeleton import Skeleton

if TYPE_CHECKING:
    from inspector.datasets.editing.changes import Edited
    from inspector.datasets.read.cache import Entry

_COPIES_ON_WRITE = not pd.__version__.startswith("2.")  # so a shallow copy protects its original
_RECTANGLES_PER_PASS = 20_000  # bounds the memory that parsing rotated boxes takes


class Dataset:
    """A set of I images and N objects, in the order of their files. It never changes.

    Get one from `open_dataset` or `from_frames`. The arrays are read-only views of Arrow columns,
    so threads and forked workers share them. Each use of `images`, `objects` or `attributes` gives
    a new DataFrame, so assigning to one does not change the dataset. Pass an edited DataFrame to
    `replace` instead.

    Example:
        data = inspector.open_dataset("sample_data/scenes")
        print(data.objects["label"].value_counts())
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
        self.num_classes = len(tables.listed_classes)  # later names are used, but in no class list
        self.opened_with = opened_with  # keywords for `open_dataset`; None for a selection
        self.origins = origins  # each opened path's root, and the state of its files then
        objects = tables.objects
        self.sizes: Ints = column(tables.images, "size")  # (I, 2) width, height
        # (I,) True where some or all of an image's labels could not be read
        self.unparsed: Bools = column(tables.images, "unparsed").view(bool)
        self.boxes: Floats = column(objects, "box")  # (N, 4) x1, y1, x2, y2 in pixels
        self.classes: Ints = column(objects, "class")  # (N,) position in `class_names`
        self.image_of: Ints = column(objects, "image")
        self.crowd: Bools = column(objects, "crowd").view(bool)
        self.ignore: Bools = column(objects, "ignore").view(bool)
        self.difficult: Bools = column(objects, "difficult").view(bool)
        # As the file gives it, or else the shape's area.
        self.area: Floats = column(objects, "area")
        self.score: Floats = column(objects, "score")  # NaN where there is none
        self.kinds: Ints = column(objects, "kind")  # ShapeKind
        self.layers: Ints = column(objects, "layer")  # a higher one covers a lower one
        self.edited: Edited | None = None  # set if saved edits were applied
        self._cached = cached
        self._image_columns = {name: tables.images[name] for name in tables.images.column_names}

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        counts = f"{len(self):,} images, {len(self.boxes):,} objects"
        return f"<Dataset {self.format}: {counts}, {len(self.class_names):,} classes>"

    def _repr_html_(self) -> str:
        return str(import_module("inspector.visualization.notebook").dataset_html(self))

    def __reduce__(self) -> tuple[Callable[..., Dataset], tuple[Any, ...]]:
        if self._cached and self._cached.is_stored():
            return _from_cache, (self._cached,)
        return Dataset, (self.tables, None, self.opened_with)

    @property
    def images(self) -> pd.DataFrame:
        """A table with one row per image: path, width, height, split, source and id."""
        return self._image_frame.copy(deep=not _COPIES_ON_WRITE)

    @property
    def objects(self) -> pd.DataFrame:
        """A table with one row per object: its image, label, box, flags, area, score, text, id,
        kind and track.
        """
        return self._object_frame.copy(deep=not _COPIES_ON_WRITE)

    @property
    def attributes(self) -> pd.DataFrame:
        """A table with one row per object and one column per attribute in the label files.

        The attributes are parsed on first use.
        """
        return self._attribute_frame.copy(deep=not _COPIES_ON_WRITE)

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
        """The largest number of keypoints that an object or a class has, or 0 if there are none."""
        declared = list(map(len, self.skeletons.values()))
        return max(*declared, int(self.keypoint_counts.max())) if declared else 0

    @cached_property
    def skeletons(self) -> dict[str, Skeleton]:
        """The skeleton of each class that has keypoints, by class name.

        Points that the files do not name are named by their numbers.
        """
        return keypoints.skeletons_of(self.tables)

    @cached_property
    def keypoint_pairs(self) -> Ints:
        """(classes, max_keypoints) the keypoint that each one swaps with in a flip, or NO_PAIR."""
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
        """Whether the labels give each pixel a class, as semantic and panoptic masks do."""
        are_masks = bool(len(self.kinds)) and bool((self.kinds == ShapeKind.MASK).all())
        if not are_masks or {"masks", "coco-panoptic"} & set(self.format.split("+")):
            return are_masks
        # Packed masks have one object a class.
        pairs = self.image_of * len(self.class_names) + self.classes
        return self.format == "shards" and len(np.unique(pairs)) == len(pairs)

    @cached_property
    def sides(self) -> Floats:
        """(N, 2) each object's width and height in pixels, or a rotated box's long and short
        side.
        """
        return self.sides_of(slice(None))

    def sides_of(self, rows: Ints | slice) -> Floats:
        """(len(rows), 2) the `sides` of only these objects."""
        sides = boxes.sides(self.boxes[rows])
        if len(turned := np.flatnonzero(self.kinds[rows] == ShapeKind.ROTATED)):
            numbers = (
                np.arange(len(self.boxes))[rows] if isinstance(rows, slice) else np.asarray(rows)
            )
            for part in np.array_split(turned, len(turned) // _RECTANGLES_PER_PASS + 1):
                sides[part] = rectangles.measure(self.corners_of(numbers[part]))[0]
        return sides

    @property
    def background(self) -> str:
        """The name of value 0 in the dataset's class maps, or "" if 0 is its first class."""
        return self.tables.background

    @cached_property
    def documents(self) -> Documents:
        return Documents(self.tables)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the labels, sizes and file names, which stays the same if the dataset moves."""
        return fingerprint_of(self)

    def select(self, images: ArrayLike | None = None, objects: ArrayLike | None = None) -> Dataset:
        """Return a dataset with only some of the images or objects.

        Rows are numbered anew, and the class list stays as it is. An image that loses all its
        objects is kept. An object whose image is left out is left out too.

        Args:
            images: The rows of `images` to keep, or a boolean mask over them. By default, all.
            objects: The rows of `objects` to keep, or a boolean mask over them. By default, all.

        Example:
            cars = data.select(objects=data.objects["label"] == "car")
        """
        image_rows = chosen_rows(images, len(self), "images")
        return Dataset(
            self.tables.take(image_rows, chosen_rows(objects, len(self.boxes), "objects"))
        )

    def replace(
        self, images: pd.DataFrame | None = None, objects: pd.DataFrame | None = None
    ) -> Dataset:
        """Return a dataset made from edited copies of the `images` and `objects` tables.

        Rows are matched with the old ones by their index. A row that is missing is deleted, and a
        deleted image takes its objects with it. A new row of `objects` becomes a box. An object
        keeps what the table does not show, such as its polygon and attributes.

        Args:
            images: An edited copy of `images`, or None to keep them as they are.
            objects: An edited copy of `objects`, or None to keep them as they are.

        Example:
            held_out = data.replace(images=data.images.assign(split="val"))
        """
        return Dataset(edited(self.tables, images, objects))

    def rows_of(self, images: Ints) -> tuple[Ints, Ints]:
        """Return the rows of the objects on these images, and how many objects each image has.

        Args:
            images: Rows of `images`. The objects come image by image, in this order.

        Example:
            rows, counts = data.rows_of([0, 1])
        """
        order, offsets = self._by_image
        positions, bounds = gather_runs(offsets, np.asarray(images, np.int64))
        return order[positions], np.diff(bounds)

    def texts(self, rows: ArrayLike) -> list[str]:
        """The transcription of each of these objects, or "" where it has none."""
        texts: list[str] = self.tables.objects["text"].take(np.asarray(rows, np.int64)).to_pylist()
        return texts

    def polygons(self, rows: Ints) -> Polygons:
        """Return the outlines of these objects, without any ring that is malformed.

        An object that has no usable ring gets the kind BOX.

        Args:
            rows: Rows of `objects`.

        Example:
            rings = data.polygons([7]).rings(0)
        """
        rows = np.asarray(rows, np.int64)
        return parse_polygons(self.shape_texts(rows), self.kinds[rows])[0]

    def shape_texts(self, rows: Ints) -> list[bytes]:
        """The shape of each of these objects as COCO's "segmentation" in JSON, or b"" for a box."""
        return self.documents.shapes(rows)

    def mask(self, row: int) -> Bools:
        """Return an object's pixels as a boolean (H, W) array of its image's size.

        A box is filled, and a line is one pixel wide.

        Args:
            row: The object's row in `objects`.

        Example:
            pixels = data.read_image(data.objects["image"][7])[data.mask(7)]
        """
        (text,) = self.shape_texts(self._checked_row(row))
        size = self._known_size(self.image_of[row])
        return labelmaps.object_mask(text, self.kinds[row], self.boxes[row], size, thickness=1)

    def corners(self, row: int) -> Floats:
        """Return an object's four corners as a (4, 2) array of x, y in pixels.

        A polygon or a mask gives the corners of the tightest rotated rectangle around it.

        Args:
            row: The object's row in `objects`.

        Example:
            centre = data.corners(7).mean(axis=0)
        """
        corners: Floats = self.corners_of(self._checked_row(row))[0]
        return corners

    def corners_of(self, rows: Ints) -> Floats:
        """(len(rows), 4, 2) the `corners` of several objects at once."""
        rows = np.asarray(rows, np.int64)
        corners, is_fitted = self._fitted_corners
        if len(new := np.unique(rows[~is_fitted[rows]])):
            shapes = self.shape_texts(new), self.kinds[new], self.boxes[new]
            corners[new] = rectangles_of(*shapes, self.sizes[self.image_of[new]])
            is_fitted[new] = True  # last, so that another thread never reads half a result
        return corners[rows]

    @cached_property
    def _fitted_corners(self) -> tuple[Floats, Bools]:
        """The (N, 4, 2) `corners` that were asked for so far, and which those are."""
        return np.empty((len(self.boxes), 4, 2)), np.zeros(len(self.boxes), bool)

    def keypoints(self, row: int) -> Floats:
        """Return an object's keypoints as a (K, 3) array of x, y and mark.

        A mark is 0 for unlabelled, 1 for hidden and 2 for visible. K is 0 if the object has no
        keypoints.

        Args:
            row: The object's row in `objects`.

        Example:
            visible = data.keypoints(7)[:, 2] == 2
        """
        points: Floats = self.keypoints_of(self._checked_row(row))[0, : self.keypoint_counts[row]]
        return points

    def keypoints_of(self, rows: Ints) -> Floats:
        """(len(rows), max_keypoints, 3) the `keypoints` of several objects, padded with zeros."""
        column = self.tables.objects["keypoints"].take(np.asarray(rows, np.int64))
        return keypoints.padded(column, self.max_keypoints)

    def void(self, index: int) -> Bools | None:
        """Return an (H, W) mask of the pixels that an image's class map leaves unlabelled.

        Returns None if there are no such pixels.

        Args:
            index: The image's row in `images`.
        """
        text = self._image_columns["void"][index].as_py()
        return labelmaps.stretched(parse_rle(text), self._known_size(index)) if text else None

    def lane_maps(self, index: int, thickness: int = 5) -> tuple[Array, Array, Ints]:
        """Return an image's binary lane map, its instance map, and each lane's value in the latter.

        Both maps are uint8 (H, W). If the dataset has map files, they keep their own sizes and
        values. Otherwise the maps are drawn from the objects' shapes.

        Args:
            index: The image's row in `images`.
            thickness: The width in pixels with which lines are drawn.

        Example:
            binary, instance, values = data.lane_maps(0)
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
        """Return the path of the image in row `index` of `images`."""
        return self._cell("path", index)

    def place(self, row: int) -> str:
        """Describe where an object is written, such as "labels/a.txt, line 3"."""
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
                finally:  # if the file was rewritten, the key points to another picture
                    files.require_unchanged(file, self._cell("stamp", index))
            return files.read(self._cell(part, index))
        except DatasetError as error:
            raise ImageError(str(error)) from error

    def read_image(self, index: int, *, alpha: bool = False, shrink: int = 1) -> Array:
        """Decode an image to uint8 (H, W, 3) RGB, turned as its EXIF tag says.

        Args:
            index: The image's row in `images`.
            alpha: Whether to give RGBA instead.
            shrink: With 2, 4 or 8, each side of a JPEG is divided by this and rounded up, which
                decodes faster. Other formats ignore it.

        Example:
            height, width, _ = data.read_image(0).shape
        """
        if not -len(self) <= index < len(self):
            raise DatasetError(f"there is no image {index} among {len(self):,}")
        path, content = self.path(index), self.image_bytes(index)
        header = read_header(content, path)
        if fault := size_fault(self, index, header):
            raise ImageSizeError(fault)
        return decode_image(content, path, alpha=alpha, shrink=shrink, header=header)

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
        """The object rows sorted by image, and the offset at which each image's rows start."""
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

    def _checked_row(self, row: int) -> Ints:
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


def unedited(data: Dataset) -> Dataset:
    """The dataset as its files have it, before any saved edit."""
    return data.edited.source if data.edited else data


def _from_cache(entry: Entry) -> Dataset:
    return Dataset(entry.reload(), entry, entry.request.keywords())
