"""The diagnosis at the top of the Overview page. It fills in as the scans finish."""

from __future__ import annotations

import pandas as pd
import streamlit as st

from inspector.app import export
from inspector.app.coverage.view import CoverageView
from inspector.app.diff.view import DiffView
from inspector.app.health.view import HealthView
from inspector.app.navigation import go_to, go_to_pick
from inspector.app.overview import diagnosis
from inspector.app.overview.view import OverviewView
from inspector.app.state.session import Session
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.terms import in_app_words
from inspector.app.widgets.text import literal
from inspector.diagnosis.problem import APP_COMMAND, SUGGEST_COMMAND, Problem
from inspector.diagnosis.run import MOST_SHOWN

_WAYS_TO_ADD = {
    "omit --no-pixels": "they are read next",
    "add --recipe, or name a training run": "choose one on Coverage",
    "add --predictions": "name them on Predictions",
    "add --content": "ask for it on Health",
}


def problems(session: Session) -> None:
    heading = st.container(key="headline")
    result, findings = diagnosis.so_far(session)
    if result is None or findings is None:
        heading.header("What needs your attention?", anchor=False)
        return
    heading.header(result.headline.removesuffix("."), anchor=False)
    for number, problem in enumerate(result.ranked[:MOST_SHOWN], 1):
        with st.container(horizontal=True, wrap=False, key=f"problem-{number}"):
            with st.container(gap=None):
                st.text(f"{number}. {problem.message}")
                st.caption(literal(f"{problem.why} {_next_step(problem)}".strip()))
            _buttons(session, problem, findings, number)
    if any(problem.remedy == "fix" for problem in result.ranked):
        with toolbar():
            export.fix_button(session)
            st.button("Preview the fixes", on_click=_preview, args=(session,))
    scope = " ".join(result.scope)
    for option, way in _WAYS_TO_ADD.items():
        scope = scope.replace(option, way)
    if (rest := len(result.ranked) - MOST_SHOWN) > 0:
        scope = f"Health has the findings behind {rest} less harmful ones. {scope}"
    st.caption(literal(scope))


def _next_step(problem: Problem) -> str:
    """The advice, unless a button does what it says."""
    if problem.remedy == "fix" or SUGGEST_COMMAND in problem.advice:
        return ""
    advice = problem.advice.partition(" See Health")[0]
    return in_app_words(advice.replace(f" of {APP_COMMAND}", ""))


def _buttons(session: Session, problem: Problem, findings: pd.DataFrame, number: int) -> None:
    code = "split-leak" if problem.code == "test-repeats-validation" else problem.code
    if problem.objects is not None:
        st.button("Pictures", key=f"pictures-{number}", on_click=_browse, args=(session, code))
    elif "Predictions page" in problem.advice:
        st.button("Review", key=f"review-{number}", on_click=go_to, args=("predictions",))
    elif "Health" in problem.advice or (findings["code"] == code).any():
        label = "Review" if problem.remedy == "review" else "Show"
        st.button(label, key=f"findings-{number}", on_click=_show_findings, args=(session, code))
    if SUGGEST_COMMAND in problem.advice:
        st.button("Suggestions", key=f"suggest-{number}", on_click=_suggest, args=(session,))


def _browse(session: Session, code: str) -> None:
    OverviewView(session).problem.set(code)
    go_to_pick("problem")


def _show_findings(session: Session, code: str) -> None:
    HealthView(session).clear()
    HealthView(session).kind.set(code)
    go_to("health")


def _suggest(session: Session) -> None:
    CoverageView(session).tab.set("Suggestions")
    go_to("coverage")


def _preview(session: Session) -> None:
    DiffView(session).clear()
    DiffView(session).fixes.set(True)
    go_to("diff")
