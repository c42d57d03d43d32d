"""Reads the keys that become columns. All others stay in the file's text, for `Documents`."""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.files import as_text
from inspector.datasets.formats.coco import panoptic
from inspector.datasets.formats.coco.ids import (
    id_column,
    id_text,
    join_ids,
    positions_in,
    repeated_rows,
)
from inspector.datasets.formats.coco.records import (
    FIVE_NUMBERS,
    Annotation,
    Category,
    Columns,
    ImageRecord,
    Record,
    columns_of,
    decode_alone,
    decoder,
)
from inspector.datasets.keypoints import skeleton_of
from inspector.datasets.read.fastjson import JsonBatch, JsonStream
from inspector.datasets.read.numbering import kept_apart, name_for
from inspector.datasets.read.reading import MAX_DECLARED_SIDE, NOT_UTF8, Reading, is_number, quoted
from inspector.datasets.schema import (
    DOCUMENTS,
    IMAGES,
    NO_ROW,
    OBJECTS,
    column,
    id_columns,
    place_in,
    with_columns,
)
from inspector.datasets.tables import Tables, join
from inspector.structures.arrays import Bools, Ints
from inspector.structures.masks import MAX_COORDINATE

# A smaller file is copied, so that its dataset outlives changes to it.
COPY_BELOW = 32 * 2**20

_LISTS = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_WRITTEN_ID = re.compile(rb'"id"\s*:\s*"?([\w.-]{1,40})')
_WRITTEN_IMAGE = re.compile(rb'"image_id"\s*:\s*"?([\w.-]{1,40})')
OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_")


def recognises(path: Path, head: str) -> bool:
    """A long list of categories may fill the head. A short one alone is some other file."""
    lists = set(_LISTS.findall(head))
    return head.lstrip().startswith("{") and bool(
        lists - {"categories"} or (lists and len(head) > 15_000)
    )


def read(reading: Reading, labels: list[Path]) -> Tables:
    """One file, or one file a split. COCO's files for other tasks yield to its instance files."""
    labels = [path for path in labels if not path.name.startswith(OTHER_TASKS)] or labels
    tables = join([_File(reading.fresh(), path).tables() for path in reading.one_per_split(labels)])
    if not len(tables.objects) and reading.files.mentions(labels[0], '"segments_info"'):
        return panoptic.read(reading, labels)  # its head did not show it
    return tables


class _File:
    """One annotation file on its way to tables."""

    def __init__(self, reading: Reading, path: Path) -> None:
        self.reading = reading
        self.path = path
        self.header: dict[bytes, bytes] = {}  # the text of each key that is not read
        self.images: list[tuple[int, ImageRecord]] = []  # each with its position in the file
        self.categories: list[Category] = []
        self.class_ids: dict[str, str] = {}
        self.strays: list[str] = []
        self.batches: list[Columns] = []
        # These grow in place, where joining the batches at the end would need twice the memory.
        self.numbers: dict[str, bytearray] = defaultdict(bytearray)
        self._passed: Counter[type] = Counter()  # how many records of each kind, read or not
        self._failures: list[tuple[str, str | None]] = []  # message, and the id of its image
        self._add(columns_of([], np.arange(0), None))

    def tables(self) -> Tables:
        files = self.reading.files
        content = self._parse()
        self.images = [pair for pair in self.images if self._has_name(pair[1])]
        image_ids = id_column([image.id for _, image in self.images])
        turned = [message for message, _ in self._failures if FIVE_NUMBERS in message]
        if 2 * len(turned) > self._passed[Annotation]:
            raise DatasetError(
                f"{self.path}: each bbox has five numbers. Tools differ on whether they start with"
                " a corner or the centre, and on the angle's unit and direction, so write the four"
                ' corners as "segmentation" and leave "bbox" out'
            )
        owners = positions_in(id_column([image_id for _, image_id in self._failures]), image_ids)
        for (message, _), image in zip(self._failures, owners.tolist(), strict=True):
            self.reading.report("bad-record", message, image)
        images, objects = self._image_table(image_ids), self._object_table(image_ids)
        header = b",".join(b'"%b":%b' % pair for pair in self.header.items())
        documents = DOCUMENTS.table(
            1,
            format="coco",
            header=[b"{%b}" % header],
            path=str(self.path),
            content=[content],
            stamp=files.version(self.path),
            root=files.root,
        )
        return replace(
            self.reading.tables(),
            images=images,
            objects=objects,
            documents=documents,
            class_ids=self.class_ids,
            strays=tuple(self.strays),
        )

    def _parse(self) -> bytes:
        """Returns the copy of the file, or nothing if it is to be read in place."""
        files, content, has_images = self.reading.files, b"", False
        with files.open(self.path) as stream:
            if b"\0" in stream.peek(4)[:4]:  # UTF-16, in which no byte offset would hold
                content = as_text(stream.read()).encode()
            elif files.facts.stamps[str(self.path)][0] < COPY_BELOW:
                content = stream.read()
            source = JsonStream(io.BytesIO(content) if content else stream, str(self.path))
            for key in source.keys():  # noqa: SIM118
                if key == b"images" and source.at_list():
                    has_images = True
                    for positions, images, _ in self._records(source, ImageRecord):
                        self.images += zip(positions.tolist(), images, strict=True)
                elif key == b"annotations" and source.at_list():
                    for positions, records, batch in self._records(source, Annotation):
                        self._add(columns_of(records, positions, batch if batch.records else None))
                elif key == b"categories" and source.at_list():
                    self._add_categories(source.value())
                elif (text := source.value()) and key not in (b"images", b"annotations"):
                    self.header[key] = text
        if not has_images:
            raise DatasetError(f'{self.path} is JSON but not COCO: it has no "images" list')
        return content

    def _add_categories(self, text: bytes) -> None:
        self.header[b"categories"] = text
        for _, categories, _ in self._records(
            JsonStream(io.BytesIO(text), str(self.path)), Category
        ):
            self.categories += categories

    def _add(self, columns: Columns) -> None:
        for name, values in columns.numbers.items():
            self.numbers[name] += values.tobytes()
        self.batches.append(columns._replace(numbers={}) if self.batches else columns)

    def _records(
        self, source: JsonStream, kind: type[Record]
    ) -> Iterator[tuple[Ints, list[Record], JsonBatch[Record]]]:
        """Batch by batch, the records that can be read, with their positions in the list."""
        for batch in source.batches(decoder(kind)):
            first, records = self._passed[kind], batch.records
            positions = np.arange(first, first + len(records))
            if spans := batch.undecoded():
                texts = (bytes(batch.text[start:end]) for start, end in spans)
                rescued = {
                    n: self._rescue(text, kind, n + 1) for n, text in enumerate(texts, first)
                }
                positions = np.array([n for n, readable in rescued.items() if readable], np.int64)
                records = [record for readable in rescued.values() for record in readable]
            self._passed[kind] += len(batch.records) + len(spans)
            yield positions, records, batch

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
            message = (
                f"{self.path}, {kind.__name__.lower().removesuffix('record')} {which}: {cause}"
            )
            image = None if records else _WRITTEN_IMAGE.search(text)
            self._failures.append((message, image[1].decode() if image else None))
        return records

    def _has_name(self, image: ImageRecord) -> bool:
        if not image.file_name and image.coco_url:
            image.file_name = "/".join(image.coco_url.split("/")[-2:])
        if not image.file_name:
            cause = f"image {image.id}: it has no file_name, so it is left out"
            self.reading.report("bad-record", f"{self.path}, {cause}")
        return bool(image.file_name)

    def _image_table(self, ids: pa.Array) -> pa.Table:
        reading = self.reading
        names = [image.file_name or "" for _, image in self.images]
        paths = reading.locator(self.path, names[:: len(names) // 8 + 1]).paths(names)
        sizes: list[int] = []
        for row, (_, image) in enumerate(self.images):
            size = width, height = image.width, image.height
            is_whole = type(width) is type(height) is int
            if not (is_whole and 0 < width <= MAX_DECLARED_SIDE >= height > 0):
                size = reading.resolve_size(paths[row], width, height, row)
            sizes += size
        return IMAGES.table(
            len(paths),
            path=paths,
            size=sizes,
            split=reading.split_of(self.path),
            format=reading.format,
            label_file=str(self.path),
            document=0,
            record=[position for position, _ in self.images],
            **id_columns(ids),
        )

    def _object_table(self, image_ids: pa.Array) -> pa.Table:
        batches = self.batches
        ids = {name: join_ids([batch.ids[name] for batch in batches]) for name in batches[0].ids}
        numbers = {
            name: np.frombuffer(self.numbers[name], empty.dtype).reshape(-1, *empty.shape[1:])
            for name, empty in batches[0].numbers.items()
        }
        owners = self._owners(ids["image_id"], image_ids)
        rare = {
            name: _filled(batches, name)
            for name in {name for batch in batches for name in batch.rare}
        }
        table = OBJECTS.table(
            len(owners), image=owners, document=0, **id_columns(ids["id"]), **numbers, **rare
        )
        kept = self._placeable(table, owners, numbers["box"], ids["image_id"])
        if not kept.all():
            table, owners = table.filter(kept), owners[kept]
            ids = {name: values.filter(kept) for name, values in ids.items()}
        for row in repeated_rows(ids["id"]):
            self._report(
                "duplicate-id", table, row, "its id is used before", owners[row], kept=True
            )
        if faults := dict(fault for batch in batches for fault in batch.faults):
            for row, position in enumerate(column(table, "record").tolist()):
                if position in faults:
                    cause = f"{faults[position]}, so it is read without any"
                    self._report("bad-keypoints", table, row, cause, owners[row], kept=True)
        return with_columns(table, **{"class": self._classes(table, ids["category_id"], owners)})

    def _owners(self, image_ids: pa.Array, known: pa.Array) -> Ints:
        for row in repeated_rows(known):
            cause = f"image {known[row]}: its id is used before, and the first gets the objects"
            self.reading.report("duplicate-id", f"{self.path}, {cause}", row)
        return positions_in(image_ids, known)

    def _placeable(
        self, table: pa.Table, owners: Ints, boxes: np.ndarray, image_ids: pa.Array
    ) -> Bools:
        kept: Bools = owners != NO_ROW
        for row in np.flatnonzero(~kept).tolist():
            cause = f"no image has the id {quoted(image_ids[row].as_py())}, so it is left out"
            self._report("orphan-annotation", table, row, cause)
        if not -MAX_COORDINATE <= boxes.min(initial=0) <= boxes.max(initial=0) <= MAX_COORDINATE:
            for row in np.flatnonzero(
                kept & ~(np.abs(boxes) <= MAX_COORDINATE).all(axis=1)
            ).tolist():
                cause = f"it has no box or shape within ±{MAX_COORDINATE:,.0f}, so it is left out"
                self._report("bad-record", table, row, cause, owners[row])
                kept[row] = False
        return kept

    def _classes(self, table: pa.Table, category_ids: pa.Array, owners: Ints) -> Ints:
        """Each object's class. Classes are in order of id, and unknown ids come last."""
        used = category_ids.dictionary_encode(null_encoding="encode")
        keys, codes = list(map(id_text, used.dictionary.to_pylist())), used.indices.to_numpy()
        named = self._category_names(set(keys))
        classes = self.reading.classes
        classes.update({name: number for number, name in enumerate(named.values())})
        unknown = {key: name_for(key or "unlabelled", classes) for key in keys if key not in named}
        for category in self.categories:
            name = named.get(id_text(category.id))
            if name and (skeleton := skeleton_of(msgspec.structs.asdict(category))):
                self.reading.skeletons.setdefault(name, skeleton)
        self.strays = list(unknown.values()) if named else []
        self.class_ids = {name: key or "" for key, name in (named | unknown).items()}
        for row in np.flatnonzero(np.array([key in unknown for key in keys], bool)[codes]).tolist():
            cause = f"no category has the id {quoted(category_ids[row].as_py())}"
            self._report("unknown-class", table, row, cause, owners[row], kept=True)
        numbers = [classes.setdefault(named.get(key) or unknown[key], len(classes)) for key in keys]
        return np.take(np.array(numbers, np.int32), np.asarray(codes, np.int32))

    def _category_names(self, used: set[str | None]) -> dict[str | None, str]:
        named: dict[str | None, str] = {}
        for category in sorted(self.categories, key=_id_order):
            if (key := id_text(category.id)) in named:
                cause = f"category {key}: its id is used before, so it is left out"
                self.reading.report("duplicate-id", f"{self.path}, {cause}")
            else:
                named[key] = id_text(category.name) or str(key)
        # Roboflow adds an unused parent category, which often has the name of a real one.
        if "0" not in used and list(named.values()).count(named.get("0", "")) > 1:
            del named["0"]
        return kept_apart(self.reading, named, self.path)

    def _report(
        self,
        code: str,
        table: pa.Table,
        row: int,
        cause: str,
        image: int = NO_ROW,
        kept: bool = False,
    ) -> None:
        message = f"{self.path}, annotation {place_in(table, row)}: {cause}"
        self.reading.report(code, message, image, row if kept else NO_ROW)


def _filled(batches: list[Columns], name: str) -> list[Any]:
    """One field's values from all batches, with its default for those that lack it."""
    blank = [OBJECTS[name].default]
    return [value for batch in batches for value in batch.rare.get(name) or blank * batch.length]


def _id_order(category: Category) -> float:
    text = str(category.id)
    return float(text) if is_number(text) else np.inf
