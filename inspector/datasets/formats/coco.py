"""COCO JSON: lists of images, annotations and categories, joined by id."""

from __future__ import annotations

import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import AnyStr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.core.arrays import Bools, Ints
from inspector.core.errors import DatasetError
from inspector.core.masks import MAX_COORDINATE
from inspector.datasets.builder import RecordError
from inspector.datasets.formats.coco_ids import (
    id_column,
    id_text,
    join_ids,
    positions_in,
    repeated_rows,
)
from inspector.datasets.formats.coco_records import (
    Annotation,
    Category,
    Columns,
    Image,
    Record,
    columns_of,
    decode_alone,
    decoder,
)
from inspector.datasets.jsonstream import Chunk, JsonStream
from inspector.datasets.reading import MAX_SIDE, NOT_UTF8, Reading, is_number, quoted
from inspector.datasets.shapes import stamp_text
from inspector.datasets.tables import (
    IMAGES,
    NO_ROW,
    OBJECTS,
    Tables,
    agreed_ids,
    join,
    make_table,
)

# A smaller file's shapes are copied, so that its dataset outlives changes to it.
COPY_SHAPES_BELOW = 32 * 2**20

_LISTS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_WRITTEN_ID = re.compile(rb'"id"\s*:\s*"?([\w.-]{1,40})')
_OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")


def recognises(path: Path, head: str) -> bool:
    """A long list of categories may fill the head. A short one alone is some other file."""
    lists = set(_LISTS.findall(head))
    return head.lstrip().startswith("{") and bool(
        lists - {"categories"} or (lists and len(head) > 15_000)
    )


def read(reading: Reading, labels: list[Path]) -> Tables:
    """One file, or one file a split. COCO's files for other tasks yield to its instance files."""
    labels = [path for path in labels if not path.name.startswith(_OTHER_TASKS)] or labels
    return join([_File(reading.fresh(), path).tables() for path in reading.one_a_split(labels)])


class _File:
    """One annotation file on its way to tables."""

    def __init__(self, reading: Reading, path: Path) -> None:
        self.reading = reading
        self.path = path
        self.images: list[Image] = []
        self.categories: list[Category] = []
        self.class_ids: dict[str, str] = {}
        self.chunks: list[Columns] = []
        # These grow in place, where joining the chunks at the end would need twice the memory.
        self.numbers: dict[str, bytearray] = defaultdict(bytearray)
        self._add(columns_of([], None))

    def tables(self) -> Tables:
        self._parse()
        self.images = [image for image in self.images if self._has_name(image)]
        image_ids = id_column([image.id for image in self.images])
        images, objects = self._image_table(image_ids), self._object_table(image_ids)
        tables = self.reading.tables()
        return replace(tables, images=images, objects=objects, class_ids=self.class_ids)

    def _parse(self) -> None:
        files, keys = self.reading.files, set()
        with files.open(self.path) as stream:
            in_place = files.facts.stamps[str(self.path)][0] >= COPY_SHAPES_BELOW
            if json.detect_encoding(stream.read(4)).startswith("utf-8"):
                source = JsonStream(stream, str(self.path))
            else:
                source = JsonStream(io.BytesIO(files.text(self.path).encode()), str(self.path))
                in_place = False
            for key in source.keys():  # noqa: SIM118
                if key not in (b"images", b"categories", b"annotations") or not source.at_list():
                    source.value()
                    continue
                keys.add(key)
                if key == b"images":
                    self.images += self._all(source, Image)
                elif key == b"categories":
                    self.categories += self._all(source, Category)
                else:
                    for records, chunk in self._records(source, Annotation):
                        whole = in_place and chunk.records
                        self._add(columns_of(records, chunk if whole else None))
        if b"images" not in keys:
            raise DatasetError(f'{self.path} is JSON but not COCO: it has no "images" list')

    def _add(self, columns: Columns) -> None:
        for name, values in columns.numbers.items():
            self.numbers[name] += values.tobytes()
        self.chunks.append(columns._replace(numbers={}) if self.chunks else columns)

    def _all(self, source: JsonStream, kind: type[Record]) -> list[Record]:
        return [record for records, _ in self._records(source, kind) for record in records]

    def _records(
        self, source: JsonStream, kind: type[Record]
    ) -> Iterator[tuple[list[Record], Chunk[Record]]]:
        passed = 0
        for chunk in source.chunks(decoder(kind)):
            records = chunk.records.copy()
            passed += len(records)
            for text in chunk.undecoded:
                passed += 1
                records += self._rescue(text, kind, passed)
            yield records, chunk

    def _rescue(self, text: bytes, kind: type[Record], position: int) -> list[Record]:
        """The record of this text if it can be read, with a finding if it is not as written."""
        try:
            records, cause = [decode_alone(text, kind)], ""
            if not text.isascii() and text.decode(errors="replace").encode() != text:
                cause = NOT_UTF8
        except RecordError as error:
            records, cause = [], f"{error}, so it is left out"
        if cause:
            written = _WRITTEN_ID.search(text)
            which = written[1].decode() if written else f"number {position}"
            message = f"{self.path}, {kind.__name__.lower()} {which}: {cause}"
            self.reading.report("bad-record", message)
        return records

    def _has_name(self, image: Image) -> bool:
        if not image.file_name and image.coco_url:
            image.file_name = "/".join(image.coco_url.split("/")[-2:])
        if not image.file_name:
            cause = f"image {image.id}: it has no file_name, so it is left out"
            self.reading.report("bad-record", f"{self.path}, {cause}")
        return bool(image.file_name)

    def _image_table(self, ids: pa.Array) -> pa.Table:
        reading = self.reading
        names = [image.file_name or "" for image in self.images]
        paths = list(map(reading.locator(self.path, names[:: len(names) // 8 + 1]).path, names))
        sizes: list[int] = []
        for row, image in enumerate(self.images):
            size = width, height = image.width, image.height
            if not (type(width) is type(height) is int and 0 < width <= MAX_SIDE >= height > 0):
                size = reading.settle_size(paths[row], width, height, row)
            sizes += size
        return make_table(
            IMAGES,
            len(paths),
            path=paths,
            size=sizes,
            split=reading.split_of(self.path),
            format=reading.format,
            label_file=str(self.path),
            id=ids.cast(pa.large_string()).fill_null(""),
            stamp=stamp_text(reading.files.facts.stamps[str(self.path)]),
            key=NO_ROW,
        )

    def _object_table(self, image_ids: pa.Array) -> pa.Table:
        chunks = self.chunks
        ids = {name: join_ids([chunk.ids[name] for chunk in chunks]) for name in chunks[0].ids}
        numbers = {
            name: np.frombuffer(self.numbers[name], empty.dtype).reshape(-1, *empty.shape[1:])
            for name, empty in chunks[0].numbers.items()
        }
        places = ids["id"].cast(pa.large_string())
        if places.null_count:
            places = pc.coalesce(places, [f"number {n + 1}" for n in range(len(places))])
        owners = self._owners(ids["image_id"], image_ids)
        kept = self._placeable(owners, numbers["box"], places, ids["image_id"])
        table = make_table(
            OBJECTS,
            len(owners),
            image=owners,
            place=places,
            text=_filled([(chunk.texts, chunk.length) for chunk in chunks], ""),
            shape=_filled([(chunk.shapes, chunk.length) for chunk in chunks], b""),
            **numbers,
        )
        if not kept.all():
            table, owners = table.filter(kept), owners[kept]
            ids = {name: values.filter(kept) for name, values in ids.items()}
        for row in repeated_rows(ids["id"]):
            self._report(
                "duplicate-id", table["place"][row], "its id is used before", owners[row], row
            )
        classes = self._classes(ids["category_id"], table["place"], owners)
        return table.set_column(1, OBJECTS.field("class"), pa.array(classes, pa.int32()))

    def _owners(self, image_ids: pa.Array, known: pa.Array) -> Ints:
        for row in repeated_rows(known):
            cause = f"image {known[row]}: its id is used before, and the first gets the objects"
            self.reading.report("duplicate-id", f"{self.path}, {cause}", row)
        return positions_in(image_ids, known)

    def _placeable(
        self, owners: Ints, boxes: np.ndarray, places: pa.Array, image_ids: pa.Array
    ) -> Bools:
        kept: Bools = owners != NO_ROW
        for row in np.flatnonzero(~kept).tolist():
            cause = f"no image has the id {quoted(image_ids[row].as_py())}, so it is left out"
            self._report("orphan-annotation", places[row], cause)
        if not -MAX_COORDINATE <= boxes.min(initial=0) <= boxes.max(initial=0) <= MAX_COORDINATE:
            for row in np.flatnonzero(
                kept & ~(np.abs(boxes) <= MAX_COORDINATE).all(axis=1)
            ).tolist():
                cause = f"it has no box or shape within ±{MAX_COORDINATE:,.0f}, so it is left out"
                self._report("bad-record", places[row], cause, owners[row])
                kept[row] = False
        return kept

    def _classes(self, category_ids: pa.Array, places: pa.Array, owners: Ints) -> Ints:
        """Each object's class. Classes are in order of id, and unknown ids come last."""
        named: dict[str | None, str] = {}
        for category in sorted(self.categories, key=_id_order):
            key = id_text(category.id)
            if key in named:
                cause = f"category {key}: its id is used before, so it is left out"
                self.reading.report("duplicate-id", f"{self.path}, {cause}")
            else:
                named[key] = id_text(category.name) or str(key)
        classes = self.reading.classes
        for name in named.values():
            classes.setdefault(name, len(classes))
        used = category_ids.dictionary_encode(null_encoding="encode")
        keys, codes = list(map(id_text, used.dictionary.to_pylist())), used.indices.to_numpy()
        labels = [named.get(key, key or "unlabelled") for key in keys]
        # Roboflow adds an unused parent category, which often has the name of a real one.
        for name, count in Counter(named[key] for key in keys if key in named).items():
            if count > 1:
                cause = f"{count} categories are named {quoted(name)}, and are read as one class"
                self.reading.report("duplicate-id", f"{self.path}: {cause}")
        in_use = agreed_ids((label, key or "") for label, key in zip(labels, keys, strict=True))
        self.class_ids = {name: key or "" for key, name in named.items()} | in_use
        for row in np.flatnonzero(
            np.array([key not in named for key in keys], bool)[codes]
        ).tolist():
            cause = f"no category has the id {quoted(category_ids[row].as_py())}"
            self._report("unknown-class", places[row], cause, owners[row], row)
        numbers = [classes.setdefault(label, len(classes)) for label in labels]
        return np.take(np.array(numbers, np.int32), np.asarray(codes, np.int32))

    def _report(
        self, code: str, place: object, cause: str, image: int = NO_ROW, row: int = NO_ROW
    ) -> None:
        self.reading.report(code, f"{self.path}, annotation {place}: {cause}", image, row)


def _filled(parts: list[tuple[list[AnyStr], int]], blank: AnyStr) -> list[AnyStr] | None:
    """One column from each chunk's values and length, or None if no chunk has values."""
    if not any(values for values, _ in parts):
        return None
    return [value for values, length in parts for value in values or [blank] * length]


def _id_order(category: Category) -> float:
    text = str(category.id)
    return float(text) if is_number(text) else np.inf
