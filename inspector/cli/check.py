"""`inspector check`."""

from __future__ import annotations

import json
from typing import Annotated, Any

import pandas as pd
import typer
from rich.table import Table
from rich.text import Text

from inspector import checks
from inspector.checks import CODES, SEVERITIES, Severity
from inspector.cli.options import JsonOption, SetOption, recipe_if_any, with_dataset
from inspector.cli.terminal import console, errors, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.common.parallel import connect
from inspector.curation.statistics import totals
from inspector.datasets import Dataset
from inspector.embeddings.findings import content_findings, with_content
from inspector.embeddings.run import embed

STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold blue"}
FailOnOption = Annotated[Severity, typer.Option(help="Exit 1 on this severity or worse.")]


@with_dataset
def check(
    data: Dataset,
    fail_on: FailOnOption = "error",
    pixels: Annotated[bool, typer.Option(help="Read the image files too.")] = True,
    content: Annotated[
        bool, typer.Option(help="Look for wrong and missing labels too. Needs the extra embed.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For --content: a timm model on the Hub, or its folder."),
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="CODE", help="Leave out this kind of finding.")
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="Findings to print of each kind.")] = 5,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", "-r", help="A training run, to report what its trainer discards."),
    ] = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Name everything that is wrong with a dataset."""
    for code in skip or ():
        if code not in CODES:
            raise InspectorError(f"there is no code {code!r}; choose from {', '.join(CODES)}")
    if content and not pixels:
        raise InspectorError("--content looks at the pictures, so leave out --no-pixels")
    if model and not content:
        raise InspectorError("--model is for --content; give that too")
    run = recipe_if_any(data, recipe, settings) if recipe or settings else None
    embeddings = None
    if content:
        with progress_bar("Looking at the content") as progress:
            embeddings = embed(data, model, progress=progress, notify=errors.print)
    with connect(scheduler) as executor, progress_bar("Checking images") as progress:
        findings = checks.check(
            data, pixels=pixels, recipe=run, executor=executor, progress=progress
        )
    if embeddings:
        findings = with_content(findings, content_findings(embeddings))
    findings = findings[~findings["code"].isin(skip or [])]
    counts = {name: int((findings["severity"] == name).sum()) for name in SEVERITIES}
    if as_json:
        trust = (
            {"trust": embeddings.trust.to_dict("records"), "notes": embeddings.notes}
            if embeddings
            else {}
        )
        print(json.dumps(_document(data, findings, counts) | trust, indent=2))
    else:
        _print_totals(data)
        _print_findings(findings, show)
        if embeddings:
            console.print("\nHow far to trust what was seen in the pictures", style="bold")
            console.print(*(f"  {note}" for note in embeddings.notes), sep="\n")
        summary = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        console.print(f"\n{summary if len(findings) else 'No findings'}", end="")
        console.print("" if pixels else " (image files were not read)")
    exit_on_findings(findings["severity"], fail_on)


def exit_on_findings(severities: pd.Series[str], fail_on: Severity) -> None:
    """Exit with status 1 if any of the `severities` is `fail_on` or worse."""
    if severities.isin(SEVERITIES[: SEVERITIES.index(fail_on) + 1]).any():
        raise typer.Exit(1)


def _document(data: Dataset, findings: pd.DataFrame, counts: dict[Severity, int]) -> dict[str, Any]:
    paths = data.images["path"].tolist()
    records = findings.to_dict("records")
    return {
        "format": data.format,
        "totals": totals(data).to_dict("records"),
        "counts": counts,
        "findings": [
            record | {"path": None if record["image"] is None else paths[record["image"]]}
            for record in records
        ],
    }


def _print_totals(data: Dataset) -> None:
    counts = totals(data)
    table = Table(box=None, pad_edge=False, title=f"Format: {data.format}", title_justify="left")
    for name in counts:
        header, is_text = str(name).replace("_", " "), name in ("source", "split")
        table.add_column(header, justify="left" if is_text else "right", overflow="fold")
    for source, split, *numbers in counts.itertuples(index=False):
        table.add_row(Text(plain(source)), Text(plain(split)), *(f"{n:,}" for n in numbers))
    console.print(table)


def _print_findings(findings: pd.DataFrame, show: int) -> None:
    for code, messages in findings.groupby("code", sort=False)["message"]:
        kind = CODES[str(code)]
        heading = f" {code}: {kind.title} ({len(messages):,})"
        console.print(Text.assemble("\n", (kind.severity, STYLES[kind.severity]), heading))
        for message in messages.head(show):
            console.print(f"  {plain(message)}")
        if len(messages) > show > 0:
            console.print(f"  and {len(messages) - show:,} more")
        console.print(f"  Fix: {kind.advice}", style="dim")
