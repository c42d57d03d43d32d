"""The Coverage page's lists of causes: for whole-training outcomes, and for single samples."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from inspector.app.coverage.picks import WEAKEST, beside_crops, weakest
from inspector.app.coverage.view import CoverageView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets.charts import MUTED
from inspector.app.widgets.layout import dot
from inspector.app.widgets.lists import entries, pick_line
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.cases import CROPPED_AWAY
from inspector.recipe_coverage.summary import Summary
from inspector.visualization.styles import FATE_STYLES, OUTCOME_COLORS

_HEIGHT = 500  # px
_MAX_ENTRIES = 20  # causes that are listed under one heading


def objects(session: Session, summary: Summary) -> None:
    """List the undertrained objects by outcome and cause, and then the warnings."""
    line, (causes, _, flags) = _line_maker(session), _lists(summary)
    undertrained = summary.outcomes.counts.undertrained
    with beside_crops(session, summary, 350), entries(_HEIGHT):
        if causes["outcome"].nunique() > 1:
            line("All undertrained objects", undertrained, "all")
        for outcome, of_outcome in causes.groupby("outcome", observed=True):
            name, pick = str(outcome), ["outcome", str(outcome)]
            label = f"{dot(OUTCOME_COLORS[name])} {name.capitalize()}"
            line(
                label,
                of_outcome["objects"].sum(),
                name,
                *(pick if len(of_outcome) < len(causes) else ()),
            )
            for at, cause in enumerate(of_outcome.head(_MAX_ENTRIES).to_dict("records")):
                count = cause["objects"]
                line(_example(cause, count), count, f"cause-{name}-{at}", *pick, cause["cause"])
            _rest(of_outcome)
        if len(flags):
            st.caption("Warnings: a target can exist and still be wrong")
        for at, flag in enumerate(flags.head(_MAX_ENTRIES).to_dict("records")):
            label = f":orange[:material/flag:] {literal(flag['flag'])}"
            line(label, flag["objects"], f"flag-{at}", "flag", flag["flag"])
        _rest(flags)
        rest = summary.outcomes.counts.objects - undertrained
        st.caption(f"{'Candidates' if summary.candidates_only else 'Trained'}: {rest:,}")
        epochs = counted(summary.table["epoch"].nunique(), "epoch")
        label = f"Those served in {epochs}, the lowest IoU and fewest locations first"
        line(label, len(weakest(summary)), WEAKEST, *[WEAKEST] * bool(undertrained))


def fates(session: Session, summary: Summary) -> None:
    """List what happens to objects in single samples, by fate and cause."""
    line, (_, causes, _) = _line_maker(session), _lists(summary)
    away = summary.totals.out_of_view
    counts = summary.fates | {"dropped": summary.fates["dropped"] - away, CROPPED_AWAY: away}
    with beside_crops(session, summary, 350):
        st.caption(f"{wording.appearance_note(summary)} An appearance is an object in one sample.")
        with entries(_HEIGHT - 70):
            for fate in filter(counts.get, counts):
                color = FATE_STYLES[fate].color if fate in FATE_STYLES else MUTED
                line(f"{dot(color)} {fate.capitalize()}", counts[fate], fate, "fate", fate)
                of_fate = causes[causes["fate"] == fate]
                for at, cause in enumerate(of_fate.head(_MAX_ENTRIES).to_dict("records")):
                    count, pick = cause["appearances"], ("cause", fate, cause["cause"])
                    line(_example(cause, count), count, f"cause-{fate}-{at}", *pick)
                _rest(of_fate)


def _line_maker(session: Session) -> Callable[..., None]:
    pick = CoverageView(session).pick
    return partial(pick_line, pick, pick.value)


def _example(cause: dict[Any, Any], count: int) -> str:
    is_one_of_many = count > 1 and cause["example"] != cause["cause"]
    return literal("e.g. " * is_one_of_many + cause["example"])


def _rest(rows: pd.DataFrame) -> None:
    if len(rows) > _MAX_ENTRIES:
        st.caption(f"The download has {len(rows) - _MAX_ENTRIES:,} rarer ones.")


@caches.until_edited(2)
def _lists(summary: Summary) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    return summary.outcomes.causes(), summary.causes(), summary.flags()
