"""Finds the objects behind the count, bar or point that the user picked on the Coverage page."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import pandas as pd
from streamlit.delta_generator import DeltaGenerator

from inspector.app.coverage.crops import crops
from inspector.app.coverage.scan import judged, scanned
from inspector.app.coverage.view import CoverageView
from inspector.app.navigation import Picked, go_to_pick
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets.layout import panes
from inspector.recipe_coverage import cases
from inspector.recipe_coverage.grading import UNDERTRAINED
from inspector.recipe_coverage.summary import GROUPINGS, Summary

WEAKEST = "weakest"


def beside_crops(session: Session, summary: Summary, width: int) -> DeltaGenerator:
    """Draw crops of the picked objects, and return the pane beside them."""
    side, main = panes(width)
    title, found = _picked(summary, CoverageView(session).pick.value)
    with main:
        size = 8 if width < 400 else 6
        crops(session, summary.pipeline, title, found, partial(go_to_pick, "coverage"), size=size)
    return side


def picked_objects(session: Session) -> Picked | None:
    """The objects that are picked on the Coverage page, or None while the scan is under way."""
    if (whole := scanned(session)) is None:
        return None
    return _picked_rows(judged(session, whole), CoverageView(session).pick.value)


@caches.until_edited(3)
def _picked_rows(summary: Summary, pick: Sequence[str]) -> Picked:
    title, found = _picked(summary, pick)
    return Picked(title, found["object"].to_numpy())


@caches.until_edited(3)
def _picked(summary: Summary, pick: Sequence[str]) -> tuple[str, pd.DataFrame]:
    """Return a title and the objects for `pick`, which comes from a link and may be invalid."""
    undertrained = summary.outcomes.undertrained.reset_index()
    match pick:
        case "outcome", outcome, *cause if outcome in UNDERTRAINED:
            found = undertrained[undertrained["outcome"] == outcome]
            if cause:
                return f"{outcome.capitalize()} for this cause", found[found["cause"] == cause[0]]
            return outcome.capitalize(), found
        case "fate", fate:
            return f"At least once {fate}", cases.with_fate(summary, fate)
        case "cause", fate, cause:
            return f"At least once {fate} so", cases.with_cause(summary, fate, cause)
        case "flag", flag:
            return flag[:1].upper() + flag[1:], cases.with_flag(summary, flag)
        case "group", by, group, *outcome if by in GROUPINGS:
            members = cases.in_group(summary, by, group)
            found = undertrained[undertrained["object"].isin(members["object"])]
            if outcome:
                return f"{group}, {outcome[0]}", found[found["outcome"] == outcome[0]]
            return group, pd.concat([found, members[~members["object"].isin(found["object"])]])
        case "area", "size" | "input_size" as measure, *ends if len(ends) == 4:
            with suppress(ValueError):
                spans = [float(end) for end in ends]
                return "Selected", cases.within(summary, measure, spans[:2], spans[2:])
    if len(undertrained) and WEAKEST not in pick:
        return "Undertrained", undertrained
    return "The weakest matches", weakest(summary)


@caches.until_edited(2)
def weakest(summary: Summary) -> pd.DataFrame:
    """The trained objects with the weakest targets, the weakest first."""
    found = cases.weakest(summary)
    return found[found["object"].isin(summary.outcomes.trained)]
