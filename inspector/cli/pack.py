"""`inspector pack` writes a dataset as record shards."""

from __future__ import annotations

from typing import Annotated

import typer

from inspector.cli.convert import NewFolder, print_changes
from inspector.cli.options import with_dataset
from inspector.cli.terminal import console, plain, progress_bar
from inspector.common.text import counted
from inspector.datasets import Dataset, write


@with_dataset
def pack(
    data: Dataset,
    out: NewFolder,
    shards: Annotated[
        int | None, typer.Option(help="How many shards. By default, one for every 4,096 images.")
    ] = None,
    to: Annotated[
        write.RecordFormat, typer.Option(help="mindrecord needs the mindspore extra.")
    ] = "parquet",
) -> None:
    """Write images and labels to a new folder as a few large record shards."""
    with progress_bar("Packing images") as progress:
        changes = write.pack(data, out, to, count=shards, progress=progress)
    print_changes(changes, out)
    console.print(plain(f"Packed {counted(len(data), 'image')} as {to} in {out}"))
