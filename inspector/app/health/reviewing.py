"""Findings as the cases of a review."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import pandas as pd

from inspector.app.health.view import HealthView
from inspector.app.review.queue import Case, Subject, review
from inspector.app.state.work import Task
from inspector.app.widgets.terms import in_app_words
from inspector.checks import CODES, SEVERITIES
from inspector.datasets import Dataset


def review_findings(view: HealthView, findings: Task[pd.DataFrame]) -> None:
    cases = _cases(findings, view.kind.among(["all", *SEVERITIES, *CODES]).value)
    describe = partial(_case, view.session.data)
    review(view.session, cases, describe, view.case, partial(view.reviewing.set, False))


@lru_cache(maxsize=2)
def _cases(findings: Task[pd.DataFrame], kind: str) -> pd.DataFrame:
    """The findings that have a picture and are of `kind`: a code, a severity or "all"."""
    table = findings.result
    assert table is not None
    chosen = table["image"].notna()
    if kind != "all":
        chosen &= table["code" if kind in CODES else "severity"] == kind
    return table[chosen]


def _case(data: Dataset, finding: dict[Any, Any]) -> Case:
    kind, row = CODES[finding["code"]], finding["other"]
    other: Subject | None = None
    if row is not None:
        other = (int(data.image_of[row]), row) if kind.other == "object" else (row, None)
    likely = [data.class_names[data.classes[row]]] if other and other[1] is not None else []
    advice = in_app_words(kind.advice)
    return Case(kind.title, finding["message"], advice, other, likely=likely)
