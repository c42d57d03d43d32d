"""How a diagnosis shows itself in a notebook."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.checks.codes import CODES
from inspector.checks.finding import rows_in
from inspector.datasets.files import base_name
from inspector.datasets.schema import NO_ROW
from inspector.diagnosis.problem import Problem
from inspector.diagnosis.report.pictures import finding_picture
from inspector.diagnosis.run import MOST_SHOWN, Diagnosis
from inspector.visualization import html

_CASES_SHOWN = 3  # of each problem


def diagnosis_html(result: Diagnosis) -> str:
    """Show the most harmful problems, each with its next step and pictures of its first cases."""
    pieces = [html.heading(result.headline)]
    for number, problem in enumerate(result.ranked[:MOST_SHOWN], 1):
        pieces += [
            html.heading(f"{number}. {problem.message}"),
            html.paragraph(f"{problem.why} {problem.advice()}".strip()),
            html.row(_figures(result, problem)),
        ]
    if lesser := len(result.ranked[MOST_SHOWN:]):
        pieces.append(html.paragraph(f"`problems` has {lesser} more, which do less harm."))
    return html.cell(*pieces, *map(html.paragraph, result.scope()))


def _figures(result: Diagnosis, problem: Problem) -> Iterator[str]:
    data = result.data
    for image, row in _cases(result, problem):
        if (picture := finding_picture(data, image, row)) is not None:
            name = f"{image}: {base_name(data.path(image))}"
            yield html.figure(picture, name, data.images["split"][image])


def _cases(result: Diagnosis, problem: Problem) -> Iterator[tuple[int, int | None]]:
    """The image and, if there is one, the object of each case. A copy is followed by its match."""
    if problem.objects is not None:
        for row in problem.objects[:_CASES_SHOWN].tolist():
            yield int(result.data.image_of[row]), row
    elif problem.findings is not None:
        first = problem.findings.dropna(subset="image").head(_CASES_SHOWN)
        cases = np.column_stack([rows_in(first[name]) for name in ("image", "object", "other")])
        for code, (image, row, other) in zip(first["code"], cases.tolist(), strict=True):
            yield image, None if row == NO_ROW else row
            if CODES[code].other == "image" and other != NO_ROW:
                yield other, None
