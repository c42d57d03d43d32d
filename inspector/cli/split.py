"""`inspector split` makes splits that do not leak."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.table import Table
from rich.text import Text

from inspector.cli.convert import KeptFormat, print_changes
from inspector.cli.options import JsonOption, SeedOption, with_dataset
from inspector.cli.tables import records
from inspector.cli.terminal import console, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.common.text import counted, listed
from inspector.curation.splitting.division import Division
from inspector.curation.splitting.run import divide
from inspector.datasets import Dataset
from inspector.datasets.write import export, kept_format, what_was_written
from inspector.datasets.write.writing import require_new_folder
from inspector.recipe_coverage.wording import NO_VALUE

_USUAL_NAMES = "train", "val", "test"


@with_dataset
def split(
    data: Dataset,
    shares: Annotated[
        str,
        typer.Option(
            metavar="NAME=SHARE,...",
            help="Each split's share of the images. 70,20,10 is train, val and test.",
        ),
    ] = "train=0.8,val=0.2",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="A new folder to write."),
    ] = None,
    to: KeptFormat = None,
    group_by: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN|background|PATTERN",
            help="Also keep together the images that share a column's value, a background, or"
            " what a regular expression finds in their names.",
        ),
    ] = None,
    seed: SeedOption = 0,
    pixels: Annotated[bool, typer.Option(help="Look for copies in the image files too.")] = True,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Copy no images.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make splits that keep copies and video frames together, moving as few images as it can."""
    if output:
        require_new_folder(output)
    with progress_bar("Comparing images") as progress:
        division = divide(data, _shares(shares), seed, group_by, pixels, progress)
    changes = None
    if output:
        with progress_bar("Copying images") as progress:
            changes = export(
                division.data, output, to, images=not labels_only, source=data, progress=progress
            )
    if as_json:
        images = division.data.images[["path", "split"]].assign(group=division.groups)
        document = {
            "splits": records(division.table()),
            "shortfalls": list(division.shortfalls()),
            "moved": division.moved,
            "left_out": [{"path": path, "why": why} for path, why in division.left_out.items()],
            "changes": [] if changes is None else changes.to_dict("records"),
            "images": images.to_dict("records"),
        }
        print(json.dumps(document, indent=2))
        return
    _print(division)
    if output and changes is not None:
        print_changes(changes, output)
        console.print(plain(what_was_written(changes, to or kept_format(data), output)))
    else:
        console.print("Nothing was written. Add --output FOLDER to write these splits.")


def _shares(text: str) -> dict[str, float]:
    shares: dict[str, float] = {}
    for position, part in enumerate(re.split(r"[,/;]", text.strip(" ,"))):
        match = re.fullmatch(r"\s*(?:(.+?)\s*[=:])?\s*(\d*\.?\d+)\s*%?\s*", part)
        if not match or (not match[1] and position >= len(_USUAL_NAMES)):
            raise InspectorError(f"--shares is written as train=0.8,val=0.2, and not {text!r}")
        if (name := match[1] or _USUAL_NAMES[position]) in shares:
            raise InspectorError(f"--shares names {name} twice")
        shares[name] = float(match[2])
    return shares


def _print(division: Division) -> None:
    sizes = np.bincount(division.groups)
    related = sizes[sizes > 1]
    if len(related):
        kept = f"{counted(related.sum(), 'related image')} in {counted(len(related), 'group')}"
        console.print(f"Kept {kept} together; the largest has {related.max():,}.")
    else:
        console.print("No image was found to be related to another.")
    table, rows = Table(box=None, pad_edge=False), division.table()
    for name in rows:
        table.add_column(str(name), justify="left" if name == "split" else "right")
    for name, asked, share, *counts in rows.itertuples(index=False):
        shares = (NO_VALUE if np.isnan(value) else f"{value:.0%}" for value in (asked, share))
        table.add_row(Text(plain(name)), *shares, *(f"{n:,}" for n in counts))
    console.print(table)
    if alone := rows["split"][rows["asked"].isna()].tolist():
        names = listed([name or "the images without a split" for name in alone])
        console.print(plain(f"Left alone, with no part in the shares: {names}."))
    if division.moved:
        console.print(f"Moved to another split: {counted(division.moved, 'image')}.")
    for omission in division.omissions():
        console.print(plain(omission))
    for shortfall in division.shortfalls():
        console.print(Text.assemble(("Not achieved: ", "bold yellow"), plain(shortfall)))
