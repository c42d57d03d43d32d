"""The Coverage page's remedies: measured suggestions, and fitted anchors."""

from __future__ import annotations

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.app.coverage.compare import apply_button, compare_with
from inspector.app.coverage.scan import scan_key
from inspector.app.coverage.view import CoverageView
from inspector.app.editor.files import train_lines
from inspector.app.navigation import go_to_targets
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.state.work import long_work
from inspector.app.widgets import charts
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import ROW_HEIGHT, toolbar
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.pipeline import Recipe
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.small import SMALL_SIDE
from inspector.recipe_coverage.suggestions.anchor_sizes import anchor_sizes, box_sizes
from inspector.recipe_coverage.suggestions.anchors import AnchorFit, fit_anchors, fittable
from inspector.recipe_coverage.suggestions.changes import Suggestion, suggest
from inspector.recipe_coverage.summary import Summary
from inspector.structures.arrays import Floats

# With up to this many objects, the work is quick and starts without a click.
_UNASKED_OBJECTS = 5000
_MAX_POINTS = 2000
_FITTED = "Fitted anchors"
_ANCHOR_MARKS = ("#e69f00", "square-open"), (charts.ACCENT, "diamond")

_box_sizes = caches.until_edited(2)(box_sizes)


def suggestions(session: Session, summary: Summary) -> None:
    # After Apply, this is the applied recipe's command.
    with st.container(key="work-command", gap="xsmall"):
        train_lines(session, session.recipe, "To train with the recipe in use:")
    if not summary.outcomes.counts.undertrained:
        st.success(
            "No object is undertrained, so there is nothing to regain.", icon=":material/check:"
        )
        return
    pipeline, epochs = session.pipeline, CoverageView(session).epochs.value
    note = st.empty()
    note.caption(
        f"It tries what {trainer.name} can do: {trainer.tried_changes}."
        if (trainer := session.recipe.trainer).can_train(session.recipe)
        else "It tries other input sizes, a finer level, fitted anchors, tiles and limits."
    )
    found = long_work(
        "Trying changes",
        scan_key(pipeline, epochs),
        lambda job: suggest(pipeline, epochs, progress=job.progress),
        button=_button(summary, "Try changes"),
    ).result
    if found is None:
        return
    if not found:
        st.info(
            f"{wording.nothing_to_change(summary.outcomes)} The causes under **Objects** say what"
            " is wrong, and **Health** lists the faulty labels."
        )
        return
    note.caption(f"Each was measured on this dataset. The best is first. {wording.SUGGESTION_RULE}")
    for number, suggestion in enumerate(found):
        _card(session, suggestion, number)


def anchors(session: Session, summary: Summary) -> None:
    if not (names := fittable(session.recipe)):
        st.info("This recipe has no anchors to fit. YOLOv3, YOLOv5, RPNs and SSD have some.")
        return
    encoder, recipes = CoverageView(session).fitted.among(names), {"anchors in use": session.recipe}
    left, right = st.columns(2)
    with right, st.container(gap="xsmall"), boundary():
        if len(names) > 1:
            encoder.menu("Encoder", 200)
        if (fit := _fit(session, summary, encoder.value)) and fit.improved:
            recipes["fitted anchors"] = fit.recipe
    sizes = _box_sizes(summary.pipeline, _MAX_POINTS)
    each = {
        title: anchor_sizes(session.pipeline_with(recipe), encoder.value)
        for title, recipe in recipes.items()
    }

    def open_box(point: dict[str, Any]) -> None:
        if point["curve_number"] == 0:
            row, sample = sizes[["object", "sample"]].iloc[point["point_index"]]
            go_to_targets(row, sample, epoch=0)

    with left:
        charts.chart(_size_chart(sizes, each), "anchors", height=500, on_click=open_box)


def _fit(session: Session, summary: Summary, name: str) -> AnchorFit | None:
    pipeline, note = session.pipeline, st.empty()
    note.caption("IoU k-means on the boxes after the steps, refined against the real assignment.")
    fit = long_work(
        "Fitting anchors",
        (scan_key(pipeline, None), name),
        lambda job: fit_anchors(pipeline, name, progress=job.progress),
        button=_button(summary, "Fit anchors"),
    ).result
    if fit is None:
        return None
    note.caption(
        f"Fitted on {counted(fit.fitted_images, 'image')}, and measured on"
        f" {fit.held_out_images:,} more that the fit did not see."
    )

    def show(row: int) -> None:
        if row:
            compare_with(session, _FITTED, fit.recipe)
        else:
            CoverageView(session).tab.set("Objects")

    charts.table(wording.fit_table(fit), "fit", show, row_height=ROW_HEIGHT, height="content")
    if fit.improved:
        st.code(_changes(pipeline.recipe, fit.recipe), "yaml", wrap_lines=True)
        with toolbar():
            _actions(session, _FITTED, fit.recipe, "anchors")
    else:
        st.info("No anchors were found that beat the recipe's own. Keep them.")
    return fit


def _size_chart(sizes: pd.DataFrame, anchors: dict[str, Floats]) -> go.Figure:
    figure = go.Figure()

    def add(name: str, points: Floats, **marker: Any) -> None:
        x, y = points.T.tolist()
        figure.add_scatter(x=x, y=y, name=name, mode="markers", marker=marker)

    add("boxes", sizes[["width", "height"]].to_numpy(), color=charts.MUTED, size=5, opacity=0.5)
    for (name, points), (color, symbol) in zip(anchors.items(), _ANCHOR_MARKS, strict=False):
        add(name, points, color=color, symbol=symbol, size=11, line_width=2 * ("open" in symbol))
    figure.update_traces(hovertemplate="%{x:.0f} × %{y:.0f} px")
    axis = {"type": "log", "tickvals": [2**n for n in range(14)], "showgrid": True}
    figure.update_xaxes(title="Width on the input (px)", **axis)
    return figure.update_yaxes(title="Height on the input (px)", **axis)


def _button(summary: Summary, label: str) -> str | None:
    return label if summary.totals.objects > _UNASKED_OBJECTS else None


def _card(session: Session, suggestion: Suggestion, number: int) -> None:
    before, after = suggestion.before, suggestion.after
    card = st.container(border=True, key=f"suggestion-{number}", gap="xsmall")
    with card, toolbar():
        st.subheader(literal(suggestion.title), anchor=False, width=190)
        left = f"{after.undertrained:,} left of {before.undertrained:,}"
        left += f"; {suggestion.lost:,} newly lost"
        if suggestion.enlarged:
            left += f"; {suggestion.enlarged:,} more grow to {SMALL_SIDE} px"
        for value, label, width in (
            (f"{suggestion.regained:,} regained", left, 190),
            (f"{suggestion.pixels:.2f}×", "the pixels", 70),
            (f"{suggestion.locations:.2f}×", "the anchors or points", 125),
        ):
            st.markdown(f"**{value}**  \n:small[:gray[{label}]]", width=width)
        st.space("stretch")
        with toolbar(wrap=False, width="content"):
            with st.popover("YAML", type="tertiary", key=f"yaml-{number}"):
                st.code(_changes(session.recipe, suggestion.recipe), "yaml", wrap_lines=True)
            _actions(session, suggestion.title, suggestion.recipe, str(number))
    with card:
        train_lines(session, suggestion.recipe)


def _actions(session: Session, title: str, recipe: Recipe, key: str) -> None:
    st.button(
        "See the objects",
        key=f"see-{key}",
        on_click=compare_with,
        args=(session, title, recipe),
    )
    apply_button(session, "Apply", title, recipe, type="primary")


def _changes(before: Recipe, after: Recipe) -> str:
    return "\n".join(wording.changed_lines(before, after))
