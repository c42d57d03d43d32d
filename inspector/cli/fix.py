"""`inspector fix`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from inspector.checks import check
from inspector.cli.convert import print_changes
from inspector.cli.diagnose import PixelsOption
from inspector.cli.options import (
    DatasetPaths,
    RecipeOption,
    SetOption,
    opened,
    recipe_if_any,
    with_open_options,
)
from inspector.cli.terminal import console, plain, progress_bar
from inspector.common.errors import RecipeError
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.write import kept_format, what_was_written
from inspector.datasets.write.writing import CHANGES_FILE, require_new_folder
from inspector.diagnosis.advice import Tool
from inspector.diagnosis.fixing import mend, with_saved_edits
from inspector.diagnosis.next_run import next_run
from inspector.diagnosis.run import MOST_SHOWN, from_scans
from inspector.pipeline import Recipe

# The other actions of an export keep what the labels mean, and only `changes.log` lists them.
_WORTH_PRINTING = "lost", "missing", "note", "renumbered", "reshaped"


@with_open_options
def fix(
    paths: DatasetPaths,
    open_options: dict[str, object],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FOLDER", help="A new folder to write."),
    ] = None,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    pixels: PixelsOption = True,
) -> None:
    """Write a new dataset with the saved edits and every fix that needs no judgement."""
    if output:
        require_new_folder(output)
    data = with_saved_edits(opened(paths, open_options))
    trained_with = _recipe(data, recipe, settings)
    with progress_bar("Checking images") as progress:
        findings = check(data, pixels=pixels, recipe=trained_with, progress=progress)
    with progress_bar("Curing leaks") as progress:
        mended = mend(data, findings, pixels, progress)
    problems = from_scans(data, findings, pixels=pixels, recipe=trained_with).ranked
    changes = mended.all_changes(problems)
    _print_list("Changes:", changes or ["There is nothing that Inspector can fix by itself."])
    if output:
        with progress_bar("Copying images") as progress:
            account = mended.write(output, progress)
        print_changes(account[account["action"].isin(_WORTH_PRINTING)], output)
        log = f"; {CHANGES_FILE} lists {counted(len(account), 'change')}" if len(account) else ""
        console.print(plain(f"{what_was_written(account, kept_format(data), output)}{log}."))
    left = [f"{p.message} {p.task}".strip() for p in problems if p.tool != Tool.FIX]
    if len(left) > MOST_SHOWN:
        left[MOST_SHOWN:] = [f"{len(left) - MOST_SHOWN} more, which `inspector diagnose` names."]
    _print_list("Left for a person:", left)
    if output:
        notes, commands = next_run(data, output, trained_with, problems)
        _print_list("To train:", [*notes, *commands])
    else:
        console.print("Nothing was written. Add --output FOLDER to write the fixed dataset.")


def _recipe(data: Dataset, name: str | None, settings: list[str] | None) -> Recipe | None:
    """The dataset of a run deserves its fixes even if the run's settings are refused."""
    try:
        return recipe_if_any(data, name, settings)
    except RecipeError:
        if name or settings:
            raise
        return None


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        console.print(heading, style="bold")
    for line in lines:
        console.print(f"  {plain(line)}")
