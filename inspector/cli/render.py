"""`inspector render` draws the labels or targets on the images."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from os.path import dirname
from pathlib import Path, PurePath
from typing import Annotated

import typer

from inspector.cli.options import (
    RECIPE_HELP,
    SeedOption,
    SetOption,
    SplitsOption,
    recipe_if_any,
    with_dataset,
)
from inspector.cli.terminal import console, errors, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.common.text import counted
from inspector.common.writing import replacing
from inspector.curation.selection import Filters, select
from inspector.datasets import Dataset
from inspector.datasets.files import EXPORT_MARK
from inspector.datasets.write.writing import mark_as_output
from inspector.pipeline import Pipeline
from inspector.pipeline.recipe.parsing import nearest
from inspector.visualization.paint import encode, paint
from inspector.visualization.samples import Figure, encoder_views, image_view, stage_view
from inspector.visualization.stages import epoch_in_view


@with_dataset
def render(
    data: Dataset,
    out: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where the PNGs go.")
    ] = Path("rendered"),
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", "-r", help=f"Show its sample and targets. {RECIPE_HELP}"),
    ] = None,
    settings: SetOption = None,
    image: Annotated[
        list[int] | None, typer.Option(min=0, metavar="ROW", help="This image; may be repeated.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option("--class", metavar="NAME", help="Images with this class.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="At most this many images; 0 for all.")] = 20,
    stages: Annotated[bool, typer.Option("--stages", help="A picture after every step.")] = False,
    show: Annotated[
        list[str] | None, typer.Option(metavar="LAYER", help="Switch on, such as Vertices.")
    ] = None,
    hide: Annotated[
        list[str] | None, typer.Option(metavar="LAYER", help="Switch off, such as Boxes.")
    ] = None,
    side: Annotated[
        int | None, typer.Option(min=16, max=16384, help="Scale the longer side to this.")
    ] = None,
    epoch: Annotated[
        int | None,
        typer.Option(min=0, help="By default 0, or the first in which a mosaic shows the image."),
    ] = None,
    seed: SeedOption = 0,
    splits: SplitsOption = None,
) -> None:
    """Write images with their overlays as PNG files."""
    loaded = recipe_if_any(data, recipe, settings)
    if stages and not loaded:
        raise InspectorError("--stages needs a --recipe")
    pipeline = Pipeline(data, loaded, seed, splits or None) if loaded else None
    needs_mark = _lies_in_dataset(out, data)
    chosen = _chosen(data, image, label or [])
    if not chosen:
        raise InspectorError("no chosen image has that class" if label else "there are no images")
    indices = chosen if image else chosen[: limit or None]
    written, layers = 0, set()
    with progress_bar("Painting") as progress:
        for done, index in enumerate(indices):
            progress(done, len(indices))
            views = (
                _views(pipeline, index, epoch, stages) if pipeline else [image_view(data, index)]
            )
            for view in views:
                layers |= {*view.overlay.layers}
                overlay = view.overlay.showing(*_named(view, show)).hiding(*_named(view, hide))
                name = _safe(f"{index:06}-{PurePath(data.path(index)).stem[:100]}-{view.name}")
                _write(
                    out / f"{name}.png", encode(paint(view.picture, overlay, side=side)), needs_mark
                )
                written += 1
                if view.problem:
                    errors.print(plain(f"{name}.png is blank: {view.problem}"))
    for layer in {*(show or ()), *(hide or ())}:
        if layer.lower() not in map(str.lower, layers):
            errors.print(plain(f"no picture has a layer {layer!r}: {', '.join(sorted(layers))}"))
    console.print(plain(f"Wrote {counted(written, 'PNG file')} to {out}"))
    if indices != chosen:
        console.print(f"That is {len(indices):,} of {len(chosen):,} images; --limit 0 takes all")


def _chosen(data: Dataset, rows: list[int] | None, labels: list[str]) -> list[int]:
    for name in labels:
        if name not in data.class_names:
            raise InspectorError(f"there is no class {name!r}; {nearest(name, data.class_names)}")
    if rows and max(rows) >= len(data):
        raise InspectorError(f"there is no image {max(rows)} among {len(data):,}")
    passing = select(data, Filters(label=tuple(labels))).images
    return [row for row in dict.fromkeys(rows or range(len(data))) if passing[row]]


def _views(pipeline: Pipeline, index: int, epoch: int | None, stages: bool) -> Iterator[Figure]:
    if epoch is None and (epoch := epoch_in_view(pipeline, index)):
        console.print(f"Image {index} is shown in epoch {epoch}, as epoch 0's mosaic crops it out")
    trace = pipeline.trace(index, epoch or 0)
    if stages:
        for at, stage in enumerate(trace.stages):
            yield replace(stage_view(trace, at), name=f"{at:02}-{stage.name}")
    else:
        yield replace(stage_view(trace), name="augmented")
    if trace.failure:
        errors.print(plain(f"{pipeline.data.path(index)} has no targets: {trace.failure}"))
    yield from encoder_views(trace)


def _named(view: Figure, names: list[str] | None) -> list[str]:
    wanted = {name.lower() for name in names or ()}
    return [layer for layer in view.overlay.layers if layer.lower() in wanted]


def _safe(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def _lies_in_dataset(folder: Path, data: Dataset) -> bool:
    """Whether the output folder lies inside the dataset's folder.

    Raises InspectorError if its pictures would then be read as a part of the dataset.
    """
    target, images = folder.resolve(), data.tables.images
    homes = {
        name: {Path(path).resolve() for path in set(map(dirname, images[name].to_pylist())) if path}
        for name in ("path", "label_file")
    }
    is_taken = any(home.is_relative_to(target) for home in homes["path"] | homes["label_file"])
    # Ultralytics reads every picture below a folder of images, even in a folder marked as output.
    is_searched = data.format == "yolo" and any(map(target.is_relative_to, homes["path"]))
    opened = [Path(path).resolve() for path in (data.opened_with or {}).get("path", ())]
    tops = [path for path in opened if path.is_dir()]
    is_inside = any(map(target.is_relative_to, [*tops, *homes["path"]]))
    is_unmarked = target.is_dir() and any(target.iterdir()) and not (target / EXPORT_MARK).exists()
    if is_taken or is_searched or (is_inside and is_unmarked):
        raise InspectorError(f"{folder} is a part of the dataset; name a new folder with --output")
    return is_inside


def _write(path: Path, content: bytes, needs_mark: bool) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if needs_mark:
            mark_as_output(path.parent)
    except OSError as error:
        raise InspectorError(f"{path} cannot be written: {error.strerror}") from error
    with replacing(path) as file:
        file.write(content)
