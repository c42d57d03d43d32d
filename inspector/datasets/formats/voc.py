"""Pascal VOC: one XML file an image, with splits listed under ImageSets/Main."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element

from inspector.datasets.documents import whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.files import folded
from inspector.datasets.io.locating import descend, split_named
from inspector.datasets.io.markup import plain_xml, read_xml, typed
from inspector.datasets.io.pairing import Pairing, documents, stem_of
from inspector.datasets.reading import Reading, is_true, number
from inspector.datasets.tables import Tables

_ROOT = re.compile(r"<annotation[\s>]")
_READ = ("object", "size", "filename", "path")
_LISTS = ("train.txt", "val.txt", "valid.txt", "validation.txt", "test.txt", "trainval.txt")


def recognises(path: Path, head: str) -> bool:
    return bool(_ROOT.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    pairing = Pairing(reading, labels)
    split_of = _split_finder(reading)
    locator = cache(lambda folder: reading.locator(folder / "_"))
    for label, root in documents(reading, pairing, labels, read_xml, split_of):
        # The file's own name comes first: <filename> goes stale when images are renamed.
        written = root.findtext("filename", "").strip()
        path = pairing.find(label) or locator(label.parent).find(written) or pairing.expected(label)
        split = pairing.take(label, path)
        split = split_of(str(label)) or split
        declared = root.findtext("size/width"), root.findtext("size/height")
        size = reading.settle_size(path, *declared, reading.next_image)
        image = reading.add_image(
            path, *size, split=split, label_file=label, extra=plain_xml(root, _READ)
        )
        for place, element in enumerate(root.findall("object"), 1):
            with reading.record(label, place, image):
                _add_object(reading, image, element, place)
    pairing.add_unlabelled(split_of)
    return reading.tables()


def _add_object(reading: Reading, image: int, element: Element, place: int) -> None:
    if not (name := element.findtext("name", "").strip()):
        raise RecordError("it has no <name>")
    if (corners := element.find("bndbox")) is None:
        raise RecordError("it has no <bndbox>")
    x1, y1, x2, y2 = (number(corners.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
    box = max(x1 - 1, 0), max(y1 - 1, 0), x2, y2  # VOC counts pixels from 1, both ends included
    difficult = is_true(element.findtext("difficult"))
    others = plain_xml(element, ("name", "bndbox", "difficult", "attributes"))
    for own in chain.from_iterable(element.findall("attributes")):  # as CVAT writes them
        others[own.findtext("name", "")] = typed(own.findtext("value"))
    nested = {key: others.pop(key) for key in list(others) if isinstance(others[key], dict | list)}
    track = whole_number(others.get("track_id"))
    reading.add_object(
        image,
        name,
        box,
        difficult=difficult,
        place=place,
        track=track,
        attributes=others,
        extra=nested,
    )


def _split_finder(reading: Reading) -> Callable[[str], str]:
    """Gives a file's split. Lists name it by its path below `Annotations` or `JPEGImages`."""
    splits = cache(partial(_listed_splits, reading))

    def split_of(file: str) -> str:
        folder, entry = Path(file).parent, stem_of(Path(file).name)
        while not splits(folder.parent) and reading.top in folder.parent.parents:
            folder, entry = folder.parent, f"{folded(folder.name)}/{entry}"
        return splits(folder.parent).get(entry, "")

    return split_of


def _listed_splits(reading: Reading, root: Path) -> dict[str, str]:
    """The split of each stem. `trainval` counts only for what the other lists leave out."""
    folder = descend(reading.files, root, ["ImageSets", "Main"])
    splits: dict[str, str] = {}
    if not folder:
        return splits
    present = {name.lower(): folder / name for name in reading.files.names(folder, _LISTS)}
    for name in filter(present.__contains__, _LISTS):
        split = split_named(name)
        for line, entry in reading.lines(present[name]):
            label = entry.replace("\\", "/") + ".xml"
            first = splits.setdefault(stem_of(label), split)
            if split not in (first, "trainval"):
                cause = f"{entry} is listed under {first} too, and is read once, as {first}"
                reading.report("split-leak", f"{present[name]}, line {line}: {cause}")
    return splits
