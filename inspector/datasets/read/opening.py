"""`open_dataset`: reads the labels at a path, and applies the user's options to them."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.components.trainer import Run, RunPart, find_run
from inspector.datasets.constructors import concat
from inspector.datasets.dataset import Dataset
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import EditFile
from inspector.datasets.editing.reshaping import in_pixels, rescaled
from inspector.datasets.errors import ImagesNotFoundError
from inspector.datasets.files import FOLDERS, AnyPath, Files
from inspector.datasets.formats import FORMATS
from inspector.datasets.read import cache
from inspector.datasets.read.guard import refuse_unread_labels
from inspector.datasets.read.locating import is_split, split_named
from inspector.datasets.read.pairing import stem_of
from inspector.datasets.read.reading import Reading, Request, Sizes, numbered_lines, some_of
from inspector.datasets.read.recognition import (
    find_labels,
    first_in_rank,
    labels_beside,
    recognise,
    several_formats,
)
from inspector.datasets.schema import NO_ROW, column
from inspector.datasets.tables import Tables, canonical, join
from inspector.structures.arrays import Bools, Ints
from inspector.structures.images import IMAGE_SUFFIXES, read_header

_LABEL_FOLDER = re.compile(r"label|annot|mask|segmentation|^(?:ann|gt)", re.IGNORECASE)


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
    edits: AnyPath | None = None,
    root: AnyPath | None = None,
) -> Dataset:
    """Open a dataset from its folder, its label file, or the folder of a training run.

    Args:
        path: The file or folder, or a list of them to open as one dataset.
        format: The name of the format, if the files fit several.
        images: The folder of images, if it is not in a usual place.
        split: The only split to keep, such as "train".
        class_names: The class names in order, or a file with one name per line. They give names to
            numbered classes, and set the order of named ones.
        relative: Whether coordinates are fractions of the image's width and height.
        separator: The character between the fields of a list or a table.
        sizes: "files" takes image sizes from the image files, whatever the labels declare.
            "rescale" also scales the labels to them, for images that were resized after labelling.
        edits: An edit file, as the app saves it, to apply to the labels.
        root: A folder outside which nothing may be read, now or later.

    Example:
        data = open_dataset("sample_data/scenes", split="train")
    """
    if sizes not in get_args(Sizes):
        raise DatasetError(f'sizes must be "declared", "files" or "rescale", not {sizes!r}')
    if not isinstance(split, str | None):
        raise DatasetError(f"split takes one name, not {split!r}; join several with concat")
    paths = [_absolute(one) for one in ([path] if isinstance(path, str | os.PathLike) else path)]
    names_file = _absolute(class_names) if isinstance(class_names, str | os.PathLike) else None
    if names_file:
        class_names = [line for _, line in numbered_lines(Files(root).text(names_file))]
    assert not isinstance(class_names, os.PathLike)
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
        tables, entry, facts = cache.fetch(request, _read)
        if names_file:
            tables = replace(tables, other_files=(*tables.other_files, str(names_file)))
        datasets.append(Dataset(tables, entry, request.keywords(), [(request.root, facts)]))
    data = datasets[0] if len(datasets) == 1 else concat(datasets)
    if edits is None:
        return data
    files, file = Files(root), _absolute(edits)
    files.require(file)
    if not files.is_file(file):
        raise DatasetError(f"the file of edits {file} does not exist")
    return Editor(data, EditFile(file, root)).current()


def _absolute(path: AnyPath) -> Path:
    if not os.fspath(path):
        raise DatasetError("the path is empty")
    return Path(os.path.normpath(Path(os.path.expanduser(path)).absolute()))  # noqa: PTH111


def _source_names(paths: list[Path]) -> list[str]:
    """Name each path by its last part, adding parent folders until the names differ."""
    names = [path.name for path in paths]
    for depth in range(2, 5):
        counts = Counter(name for name, _ in set(zip(names, paths, strict=True)))
        longer = ["/".join(path.parts[1:][-depth:]) for path in paths]
        names = [new if counts[old] > 1 else old for old, new in zip(names, longer, strict=True)]
    return names


def _read(request: Request, files: Files) -> Tables:
    """Read one path into tables. This is what the cache saves."""
    if request.images:
        files.require(request.images)
        if not files.is_folder(request.images):
            raise ImagesNotFoundError(f"the image folder {request.images} does not exist")
    if (run := find_run(request.path, files)) and not _is_false_run(run, request, files):
        return _read_run_data(run, request, files)
    name, labels, passed_over = find_labels(request.path, files, request.format)
    reading, tables = _read_as(name, labels, request, files)
    if passed_over and not len(tables.objects):  # as when only a `data.yaml` lies beside a table
        name, labels, passed_over = first_in_rank(request.path, passed_over, [])
        reading, tables = _read_as(name, labels, request, files)
    is_bare_yaml = name == "yolo" and labels == [request.path] and not len(tables.objects)
    if is_bare_yaml and not request.format and (beside := labels_beside(request.path, files)):
        name, labels = beside
        reading, tables = _read_as(name, labels, replace(request, path=request.path.parent), files)
    is_unlabelled = not len(tables.objects) and not reading.unparsed
    if is_unlabelled and tables.format in ("images", "yolo") and not request.format:
        _refuse_unread_labels(tables, labels, request.path, files)
    others = {*map(str, labels), *files.read_whole}
    tables = _with_passed_over(tables, labels, passed_over, request, files)
    tables = _with_unlisted_folders(tables, files, reading.top)
    if not len(tables.images) and len(tables.findings):
        raise DatasetError(f"no image could be read as {name}: {tables.findings['message'][0]}")
    tables = _completed(tables, request, files)
    if request.split:
        tables = _only_split(tables, request.split, request.path)
    if request.sizes == "rescale" and not request.relative:
        tables = rescaled(tables, _file_sizes(tables, files))
    elif request.sizes != "declared":
        tables = tables.with_images(size=_file_sizes(tables, files))
    if request.relative and name not in ("yolo", "ndjson", "label-studio"):
        tables = in_pixels(tables)
    order = [] if name == "masks" else list(request.class_names or ())  # its reader has used them
    if FORMATS[name].sorts_classes and not reading.has_class_list:
        order += sorted({*tables.class_names, *_classes_of_other_splits(name, request, files)})
    others.update(str(path) for paths in passed_over.values() for path in paths)
    others.difference_update(tables.images["label_file"].unique().to_pylist())
    names = tuple(map(canonical, tables.class_names))
    if order or names != tables.class_names:
        ids = {canonical(name): class_id for name, class_id in tables.class_ids.items()}
        skeletons = {canonical(name): skeleton for name, skeleton in tables.skeletons.items()}
        tables = replace(tables, class_names=names, class_ids=ids, skeletons=skeletons)
        tables = tables.with_classes(map(canonical, order), map(canonical, tables.strays))
    return replace(tables, other_files=tuple(sorted(others)))


def _refuse_unread_labels(tables: Tables, labels: list[Path], path: Path, files: Files) -> None:
    """Raise if a folder gave no objects, but holds other files that could be labels."""
    if files.is_folder(path):
        read = {*map(str, labels), *tables.images["label_file"].to_pylist()}
        # YOLO's reader also reads text files that belong to no image, only to count their lines.
        read.update(
            name
            for name in files.read_whole
            if not name.endswith(".txt") or "labels" in Path(name).parts
        )
        refuse_unread_labels(path, files, read)


def _with_passed_over(
    tables: Tables,
    labels: list[Path],
    passed_over: Mapping[str, list[Path]],
    request: Request,
    files: Files,
) -> Tables:
    """Report the label files of other formats, which were not read.

    Raises `DatasetError` if they label images that have no objects in `tables`.
    """
    for name, paths in passed_over.items():
        if str(paths[0]) in tables.images["label_file"].to_pylist():  # YOLO takes class names too
            continue
        try:
            other = _read_as(name, paths, request, files)[1]
        except DatasetError:  # they only looked like labels
            continue
        if _labelled_names(other, files) - _labelled_names(tables, files):
            raise several_formats(request.path, {tables.format: labels, name: paths})
        cause = f"is not read, as the {tables.format} files label its images; open it to read it"
        tables = tables.with_notes("unused-record", [f"{paths[0]} {cause}"])
    return tables


def _labelled_names(tables: Tables, files: Files) -> set[str]:
    """The stems of the images that exist and have labels. Objects with a score do not count."""
    rows = column(tables.objects, "image")[np.isnan(column(tables.objects, "score"))]
    paths = map(Path, tables.images["path"].take(np.unique(rows)).to_pylist())
    by_folder = defaultdict(set)
    for path in paths:
        by_folder[path.parent].add(path.name)
    return {
        stem_of(name)
        for folder, names in by_folder.items()
        for name in names.intersection(files.names(folder, IMAGE_SUFFIXES))
    }


def _is_false_run(run: Run, request: Request, files: Files) -> bool:
    """Whether a file that looks like a run's is another program's, or lies inside a labelled
    dataset.
    """
    with suppress(DatasetError):
        return not run.trainer.run_settings(run.file, files)
    with suppress(DatasetError):
        return (
            run.file != request.path
            and recognise(request.path, files, request.format)[0] != "images"
        )
    return False


def _read_run_data(run: Run, request: Request, files: Files) -> Tables:
    path, moved = run.trainer.run_data(run.file, files)
    if find_run(path, files):
        raise DatasetError(f"{run.file}: its `data` names a run, and no dataset")
    if parts := run.trainer.run_parts(run.file, files):
        tables = join([_read_part(part, request, files) for part in parts])
        tables = _only_split(tables, request.split, run.file) if request.split else tables
    else:
        tables = _read(replace(request, path=path), files)
    cause = f"{run.file}: its `data` is not at that path, so {path} is taken for it"
    tables = tables.with_notes("moved-dataset", [cause] * moved)
    return replace(tables, other_files=(*tables.other_files, str(run.file)))


def _read_part(part: RunPart, request: Request, files: Files) -> Tables:
    images = request.images or part.images
    tables = _read(replace(request, path=part.path, images=images, split=None), files)
    return tables.with_images(split=part.split)


def _read_as(
    name: str, labels: list[Path], request: Request, files: Files
) -> tuple[Reading, Tables]:
    format = FORMATS[name]
    reading = Reading(name, format.unit, request, files, bool(format.per_image_suffixes))
    return reading, format.read(reading, labels)


def _classes_of_other_splits(name: str, request: Request, files: Files) -> Iterator[str]:
    """Yield the class names in the sibling splits of an opened split folder.

    If no file lists the classes, this is how `train/` and `valid/` still get the same numbers.
    """
    path = request.path
    split_folder = next((p for p in (path, *path.parents[:2]) if is_split(p.name)), None)
    if not split_folder or not files.is_folder(path):
        return
    for other in filter(is_split, files.names(split_folder.parent, FOLDERS)):
        folder = split_folder.with_name(other)
        if folder != split_folder and not files.is_hidden(folder):
            twin = replace(request, path=folder / path.relative_to(split_folder), images=None)
            with suppress(DatasetError):  # it has no labels, or lies outside the root
                labels = recognise(twin.path, files, name)[1]
                yield from _read_as(name, labels, twin, files)[1].class_names


def _completed(tables: Tables, request: Request, files: Files) -> Tables:
    """Fill in the image fields that readers leave out: `root`, `source`, `stamp` and `unparsed`."""
    tables = tables.with_images(root=files.root, unparsed=_unparsed(tables))
    if not any(tables.images["source"].unique().to_pylist()):  # record shards bring their own
        tables = tables.with_images(source=request.source)
    if (packed := column(tables.images, "key") != NO_ROW).any():
        pairs = zip(tables.images["label_file"].to_pylist(), packed, strict=True)
        tables = tables.with_images(stamp=[files.version(p) if has else "" for p, has in pairs])
    return tables


def _unparsed(tables: Tables) -> Bools:
    """(I,) the images with unknown objects: those the reader marked, and those with only bad
    records.
    """
    left_out = tables.findings.filter(pc.field("code").isin(["bad-record", "bad-polygon"]))
    rows = np.setdiff1d(column(left_out, "image"), [NO_ROW])
    rows = rows[column(tables.images, "size")[rows].all(axis=1)]  # else the picture is at fault
    unparsed: Bools = column(tables.images, "unparsed").astype(bool)
    if len(rows):
        unparsed[np.setdiff1d(rows, column(tables.objects, "image"))] = True
    return unparsed


def _with_unlisted_folders(tables: Tables, files: Files, top: Path) -> Tables:
    """Report the folders that cannot be listed. If one holds labels, its images are unparsed."""
    images = tables.images
    for folder, cause in files.unlisted.items():
        is_inside = Path(folder).is_relative_to(top)
        names = Path(folder).relative_to(top).parts if is_inside else Path(folder).parts[-2:]
        holds_labels = any(map(_LABEL_FOLDER.search, names))
        if is_inside or holds_labels:
            message = f"{folder} cannot be listed ({cause}), so it is left out"
            tables = tables.with_notes("bad-record", [message])
        if holds_labels:
            split = split_named(*reversed(names))
            unknown = np.array(images["label_file"].to_pylist(), object) == ""
            unknown &= (np.array(images["split"].to_pylist(), object) == split) | (not split)
            tables = tables.with_images(unparsed=column(tables.images, "unparsed") | unknown)
    return tables


def _only_split(tables: Tables, split: str, path: Path) -> Tables:
    splits = np.array(tables.images["split"].to_pylist(), object)
    present = [name for name in dict.fromkeys(splits) if name]
    wanted = split if split in present else split_named(split)
    if wanted not in present:
        has = f"its splits are {some_of(present)}" if present else "it has no splits"
        raise DatasetError(f"{path} has no split {split!r}; {has}")
    return tables.take(np.flatnonzero(splits == wanted), np.arange(len(tables.objects)))


def _file_sizes(tables: Tables, files: Files) -> Ints:
    """(I, 2) each image's size from its file, or its declared size if the file cannot be read."""
    data = Dataset(tables)
    sizes = data.sizes.copy()
    for row, key in enumerate(column(tables.images, "key").tolist()):
        with suppress(DatasetError):
            if key == NO_ROW:
                sizes[row] = files.image_size(data.path(row))
            else:
                sizes[row] = read_header(data.image_bytes(row))[:2]
    return sizes
