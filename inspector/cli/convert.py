"""`inspector convert` writes a dataset in another format."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from inspector.cli.options import with_dataset
from inspector.cli.terminal import console, plain, progress_bar
from inspector.curation.splitting.run import split, training_on
from inspector.datasets import Dataset
from inspector.datasets.write import LabelFormat, export, what_was_written
from inspector.datasets.write.writing import CHANGES_FILE

NewFolder = Annotated[
    Path, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder to write.")
]

KeptFormat = Annotated[
    LabelFormat | None,
    typer.Option("--to", help="By default coco, but YOLO, masks and lanes keep their format."),
]

TrainOn = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="Write these splits (a,b or all) as the training set."),
]

_SHOWN = 5  # changes that are printed of each kind


@with_dataset
def convert(
    data: Dataset,
    out: NewFolder,
    to: Annotated[
        LabelFormat, typer.Option(help="yolo holds only boxes. masks holds a class for each pixel.")
    ] = "coco",
    repair: Annotated[
        bool,
        typer.Option("--repair", help="Clip objects, and drop empty, repeated and stray ones."),
    ] = False,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Copy no images.")] = False,
    as_split: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write all the images as this one split.")
    ] = None,
    train_on: TrainOn = None,
) -> None:
    """Write a dataset to a new folder as COCO, YOLO, semantic masks or lanes."""
    written = with_training_set(data, train_on)
    if as_split is not None:
        written = split(written, {as_split: 1})
    with progress_bar("Writing images") as progress:
        changes = export(
            written, out, to, repair=repair, images=not labels_only, source=data, progress=progress
        )
    print_changes(changes, out)
    console.print(plain(what_was_written(changes, to, out)))


def with_training_set(data: Dataset, names: str | None) -> Dataset:
    """Apply `--train-on`, which makes the named splits the training set."""
    return training_on(data, [name.strip() for name in names.split(",")]) if names else data


def print_changes(changes: pd.DataFrame, folder: Path) -> None:
    for action, messages in changes.groupby("action", sort=False)["message"]:
        for message in messages.head(_SHOWN):
            console.print(plain(f"{action}: {message}"))
        if (rest := len(messages) - _SHOWN) > 0:
            console.print(plain(f"{action}: {rest:,} more, listed in {folder / CHANGES_FILE}"))
