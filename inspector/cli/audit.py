"""`inspector audit` runs a user's loader, and checks its labels against its pixels."""

from __future__ import annotations

import inspect
import json
import sys
import traceback
from collections.abc import Iterable
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any
from urllib.parse import urlencode

import typer
from rich.text import Text

from inspector.checks import SEVERITIES
from inspector.cli.check import STYLES, FailOnOption, exit_on_findings
from inspector.cli.options import JsonOption, with_dataset
from inspector.cli.terminal import console, plain, progress_bar
from inspector.cli.user_code import named_object
from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.datasets.identity import was_read_from
from inspector.links import DEFAULT_PORT
from inspector.loader_audit import run
from inspector.loader_audit.codes import FAULTS
from inspector.loader_audit.items.fetching import UserCodeError, users_code
from inspector.loader_audit.items.served import BoxFormat
from inspector.loader_audit.record import MAX_SAMPLES
from inspector.loader_audit.result import Audit
from inspector.loader_audit.views import example_of

_PACKAGE = Path(__file__).parent.parent
_CANNOT_TELL = 2


@with_dataset
def audit(
    data: Dataset,
    loader: Annotated[
        str,
        typer.Option(
            metavar="FILE.py:NAME",
            help="Your Dataset or DataLoader, or a function or class that makes it. This runs"
            " the file.",
        ),
    ],
    read: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:NAME",
            help="A function that turns an item of an unknown form into a dict with `image` and"
            " `boxes`.",
        ),
    ] = None,
    box_format: Annotated[
        BoxFormat, typer.Option(help="The format of the loader's boxes. A final n means fractions.")
    ] = "xyxy",
    count: Annotated[int, typer.Option(min=1, max=MAX_SAMPLES, help="Samples to look at.")] = 64,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save the audit, for the app's Audit page."),
    ] = None,
    fail_on: FailOnOption = "warning",
    as_json: JsonOption = False,
) -> None:
    """Check that your own loader's labels lie on its pixels."""
    if output:
        _require_free(output, data, [loader, read or loader])
    try:
        # Anything that the user's code prints would spoil the JSON.
        with redirect_stdout(sys.stderr):
            modules: dict[Path, ModuleType] = {}
            samples = _made(named_object(loader, modules), loader)
            reader = named_object(read, modules) if read else None
            with progress_bar("Auditing") as progress:
                result = run.audit(samples, data, reader, box_format, count, progress=progress)
    except UserCodeError as error:
        _print_traceback(error)
        raise
    if output:
        result.save(output)
    if as_json:
        print(json.dumps(_document(result), indent=2))
    else:
        _print(result)
    if output and not as_json:
        link = f"http://localhost:{DEFAULT_PORT}/audit?{urlencode({'audit': output.absolute()})}"
        console.print(f"\nSaved {plain(output)}. To see it, run `inspector` and open {link}")
    if result.verdict == "cannot tell":
        raise typer.Exit(_CANNOT_TELL)
    exit_on_findings(result.findings["severity"], fail_on)


def _require_free(output: Path, data: Dataset, programs: list[str]) -> None:
    files = (Path(program.rpartition(":")[0]).resolve() for program in programs)
    if was_read_from(data, output) or output.resolve() in files:
        raise InspectorError(f"{output} is one of the files to audit; choose another --output")
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise InspectorError(f"--output must name a file in a folder that exists, not {output}")


def _made(given: Any, reference: str) -> Any:
    is_loader = isinstance(given, Iterable) or hasattr(type(given), "__getitem__")
    if not inspect.isclass(given) and (is_loader or not callable(given)):
        return given
    try:
        inspect.signature(given).bind()
    except TypeError as error:
        cure = "name a function that takes no argument and returns the loader"
        raise InspectorError(f"{reference} needs arguments ({error}); {cure}") from error
    with users_code(f"in {reference.rpartition(':')[2]}()"):
        return given()


def _print_traceback(error: UserCodeError) -> None:
    """Print the traceback from the first frame of the user's code on."""
    assert error.__cause__
    report = traceback.TracebackException.from_exception(error.__cause__)
    while report.stack and _is_ours(report.stack[0].filename):
        del report.stack[0]
    sys.stderr.writelines(report.format())


def _is_ours(file: str) -> bool:
    return file.startswith("<frozen ") or Path(file).is_relative_to(_PACKAGE)


def _document(result: Audit) -> dict[str, Any]:
    samples = result.record.samples
    return {
        "verdict": result.verdict,
        "summary": result.record.headline,
        "samples": len(samples),
        "placed": sum(bool(sample.sources) for sample in samples),
        "counts": {name: int((result.findings["severity"] == name).sum()) for name in SEVERITIES},
        "findings": result.findings.to_dict("records"),
        "behaviour": result.behaviour,
        "numbering": result.numbering,
    }


def _print(result: Audit) -> None:
    record = result.record
    console.print(plain(record.headline), style="bold")
    for fault in record.faults:
        severity, title = FAULTS[fault.code]
        console.print(Text.assemble("\n", (severity, STYLES[severity]), f" {fault.code}: {title}"))
        console.print(f"  {plain(fault.message)}\n  {plain(example_of(record, fault))}")
    if record.behaviour:
        placed = sum(bool(sample.sources) for sample in record.samples)
        console.print(f"\nSeen in {placed:,} of {len(record.samples):,} samples", style="bold")
        width = max(map(len, record.behaviour))
        for name, phrase in record.behaviour.items():
            console.print(f"  {name:{width}}  {plain(phrase)}")
