"""`inspector diff` lists what differs between two versions of a dataset."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table
from rich.text import Text

from inspector.cli.options import JsonOption, opened, with_open_options
from inspector.cli.terminal import console, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.curation.diff import Difference

_MAX_CLASSES = 20


@with_open_options
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A label file or a folder.")],
    open_options: dict[str, Any],
    new: Annotated[
        Path | None,
        typer.Argument(
            metavar="NEW", help="The later version, to which --edits apply. By default, OLD."
        ),
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="Changes to print of each kind.")] = 5,
    pixels: Annotated[bool, typer.Option(help="Compare the image files too.")] = True,
    as_json: JsonOption = False,
) -> None:
    """Name what differs between two versions of a dataset. Exit 1 if anything does."""
    if new is None and not open_options["edits"]:
        raise InspectorError("diff needs two datasets, or one and --edits")
    before = opened([old], open_options | {"edits": None})
    after = opened([new or old], open_options)
    with progress_bar("Comparing") as progress:
        difference = Difference(before, after, pixels, progress)
    if as_json:
        document = {
            "counts": difference.counts,
            "classes": difference.by_class().to_dict("records"),
            "changes": difference.table.to_dict("records"),
        }
        print(json.dumps(document, indent=2))
    else:
        console.print(f"{difference.headline}.")
        _print_classes(difference)
        _print_changes(difference, show)
    if any(difference.counts.values()):
        raise typer.Exit(1)


def _print_classes(difference: Difference) -> None:
    if (classes := difference.by_class()).empty:
        return
    shown = classes.loc[:, classes.any()].head(_MAX_CLASSES)
    table = Table(box=None, pad_edge=False)
    for name in shown:
        table.add_column(str(name), justify="left" if name == "class" else "right", overflow="fold")
    for name, *counts in shown.itertuples(index=False):
        table.add_row(Text(plain(name)), *(f"{count:,}" for count in counts))
    console.print("", table)
    if more := len(classes) - len(shown):
        console.print(f"and {more:,} more classes, which --json gives")


def _print_changes(difference: Difference, show: int) -> None:
    for change, (old, new) in difference.rows.items():
        if len(old) and show:
            console.print(Text.assemble("\n", (change, "bold"), f" ({len(old):,})"))
            for rows in zip(old[:show].tolist(), new[:show].tolist(), strict=True):
                console.print(f"  {plain(difference.message(change, *rows))}")
            if len(old) > show:
                console.print(f"  and {len(old) - show:,} more")
