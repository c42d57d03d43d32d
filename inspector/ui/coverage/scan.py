"""The top of the Coverage page: the scan, its estimate meanwhile, its totals and its files."""

from __future__ import annotations

from functools import lru_cache, partial

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.analysis import wording
from inspector.analysis.cases import CROPPED_AWAY
from inspector.analysis.coverage import MAX_EPOCHS
from inspector.analysis.estimate import Estimate
from inspector.analysis.export import TableFormat, named, table_bytes
from inspector.analysis.report import report_html
from inspector.analysis.summary import NEVER_LOST, NEVER_TRAINED, SOMETIMES_LOST, Summary
from inspector.pipeline import Pipeline
from inspector.render.styles import FATE_STYLES
from inspector.ui.coverage.view import CoverageView
from inspector.ui.state import scans
from inspector.ui.state.session import Session
from inspector.ui.state.view import Choice, bound
from inspector.ui.state.work import Task
from inspector.ui.widgets import charts
from inspector.ui.widgets.layout import dot, headline_place, toolbar

_TOGETHER = "All encoders"
_CROPPED_COLOR = "#e8cd92"  # a paler "dropped"


def epochs_of(session: Session) -> int:
    return CoverageView(session).epochs.value or 1


@lru_cache(maxsize=6)
def summary_of(pipeline: Pipeline, scan: Task[pd.DataFrame], encoder: str | None = None) -> Summary:
    assert scan.result is not None
    return Summary(pipeline, scan.result, encoder)


def judged(session: Session, scan: Task[pd.DataFrame]) -> Summary:
    """A finished scan, for the encoder that the link names or else for all together."""
    whole = summary_of(session.pipeline, scan)
    encoder = _judge(session, whole).value
    return whole if encoder == _TOGETHER else summary_of(session.pipeline, scan, encoder)


def scan_header(session: Session) -> tuple[Summary, Summary] | None:
    """The finished scan, for the chosen encoder and for all together."""
    pipeline = session.pipeline
    with toolbar():
        heading = headline_place()
        st.caption("Epochs", width="content")
        st.number_input(
            "Epochs to scan",
            1,
            MAX_EPOCHS,
            label_visibility="collapsed",
            width=116,
            **bound("epochs", epochs_of(session), CoverageView(session).epochs.set),
        )
        tools = st.container(horizontal=True, gap="xsmall", wrap=False, width="content")
    scan = scans.fates(pipeline, epochs_of(session))
    if scan.result is None:
        _estimate(heading, scan)
        return None
    summary, whole = judged(session, scan), summary_of(pipeline, scan)
    with tools:
        if len(whole.encoders) > 1:
            _judge(session, whole).menu("Encoder", 150)
        box = st.popover("Download", icon=":material/download:", key="files", on_change="rerun")
        if box.open:
            with box, st.container(width=340, gap="xsmall"):
                _downloads(summary, epochs_of(session))
    main, *notes = wording.headline(summary)
    heading.header(main.removesuffix("."), anchor=False)
    if not summary.totals.objects:
        st.caption("Open a dataset with labels, or take out the steps that ignore them all.")
        return None
    if summary.totals.appearances == summary.totals.objects:
        notes.append("Scan more epochs to tell what is never trained from what is sometimes lost.")
    if session.place.epoch:
        notes.append("The scan starts at epoch 0, whatever the sidebar's epoch.")
    st.caption(" ".join(notes))
    _counts(session, summary)
    return summary, whole


def _judge(session: Session, whole: Summary) -> Choice:
    return CoverageView(session).judge.among([_TOGETHER, *whole.encoders])


def _estimate(heading: DeltaGenerator, scan: Task[pd.DataFrame]) -> None:
    estimate: Estimate | None = scan.partial
    if estimate is None:
        heading.header("Which objects are never learned?", anchor=False)
        return
    heading.header(f"Estimate: about {wording.percent(estimate.share)} lost", anchor=False)
    st.markdown(
        f"The 95% interval is **{wording.percent(estimate.low)}** to"
        f" **{wording.percent(estimate.high)}**, from {estimate.images:,} of {estimate.total:,}"
        " images taken at random."
    )
    earlier, seen = st.session_state.get("estimates", (None, []))
    seen = list(dict.fromkeys([*(seen if earlier is scan else []), estimate]))
    st.session_state["estimates"] = scan, seen
    each = pd.DataFrame(seen)
    spread = {"array": each["high"] - each["share"], "arrayminus": each["share"] - each["low"]}
    figure = go.Figure(
        go.Scatter(
            x=each["images"],
            y=each["share"],
            error_y=spread | {"width": 5},
            mode="lines+markers",
            line_color=charts.ACCENT,
            hoverinfo="skip",
        )
    )
    figure.update_xaxes(title="Images scanned", range=[-0.02 * estimate.total, estimate.total])
    figure.update_yaxes(title="Share lost", tickformat=".2~%")
    charts.chart(figure, "estimate", height=300)


def _counts(session: Session, summary: Summary) -> None:
    """The fates as one bar, and each count as a button that shows its objects."""
    totals = summary.totals
    fates = {fate: summary.fates[fate] for fate in FATE_STYLES}
    fates["dropped"] -= totals.out_of_view
    fates = {fate: n for fate, n in (fates | {CROPPED_AWAY: totals.out_of_view}).items() if n}
    colors = [FATE_STYLES[fate].color if fate in FATE_STYLES else _CROPPED_COLOR for fate in fates]

    def show(kind: str, value: str) -> None:
        CoverageView(session).tab.set("Objects")
        CoverageView(session).pick.set([kind, value])

    def count(kind: str, value: str, label: str) -> None:
        st.button(label, key=f"{kind}-{value}", type="tertiary", on_click=show, args=(kind, value))

    with st.container(gap=None):
        charts.chart(
            _share_bar(fates, colors),
            "fates",
            height=24,
            on_click=lambda point: show("fate", list(fates)[point["point_index"]]),
        )
        with st.container(key="counts", horizontal=True, vertical_alignment="center"):
            for (fate, times), color in zip(fates.items(), colors, strict=True):
                count("fate", fate, f"{dot(color)} {fate} **{times:,}**")
            if totals.appearances != totals.objects:
                st.space("stretch")
                for outcome, objects in (
                    (NEVER_TRAINED, totals.never_trained),
                    (SOMETIMES_LOST, totals.sometimes_lost),
                    (NEVER_LOST, totals.objects - totals.never_trained - totals.sometimes_lost),
                ):
                    count("outcome", outcome, f"{outcome} **{objects:,}**")


def _share_bar(counts: dict[str, int], colors: list[str]) -> go.Figure:
    least = sum(counts.values()) / 250  # so that a rare fate still shows
    bar = go.Bar(
        x=[max(count, least) for count in counts.values()],
        y=[0] * len(counts),
        orientation="h",
        marker={"color": colors, "line_width": 0},
        hoverinfo="none",
        unselected_marker_opacity=1,
    )
    figure = go.Figure(bar, layout={"barmode": "stack", "barnorm": "fraction", "bargap": 0})
    return figure.update_xaxes(visible=False, range=[0, 1]).update_yaxes(visible=False)


def _downloads(summary: Summary, epochs: int) -> None:
    data = summary.pipeline.data
    tables = {
        "fates": ("Every appearance", lambda: named(summary.table, data)),
        "objects": ("Every object", lambda: named(summary.objects.reset_index(), data)),
        "classes": ("By class", lambda: summary.breakdown("class")),
    }
    formats: dict[TableFormat, str] = {"csv": "CSV", "parquet": "Parquet"}
    for name, (title, table) in tables.items():
        with toolbar(wrap=False):
            st.markdown(title, width="stretch")
            for format, label in formats.items():
                content = partial(lambda table, format: table_bytes(table(), format), table, format)
                file = f"{name}.{format}"
                st.download_button(label, content, file, key=file, on_click="ignore")
    if (findings := scans.findings(data).result) is not None:
        st.download_button(
            "The report, as one HTML file",
            lambda: report_html(summary.pipeline, epochs, summary=summary, findings=findings),
            "report.html",
            "text/html",
            key="report",
            on_click="ignore",
            type="primary",
            width="stretch",
        )
