"""The top of the Predictions page: the file, the threshold, and the result in a few sentences."""

from __future__ import annotations

import streamlit as st

from inspector.app.coverage.scan import scan_key
from inspector.app.predictions import results
from inspector.app.predictions.view import PredictionsView
from inspector.app.state.drafts import Draft
from inspector.app.state.history import packed_with_name
from inspector.app.state.session import Session
from inspector.app.state.work import long_work
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.text import literal
from inspector.evaluation import Evaluation, wording
from inspector.evaluation.remedy import missed_and_undertrained, remedy
from inspector.pipeline import Recipe

_UNASKED_OBJECTS = 5000  # with up to this many objects, trying changes starts without a click
_NO_RECIPE = "Name the recipe that it was trained with, to see which objects it was never taught."
_KINDS = (
    "COCO results, Ultralytics' `predictions.json`, a folder of YOLO files with scores, a run's"
    " folder, or an Ultralytics model as an `.onnx` file"
)


def header(session: Session) -> Evaluation | None:
    """Draw the top of the page, and return the evaluation, or None while there is none."""
    view, heading = PredictionsView(session), st.container(key="headline")
    verdict, result = st.container(gap=None, key="verdict"), None
    with toolbar():
        place = st.container(width="stretch")
        st.caption("Score from", width="content")
        st.number_input(
            "Score from",
            0.0,
            1.0,
            step=0.05,
            format="%g",
            label_visibility="collapsed",
            width=150,
            **view.min_score.widget,
        )
    offered = None if view.path.value else results.source(session)
    place.text_input(
        "Predictions",
        placeholder=f"{offered.name}, or another path" if offered else "A path, and Enter",
        icon=":material/description:",
        label_visibility="collapsed",
        **view.path.widget,
    )
    with boundary():
        result = results.evaluation(session)
    if result is None:
        heading.header("Is it the model, the recipe or the label?", anchor=False)
        verdict.caption(f"Name your model's predictions for this dataset: {_KINDS}.")
        return None
    if recipe := results.trained_with(session):
        with boundary():
            result = results.with_outcomes(session, result, recipe)
    main, *notes = wording.headline(result)
    for note in result.predicted.notes:
        heading.warning(literal(note), icon=":material/warning:")
    heading.header(main.removesuffix("."), anchor=False)
    with verdict:
        if notes:
            st.text(" ".join(notes))
        premise = f"Taken to be trained with {recipe.name}." if recipe else _NO_RECIPE
        st.caption(literal(f"{wording.scope(result)} {premise}"))
        with toolbar():
            if recipe:
                with boundary():
                    _remedy(session, result, recipe)
            if recipe != session.recipe:
                st.button(
                    literal(f"Use the sidebar's {session.recipe.name} as its training recipe"),
                    key="trained-with",
                    type="tertiary",
                    on_click=view.trained_with.set,
                    args=(packed_with_name(session.recipe, session.recipe.name),),
                )
    return result


def _remedy(session: Session, result: Evaluation, recipe: Recipe) -> None:
    if result.outcomes is None or not len(wanted := missed_and_undertrained(result)):
        return
    task = long_work(
        "Trying changes for the missed objects",
        (scan_key(result.outcomes.pipeline, None), wanted.tobytes()),
        lambda task: [remedy(result, progress=task.progress)],
        button="Try changes" if result.outcomes.counts.objects > _UNASKED_OBJECTS else None,
    )

    for found in task.result or ():
        st.text(wording.remedy_line(result, found), width="content")
        if found:
            changed = found.suggestion.recipe
            done = changed == session.recipe
            st.button(
                "Applied" if done else "Apply",
                key="apply-remedy",
                type="primary",
                disabled=done,
                on_click=session.revise,
                args=(f"apply {found.suggestion.title}", Draft(changed)),
            )
