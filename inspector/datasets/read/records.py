"""Shared reading for JSON formats that have one record per image, with a list of its objects.

A format declares the keys that it needs as a `msgspec.Struct`, and `typed_record` checks them. A
reader can then trust the values, and a wrong value loses only its own record.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.read.fastjson import MAX_RECORD_BYTES, parse_json, to_json
from inspector.datasets.read.listing import ListedImages
from inspector.datasets.read.markup import read_json
from inspector.datasets.read.pairing import Pairing, documents
from inspector.datasets.read.reading import Reading, numbered_lines
from inspector.datasets.tables import Tables

_IMAGES_AT_ONCE = 200  # so that their parsed records stay in the processor's cache

Record = TypeVar("Record")
Size: TypeAlias = tuple[int, int]
# Takes an object's record and its image's size. Returns keywords for `add_object`, or None.
ObjectReader: TypeAlias = Callable[[Any, Size], dict[str, Any] | None]


class ImageRecord(NamedTuple):
    """What a label file says of one image."""

    name: str  # its path as written; "" in a format with one label file an image
    objects: Sequence[Any]
    size: tuple[Any, Any] = (None, None)  # width and height, as written
    split: str = ""
    id: int | str | None = None
    extra: Mapping[str, Any] = {}
    is_labelled: bool = True  # if not, its objects are unknown


def typed_record(value: Any, kind: type[Record]) -> Record:
    """Check a parsed value against a type. Numbers may be written as text."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, OverflowError, UnicodeError) as error:
        raise RecordError(f"it does not fit its format ({error})") from error


def other_keys(record: Mapping[str, Any], *read: str) -> dict[str, Any]:
    """The keys of a record that are not empty, leaving out those in `read`."""
    return {
        key: value
        for key, value in record.items()
        if key not in read and value not in (None, "", {}, [])
    }


def json_records(reading: Reading, file: Path) -> Iterator[tuple[int, Any]]:
    """Yield the records of a JSON list, a JSON Lines file or a single value, numbered from 1.

    They are parsed one by one, so that a large file never lies in memory as Python objects.
    """
    for number, text in json_texts(reading, file):
        try:
            yield number, parse_json(bytes(text))
        except DatasetError as error:
            reading.report("bad-record", f"{file}, line {number}: {error}, so it is left out")


def json_texts(reading: Reading, file: Path) -> Iterable[tuple[int, bytes | msgspec.Raw]]:
    """The unparsed text of each record that `json_records` would yield, with its number."""
    records: list[msgspec.Raw] = []
    with suppress(ValueError, RecursionError, OSError):
        records = msgspec.json.decode(reading.files.mapped(file), type=list[msgspec.Raw])
    if max(map(len, records), default=0) > MAX_RECORD_BYTES:
        raise DatasetError(f"{file} has a record over the limit of {MAX_RECORD_BYTES:,} bytes")
    if records:
        return enumerate(records, 1)
    content = reading.files.text(file).encode()
    with suppress(DatasetError):
        whole = parse_json(content)
        return enumerate(map(to_json, whole) if isinstance(whole, list) else [content], 1)
    lines = numbered_lines(content.decode())
    if content.lstrip().startswith(b"[") or not any(t[0] + t[-1] == "{}" for _, t in lines[:3]):
        read_json(reading, file)  # it says what is wrong, and where
    return ((number, text.encode()) for number, text in lines)


def listed_images(
    reading: Reading,
    images: ListedImages,
    file: Path,
    records: Iterable[tuple[int, Any]],
    read_image: Callable[[Any], ImageRecord | None],
) -> Iterator[tuple[int, Size, ImageRecord]]:
    """Add the image of each numbered record, and yield its row, its size and its `ImageRecord`."""

    def readable() -> Iterator[ImageRecord]:
        for number, record in records:
            try:
                if image := read_image(record):
                    yield image
            except DatasetError as error:
                cause = f"{error}, so it is left out"
                reading.report("bad-record", f"{file}, record {number}: {cause}")

    pending = readable()
    while batch := list(islice(pending, _IMAGES_AT_ONCE)):
        names, _, declared, splits, ids, extras, _ = zip(*batch, strict=True)
        texts = [to_json(extra) if extra else b"" for extra in extras]
        first, sizes = images.add(file, names, declared, splits, id=list(ids), extra=texts)
        rows = range(first, first + len(batch))
        for row, size, image in zip(rows, sizes, batch, strict=True):
            if not image.is_labelled:
                reading.unparsed.add(row)
            yield row, size, image


def read_listed(
    reading: Reading,
    labels: list[Path],
    read_image: Callable[[Any], ImageRecord | None],
    read_object: ObjectReader,
    records: Callable[[Reading, Path], Iterable[tuple[int, Any]]] = json_records,
) -> Tables:
    """Read a format whose label files each name many images."""
    images = ListedImages(reading, labels)
    for file in labels:
        for row, size, image in listed_images(
            reading, images, file, records(reading, file), read_image
        ):
            add_objects(reading, file, row, size, image, read_object)
    return images.tables()


def read_paired(
    reading: Reading,
    labels: list[Path],
    read_image: Callable[[Any], ImageRecord],
    read_object: ObjectReader,
) -> Tables:
    """Read a format with a JSON file for each image, which has that image's name."""

    def parse(reading: Reading, label: Path) -> ImageRecord:
        try:
            return read_image(read_json(reading, label))
        except RecordError as error:
            raise DatasetError(f"{label}: {error}") from error

    pairing = Pairing(reading, labels)
    for label, image in documents(reading, pairing, pairing.one_version(labels), parse):
        path = pairing.find(label) or pairing.expected(label)
        size = reading.resolve_size(path, *image.size, reading.next_image)
        split = pairing.take(label, path)
        row = reading.add_image(path, *size, split=split, label_file=label, extra=image.extra)
        add_objects(reading, label, row, size, image, read_object)
    pairing.add_unlabelled()
    return reading.tables()


def add_objects(
    reading: Reading, file: Path, row: int, size: Size, image: ImageRecord, read: ObjectReader
) -> None:
    """Add the objects of the image in this `row`. One that cannot be read becomes a finding."""
    for position, record in enumerate(image.objects, 1):
        place = f"{position} of {image.name}" if image.name else position
        with reading.record(file, place, row):
            if keywords := read(record, size):
                reading.add_object(row, place=place, **keywords)
