"""The diagnosis at the top of the Overview page. It fills in as the scans finish."""

from __future__ import annotations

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
from inspector.diagnosis.advice import Addition, Tool
from inspector.diagnosis.problem import Problem
from inspector.diagnosis.run import MOST_SHOWN

_WAYS_TO_ADD = {
    Addition.PIXELS: "they are read next",
    Addition.RECIPE: "choose one on Coverage",
    Addition.PREDICTIONS: "name them on Predictions",
    Addition.CONTENT: "ask for it on Health",
}


def problems(session: Session) -> None:
    heading = st.container(key="headline")
    if (result := diagnosis.so_far(session)) is None:
        heading.header("What needs your attention?", anchor=False)
        return
    heading.header(result.headline.removesuffix("."), anchor=False)
    for number, problem in enumerate(result.ranked[:MOST_SHOWN], 1):
        with st.container(horizontal=True, wrap=False, key=f"problem-{number}"):
            with st.container(gap=None):
                st.text(f"{number}. {problem.message}")
                # The problem's tool is a button here, so only the task needs words.
                st.caption(literal(f"{problem.why} {in_app_words(problem.task)}".strip()))
            _buttons(session, problem, number)
    if any(problem.tool == Tool.FIX for problem in result.ranked):
        with toolbar():
            export.fix_button(session)
            st.button("Preview the fixes", on_click=_preview, args=(session,))
    ways = _WAYS_TO_ADD | ({Addition.RECIPE: "it is next"} if session.is_recipe_meant else {})
    scope = " ".join(result.scope(ways))
    if (rest := len(result.ranked) - MOST_SHOWN) > 0:
        scope = f"Health has the findings behind {rest} less harmful ones. {scope}"
    st.caption(literal(scope))


def _buttons(session: Session, problem: Problem, number: int) -> None:
    if problem.objects is not None:
        arguments = session, problem.code
        st.button("Pictures", key=f"pictures-{number}", on_click=_browse, args=arguments)
    elif problem.findings is not None:
        label = "Review" if problem.remedy == "review" else "Show"
        arguments = session, problem.findings["code"].iloc[0]
        st.button(label, key=f"findings-{number}", on_click=_show_findings, args=arguments)
    if problem.tool == Tool.PREDICTIONS:
        st.button("Review", key=f"review-{number}", on_click=go_to, args=("predictions",))
    elif problem.tool == Tool.SUGGESTIONS:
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
