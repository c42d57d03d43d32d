"""`inspector tile` cuts a dataset's images into tiles."""

from __future__ import annotations

from typing import Annotated

import typer

from inspector.cli.convert import KeptFormat, NewFolder, TrainOn, print_changes, with_training_set
from inspector.cli.options import with_dataset
from inspector.cli.terminal import console, plain, progress_bar
from inspector.common.text import counted
from inspector.curation.tiling import export_tiles
from inspector.datasets import Dataset
from inspector.datasets.write import kept_format, what_was_written
from inspector.steps.tile import Tile

_USUAL = Tile()


@with_dataset
def tile(
    data: Dataset,
    out: NewFolder,
    size: Annotated[int, typer.Option(help="Side of a tile, in px.")] = _USUAL.size,
    overlap: Annotated[
        float, typer.Option(help="Share of a tile that overlaps the next one.")
    ] = _USUAL.overlap,
    min_visible: Annotated[
        float, typer.Option(help="Keep an object with at least this share of it in the tile.")
    ] = _USUAL.min_visible,
    to: KeptFormat = None,
    train_on: TrainOn = None,
) -> None:
    """Cut a dataset's images into overlapping tiles, and write those as a new dataset."""
    parameters = {"size": size, "overlap": overlap, "min_visible": min_visible}
    with progress_bar("Cutting images") as progress:
        changes = export_tiles(
            with_training_set(data, train_on), out, to, parameters, progress, data
        )
    if lost := changes.attrs["in_no_tile"]:
        cure = "A larger --size or a lower --min-visible keeps those that are too large."
        console.print(plain(f"Left out: {lost:,} of {counted(len(data.boxes), 'object')}. {cure}"))
    print_changes(changes, out)
    console.print(plain(what_was_written(changes, to or kept_format(data), out, "tile")))
