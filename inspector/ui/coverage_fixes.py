"""The Coverage page's remedies: measured suggestions, and fitted anchors."""

from __future__ import annotations

import streamlit as st

from inspector.analysis import wording
from inspector.analysis.anchors import fit_anchors, fittable
from inspector.analysis.suggestions import Suggestion, suggest
from inspector.analysis.summary import Summary
from inspector.pipeline import Recipe
from inspector.ui.coverage_compare import apply, compare_with
from inspector.ui.coverage_scan import epochs_of
from inspector.ui.sample import ROW_HEIGHT, Option, toolbar
from inspector.ui.state import Session
from inspector.ui.text import counted, literal
from inspector.ui.work import long_work

_UNASKED_OBJECTS = 5000  # up to so many, the work is short enough to start by itself


def suggestions(session: Session, summary: Summary) -> None:
    if not summary.totals.lost:
        st.success("No object is lost, so there is nothing to regain.", icon=":material/check:")
        return
    pipeline, epochs = summary.pipeline, epochs_of(session)
    note = st.empty()
    note.caption("It tries other input sizes, a finer level, fitted anchors, tiles and limits.")
    found = long_work(
        "Trying changes",
        (pipeline, epochs),
        lambda job: suggest(pipeline, epochs, progress=job.progress),
        button=_button(summary, "Try changes"),
    ).result
    if found is None:
        return
    if not found:
        st.info(
            "None of these regains an object. The causes under **Objects** name what loses them;"
            " change that on the **Augment** or **Targets** page."
        )
        return
    note.caption(
        f"Each was measured on {found[0].images:,} of {counted(len(session.data), 'image')}."
        " The most objects regained for the cost come first."
    )
    for number, suggestion in enumerate(found):
        _card(session, summary, suggestion, number)


def anchors(session: Session, summary: Summary) -> None:
    pipeline = summary.pipeline
    if not (names := fittable(pipeline.recipe)):
        st.info("This recipe has no anchors to fit. Those of YOLO, RPNs and SSD have.")
        return
    encoder = Option(session, "fitted", names)
    name = encoder.menu("Encoder", 200) if len(names) > 1 else encoder.value
    note = st.empty()
    note.caption("IoU k-means on the boxes after the steps, refined against the real assignment.")
    fit = long_work(
        "Fitting anchors",
        (pipeline, name),
        lambda job: fit_anchors(pipeline, name, progress=job.progress),
        button=_button(summary, "Fit anchors"),
    ).result
    if fit is None:
        return
    note.caption(
        f"Fitted on {counted(fit.fitted_images, 'image')}, and measured on"
        f" {fit.held_out_images:,} more that the fit did not see."
    )
    st.dataframe(wording.fit_table(fit), hide_index=True, row_height=ROW_HEIGHT, height="content")
    if not fit.improved:
        st.info("No anchors were found that beat the recipe's own. Keep them.")
        return
    st.code(_changes(pipeline.recipe, fit.recipe), "yaml", wrap_lines=True)
    with toolbar():
        _actions(session, summary, "Fitted anchors", fit.recipe, "anchors")


def _button(summary: Summary, label: str) -> str | None:
    return label if summary.totals.appearances > _UNASKED_OBJECTS else None


def _card(session: Session, summary: Summary, suggestion: Suggestion, number: int) -> None:
    (cells,) = wording.suggestion_table([suggestion]).to_dict("records")
    before = wording.percent(suggestion.before.lost_share)
    with st.container(border=True, key=f"suggestion-{number}"), toolbar(wrap=False):
        st.subheader(literal(suggestion.title), anchor=False, width=200)
        for value, label, width in (
            (f"+{cells['Regained']}", f"{cells['Won']} won, {cells['Newly lost']} newly lost", 165),
            (cells["Lost after"], f"lost, from {before}", 125),
            (cells["Pixels"], "the pixels", 80),
            (cells["Anchors or points"], "the anchors or points", "stretch"),
        ):
            st.markdown(f"**{value}**  \n:small[:gray[{label}]]", width=width)  # type: ignore[arg-type]
        with st.popover("YAML", type="tertiary", key=f"yaml-{number}"):
            st.code(_changes(summary.pipeline.recipe, suggestion.recipe), "yaml", wrap_lines=True)
        _actions(session, summary, suggestion.title, suggestion.recipe, str(number))


def _actions(session: Session, summary: Summary, title: str, recipe: Recipe, key: str) -> None:
    st.button(
        "See the objects",
        key=f"see-{key}",
        on_click=compare_with,
        args=(session, title, recipe),
    )
    st.button(
        "Apply",
        key=f"apply-{key}",
        type="primary",
        on_click=apply,
        args=(session, summary, title, recipe),
    )


def _changes(before: Recipe, after: Recipe) -> str:
    return "\n".join(wording.changed_lines(before, after))
