"""Turns findings into the cases of a review."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import pandas as pd

from inspector.app.health.suspects import suspect_case
from inspector.app.health.view import HealthView
from inspector.app.review.queue import Case, Subject, review
from inspector.app.state import content
from inspector.app.state.work import Task
from inspector.app.widgets.terms import in_app_words
from inspector.checks import CODES, SEVERITIES
from inspector.datasets import Dataset
from inspector.embeddings.result import Embeddings
from inspector.evaluation.suspects import with_codes


def review_findings(view: HealthView, findings: Task[pd.DataFrame]) -> None:
    found = content.known(view.session)
    cases = _cases(findings, view.kind.among(["all", *SEVERITIES, *CODES]).value, found)
    describe = partial(_case, view.session.data, found)
    review(view.session, cases, describe, view.case, partial(view.reviewing.set, False))


@lru_cache(maxsize=2)
def _cases(findings: Task[pd.DataFrame], kind: str, found: Embeddings | None) -> pd.DataFrame:
    """The findings that have a picture and are of `kind`: a code, a severity or "all"."""
    table = findings.result
    assert table is not None
    chosen = table["image"].notna()
    if kind != "all":
        chosen &= table["code" if kind in CODES else "severity"] == kind
    cases = table[chosen]
    if found and "suspect" in cases:  # a missing label's code includes its position
        codes = cases["suspect"].map(with_codes(found.all_suspects)["code"])
        cases = cases.assign(code=codes.where(codes.notna(), cases["code"]))
    return cases


def _case(data: Dataset, found: Embeddings | None, finding: dict[Any, Any]) -> Case:
    if found and finding.get("suspect") is not None:
        return suspect_case(found, data, finding)
    kind, row = CODES[finding["code"]], finding["other"]
    other: Subject | None = None
    if row is not None:
        other = (int(data.image_of[row]), row) if kind.other == "object" else (row, None)
    likely = [data.class_names[data.classes[row]]] if other and other[1] is not None else []
    advice = in_app_words(kind.advice)
    return Case(kind.title, finding["message"], advice, other, likely=likely)
