"""Pascal VOC: one XML file per image, with splits listed under ImageSets/Main."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from inspector.datasets.documents import whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.files import folded
from inspector.datasets.read.lines import IMAGE_END, SEPARATOR
from inspector.datasets.read.locating import Locator, descend, split_named
from inspector.datasets.read.markup import plain_xml, read_xml, typed
from inspector.datasets.read.pairing import Pairing, documents, stem_of
from inspector.datasets.read.reading import Reading, is_number, is_true, number
from inspector.datasets.shapes import turned_box
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind

_ROOT = re.compile(r"<annotation[\s>]")
_READ = ("object", "size", "filename", "path")
_FIGURES = ("bndbox", "robndbox", "polygon")
_PAIR = re.compile(rf"(.+?{IMAGE_END}){SEPARATOR}(.+\.(?i:xml))")
_LISTS = ("train.txt", "val.txt", "valid.txt", "validation.txt", "test.txt", "trainval.txt")


def recognises(path: Path, head: str) -> bool:
    return bool(_ROOT.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    pairing = Pairing(reading, labels)
    split_of, listed = _split_finder(reading), _paired_in_lists(reading)
    locator = cache(lambda folder: reading.locator(folder / "_"))
    for label, root in documents(reading, pairing, labels, read_xml, split_of):
        # The file's own name comes first: <filename> goes stale when images are renamed.
        written = root.findtext("filename", "").strip()
        path, listed_split = listed.get(label, (None, ""))
        if not path and (path := pairing.find(label)) and pairing.rivals(label, path):
            path = locator(label.parent).find(written) or path
        path = path or locator(label.parent).find(written) or pairing.expected(label)
        split = pairing.take(label, path)
        split = listed_split or split_of(str(label)) or split
        declared = root.findtext("size/width"), root.findtext("size/height")
        size = reading.resolve_size(path, *declared, reading.next_image)
        image = reading.add_image(
            path, *size, split=split, label_file=label, extra=plain_xml(root, _READ)
        )
        first_pixel = 0 if _is_from_cvat(root) else 1
        for place, element in enumerate(root.findall("object"), 1):
            if not is_true(element.findtext("deleted")):  # LabelMe's web tool keeps what is erased
                with reading.record(label, place, image):
                    _add_object(reading, image, element, place, first_pixel)
    pairing.add_unlabelled(split_of)
    if reading.files.is_folder(masks := labels[0].parent.parent / "SegmentationClass"):
        reading.report("unused-record", f'{masks} is not read; the format "masks" reads it instead')
    return reading.tables()


def _is_from_cvat(root: Element) -> bool:
    """Whether CVAT wrote the file, and so counts pixels from 0.

    CVAT sets all three tags of <source> to "Unknown". LabelImg writes only one of them.
    """
    sources = (root.findtext(f"source/{tag}", "") for tag in ("database", "annotation", "image"))
    return all(source.strip() == "Unknown" for source in sources)


def _add_object(
    reading: Reading, image: int, element: Element, place: int, first_pixel: int
) -> None:
    if not (name := element.findtext("name", "").strip()):
        raise RecordError("it has no <name>")
    difficult = is_true(element.findtext("difficult"))
    others = plain_xml(element, ("name", "difficult", "deleted", "attributes", *_FIGURES))
    for attribute in chain.from_iterable(element.findall("attributes")):  # as CVAT writes them
        others[attribute.findtext("name", "")] = typed(attribute.findtext("value"))
    figure = _figure(element, others, first_pixel)
    nested = {key: others.pop(key) for key in list(others) if isinstance(others[key], dict | list)}
    track = whole_number(others.get("track_id"))
    reading.add_object(
        image,
        name,
        **figure,
        difficult=difficult,
        place=place,
        track=track,
        attributes=others,
        extra=nested,
    )


def _figure(element: Element, attributes: dict[str, Any], first_pixel: int) -> dict[str, Any]:
    """The keywords for `add_object` that give an object's geometry.

    If CVAT's `rotation` turns the box, it is removed from `attributes`.
    """
    box, turned, polygon = map(element.find, _FIGURES)
    if turned is not None:  # roLabelImg's, in radians
        x, y, w, h, angle = (number(turned.findtext(n)) for n in ("cx", "cy", "w", "h", "angle"))
        ring = turned_box(x - w / 2, y - h / 2, x + w / 2, y + h / 2, math.degrees(angle) % 360)
        return {"rings": [ring], "kind": ShapeKind.ROTATED}
    figure: dict[str, Any] = {}
    if polygon is not None and len(polygon):
        xs, ys = (
            [node for node in polygon.iter() if re.fullmatch(rf"{axis}\d*", node.tag)]
            for axis in "xy"
        )
        if len(xs) != len(ys):
            raise RecordError(f"it has {len(xs)} x and {len(ys)} y values", "bad-polygon")
        xs, ys = (sorted(nodes, key=lambda n: (len(n.tag), n.tag)) for nodes in (xs, ys))
        figure["rings"] = [[(number(x.text), number(y.text)) for x, y in zip(xs, ys, strict=True)]]
    if box is not None:
        x1, y1, x2, y2 = (number(box.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
        degrees = str(attributes.get("rotation", 0))
        if not figure and is_number(degrees) and float(degrees) % 360:  # CVAT counts from 0
            ring = turned_box(x1, y1, x2, y2, float(attributes.pop("rotation")) % 360)
            return {"rings": [ring], "kind": ShapeKind.ROTATED}
        # VOC counts pixels from 1, and includes both ends.
        figure["box"] = (
            (max(x1 - 1, 0), max(y1 - 1, 0), x2, y2) if first_pixel else (x1, y1, x2, y2)
        )
    if not figure:
        raise RecordError("it has no <bndbox>")
    return figure


def _paired_in_lists(reading: Reading) -> dict[Path, tuple[str | None, str]]:
    """Each XML file's image and split, from Paddle's lists that have both paths on a line."""
    files, listed = reading.files, dict[Path, tuple[str | None, str]]()
    for home in [reading.top, *reading.enclosing_folders()][:2]:
        images, labels = Locator(files, [home]), Locator(files, [home], (".xml",))
        lists = [home / name for name in files.names(home, (".txt",)) if split_named(name)]
        for file in sorted(lists[:12], key=lambda file: split_named(file.name) == "trainval"):
            split = split_named(file.name)
            for line, text in reading.lines(file) if ".xml" in files.head(file).lower() else ():
                if (pair := _PAIR.fullmatch(text[:2000])) and (label := labels.find(pair[2])):
                    first = listed.setdefault(Path(label), (images.find(pair[1]), split))[1]
                    _note_second_split(reading, file, line, pair[1], first, split)
    return listed


def _note_second_split(
    reading: Reading, file: Path, line: int, entry: str, first: str, split: str
) -> None:
    if split not in (first, "trainval"):
        cause = f"{entry} is listed under {first} too, and is read once, as {first}"
        reading.report("split-leak", f"{file}, line {line}: {cause}")


def _split_finder(reading: Reading) -> Callable[[str], str]:
    """Return a function that gives a file's split, from the lists under `ImageSets`.

    The lists name a file by its path below `Annotations` or `JPEGImages`.
    """
    splits = cache(partial(listed_splits, reading))

    def split_of(file: str) -> str:
        folder, entry = Path(file).parent, stem_of(Path(file).name)
        while not splits(folder.parent) and reading.top in folder.parent.parents:
            folder, entry = folder.parent, f"{folded(folder.name)}/{entry}"
        return splits(folder.parent).get(entry, "")

    return split_of


def listed_splits(reading: Reading, root: Path, task: str = "Main") -> dict[str, str]:
    """The split of each stem that `ImageSets` lists.

    Any other list takes precedence over `trainval`.
    """
    folder = descend(reading.files, root, ["ImageSets", task])
    splits: dict[str, str] = {}
    if not folder:
        return splits
    present = {name.lower(): folder / name for name in reading.files.names(folder, _LISTS)}
    for name in filter(present.__contains__, _LISTS):
        split = split_named(name)
        for line, entry in reading.lines(present[name]):
            label = entry.replace("\\", "/") + ".xml"
            first = splits.setdefault(stem_of(label), split)
            _note_second_split(reading, present[name], line, entry, first, split)
    return splits
