"""From a path and options to a dataset."""

from __future__ import annotations

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inspector.core.arrays import Bools
from inspector.core.errors import DatasetError
from inspector.core.outlines import ShapeKind
from inspector.datasets import cache
from inspector.datasets.dataset import Dataset
from inspector.datasets.detection import detect
from inspector.datasets.files import AnyPath, Files
from inspector.datasets.formats import FORMATS
from inspector.datasets.joining import concat
from inspector.datasets.locating import split_named
from inspector.datasets.reading import Reading, Request, Sizes, listed, numbered_lines
from inspector.datasets.tables import FINDINGS, NO_ROW, Tables, column, table_of_rows, with_columns


def open_dataset(
    path: AnyPath | Iterable[AnyPath],
    *,
    format: str | None = None,
    images: AnyPath | None = None,
    split: str | None = None,
    class_names: Sequence[str] | AnyPath | None = None,
    relative: bool = False,
    separator: str | None = None,
    sizes: Sizes = "declared",
    root: AnyPath | None = None,
) -> Dataset:
    """Open a label file or a dataset's folder, or several as one dataset.

    Args:
        format: Its name, where the files leave a doubt.
        images: The folder of images, where it is not in a usual place.
        split: Keep only this split, such as "train".
        class_names: Names in order, or a file with one a line. They name numbered classes, and
            put named classes in order.
        relative: Coordinates are fractions of the image's width and height.
        separator: What stands between the fields of a list file.
        sizes: "files" takes image sizes from the image files, whatever the labels declare.
        root: Never read anything outside this folder, now or later.
    """
    if sizes not in get_args(Sizes):
        raise DatasetError(f'sizes must be "declared" or "files", not {sizes!r}')
    if not isinstance(split, str | None):
        raise DatasetError(f"split takes one name, not {split!r}; join several with concat")
    paths = [_absolute(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)]
    if isinstance(class_names, str | os.PathLike):
        class_names = [line for _, line in numbered_lines(Files(root).text(_absolute(class_names)))]
    datasets = []
    for one, source in zip(paths, _source_names(paths), strict=True):
        request = Request(
            path=one,
            source=source,
            format=format,
            images=_absolute(images) if images else None,
            split=split,
            class_names=tuple(map(str, class_names)) if class_names else None,
            relative=relative,
            separator=separator or None,
            sizes=sizes,
            root=_absolute(root) if root else None,
        )
        datasets.append(Dataset(*cache.fetch(request, _read), opened_with=request.keywords()))
    return datasets[0] if len(datasets) == 1 else concat(datasets)


def _absolute(path: AnyPath) -> Path:
    if not os.fspath(path):
        raise DatasetError("the path is empty")
    return Path(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111


def _source_names(paths: list[Path]) -> list[str]:
    """Each path's last part, with as many folders before it as tell it from the others."""
    names = [path.name for path in paths]
    for depth in range(2, 5):
        counts = Counter(name for name, _ in set(zip(names, paths, strict=True)))
        longer = ["/".join(path.parts[1:][-depth:]) for path in paths]
        names = [new if counts[old] > 1 else old for old, new in zip(names, longer, strict=True)]
    return names


def _read(request: Request, files: Files) -> Tables:
    if request.images:
        files.require(request.images)
        if not files.is_folder(request.images):
            raise DatasetError(f"the image folder {request.images} does not exist")
    name, labels = detect(request.path, files, request.format)
    reading = Reading(name, FORMATS[name].unit, request, files, bool(FORMATS[name].one_an_image))
    tables = FORMATS[name].read(reading, labels)
    tables = _with_unlisted_folders(tables, files, request.path)
    if not len(tables.images) and len(tables.findings):
        raise DatasetError(f"no image could be read as {name}: {tables.findings['message'][0]}")
    images = with_columns(tables.images, root=files.root, unparsed=_unparsed(tables))
    if not any(images["source"].unique().to_pylist()):  # record shards bring their own
        images = with_columns(images, source=request.source)
    tables = replace(tables, images=images)
    if request.split:
        tables = _only_split(tables, request.split, request.path)
    if request.sizes == "files":
        tables = _with_file_sizes(tables, reading)
    if request.relative and name != "yolo":
        tables = _in_pixels(tables)
    used = {*map(str, labels), *files.read_whole}
    others = used.difference(tables.images["label_file"].unique().to_pylist())
    tables = replace(tables, other_files=tuple(sorted(others)))
    names, wanted = (
        tuple(map(_canonical, own or ())) for own in (tables.class_names, request.class_names)
    )
    if wanted or names != tables.class_names:
        ids = {_canonical(name): own for name, own in tables.class_ids.items()}
        tables = replace(tables, class_names=names, class_ids=ids).with_classes(wanted)
    return tables


def _unparsed(tables: Tables) -> Bools:
    """Besides those that the reader marked, the images of which every record was left out."""
    left_out = tables.findings.filter(pc.field("code").isin(["bad-record", "bad-polygon"]))
    rows = np.setdiff1d(column(left_out, "image"), [NO_ROW])
    rows = rows[column(tables.images, "size")[rows].all(axis=1)]  # else the picture is at fault
    unparsed: Bools = column(tables.images, "unparsed").astype(bool)
    if len(rows):
        unparsed[np.setdiff1d(rows, column(tables.objects, "image"))] = True
    return unparsed


def _canonical(name: str) -> str:
    """One spelling for "é" whether macOS or Windows wrote it, and no half of a surrogate pair."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def _with_unlisted_folders(tables: Tables, files: Files, path: Path) -> Tables:
    rows = [
        ("bad-record", NO_ROW, NO_ROW, f"{folder} cannot be listed ({cause}), so it is left out")
        for folder, cause in files.unlisted.items()
        if Path(folder).is_relative_to(path)
    ]
    findings = pa.concat_tables([tables.findings, table_of_rows(FINDINGS, FINDINGS.names, rows)])
    return replace(tables, findings=findings.combine_chunks())


def _only_split(tables: Tables, split: str, path: Path) -> Tables:
    splits = np.array(tables.images["split"].to_pylist(), object)
    present = [name for name in dict.fromkeys(splits) if name]
    wanted = split if split in present else split_named(split)
    if wanted not in present:
        has = f"its splits are {listed(present)}" if present else "it has no splits"
        raise DatasetError(f"{path} has no split {split!r}; {has}")
    return tables.take(np.flatnonzero(splits == wanted), np.arange(len(tables.objects)))


def _with_file_sizes(tables: Tables, reading: Reading) -> Tables:
    """An image that cannot be read keeps its declared size."""
    sizes = column(tables.images, "size").copy()
    paths = tables.images["path"].to_pylist()
    for row in np.flatnonzero(column(tables.images, "key") == NO_ROW):
        if all(size := reading.size_of(paths[row])):
            sizes[row] = size
    return replace(tables, images=with_columns(tables.images, size=sizes))


def _in_pixels(tables: Tables) -> Tables:
    """Scale boxes and rings that are fractions of their image. Masks are in pixels already."""
    data = Dataset(tables)
    rows = np.arange(len(data.boxes))
    scales = data.sizes[data.image_of].astype(np.float64)
    if len(unsized := data.image_of[~scales.all(axis=1)]):
        raise DatasetError(
            f"relative coordinates need a size, and {data.path(unsized[0])} has none"
        )
    scales[(data.kinds == ShapeKind.MASK) & (np.abs(data.boxes).max(axis=1, initial=0) > 2)] = 1
    outlines, shapes = data.outlines(rows), data.shape_texts(rows)
    for row in np.flatnonzero(outlines.ring_counts).tolist():
        rings = [(ring * scales[row]).ravel().tolist() for ring in outlines.rings(row)]
        shapes[row] = msgspec.json.encode(rings)
    objects = with_columns(
        tables.objects,
        box=data.boxes * np.tile(scales, 2),
        area=np.where(data.area <= 1, data.area * scales.prod(axis=1), data.area),
        shape=shapes,
        span=None,
    )
    return replace(tables, objects=objects)
