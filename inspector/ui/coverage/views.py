"""The Coverage page's views of one scan: a list or a chart, and beside it the objects picked."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.analysis import cases
from inspector.analysis.summary import GROUPINGS, Grouping, Summary
from inspector.pipeline.fates import LOST
from inspector.render.styles import FATE_STYLES
from inspector.ui.coverage.crops import crops
from inspector.ui.coverage.scan import epochs_of, judged
from inspector.ui.coverage.view import CoverageView
from inspector.ui.navigation import Picked, go_to_pick
from inspector.ui.state import scans
from inspector.ui.state.session import Session
from inspector.ui.widgets import charts
from inspector.ui.widgets.layout import dot, entries, entry, panes, table_size, toolbar
from inspector.ui.widgets.text import chart_text, literal

_HEIGHT = 520  # px, of what stands beside the crops
_MOST_ENTRIES = 40
_MOST_BARS = 10
_POINTS_A_FATE = 1200
_WEAKEST = ("weakest",)
_BY_TITLE = {title: by for by, title in GROUPINGS.items()}
_MEASURES = {GROUPINGS["input_size"]: "input_size", GROUPINGS["size"]: "size"}
_MARKERS = {"triangle": "triangle-up"}  # where Plotly has another name


def objects(session: Session, summary: Summary) -> None:
    """Why objects are lost, and the warnings on those that are not."""
    pick = CoverageView(session).pick

    def line(label: str, count: int, key: str, own: list[str]) -> None:
        entry(label, count, key, own == list(pick.value), partial(pick.set, own))

    causes, flags = _lists(summary)
    with _beside_crops(session, summary, 350), entries(_HEIGHT):
        totals = summary.totals
        if totals.lost:
            line("All lost objects", totals.never_trained + totals.sometimes_lost, "lost", [])
        if len(causes):
            st.caption("By cause, with one example each" + _cut_note(causes))
        for n, cause in enumerate(causes.head(_MOST_ENTRIES).to_dict("records")):
            label = f"{dot(FATE_STYLES[cause['fate']].color)} {cause['fate']}: "
            own = ["cause", cause["fate"], cause["cause"]]
            line(label + literal(cause["example"]), cause["objects"], f"cause-{n}", own)
        if len(flags):
            st.caption("Warnings: a target can exist and still be wrong" + _cut_note(flags))
        for n, flag in enumerate(flags.head(_MOST_ENTRIES).to_dict("records")):
            label = f":orange[:material/flag:] {literal(flag['flag'])}"
            line(label, flag["objects"], f"flag-{n}", ["flag", flag["flag"]])
        st.caption("Not lost" if totals.lost else "No object is lost")
        served = totals.objects - totals.never_trained
        line(
            "Lowest IoU and fewest locations first",
            served,
            "weakest",
            [*_WEAKEST] * bool(totals.lost),
        )


def breakdown(session: Session, summary: Summary) -> None:
    with _beside_crops(session, summary, 520):
        grouping = CoverageView(session).by.among(_BY_TITLE)
        grouping.menu("Group by", 200)
        by = _BY_TITLE[grouping.value]
        table = _breakdown(summary, by)

        def show(position: int, *fate: str) -> None:
            CoverageView(session).pick.set(["group", by, str(table["group"].iloc[position]), *fate])

        # Where there are losses, bars of all the rest would dwarf them.
        fates = [fate for fate in LOST if table[fate].any()] or ["trained", "candidate"]
        charts.chart(
            _bars(table[table[fates].any(axis=1) | (by != "class")].head(_MOST_BARS), fates),
            "groups",
            height=250,
            on_click=lambda point: show(point["point_index"], fates[point["curve_number"]]),
        )
        columns = _columns(summary, table, grouping.value)
        charts.table(
            table[list(columns)],
            f"breakdown-{by}",
            show,
            column_config=columns,
            **table_size(len(table), 8),
            placeholder="–",
        )


def size_and_shape(session: Session, summary: Summary) -> None:
    with _beside_crops(session, summary, 520):
        with toolbar():
            title = CoverageView(session).measure.among(_MEASURES).buttons("Size")
            st.space("stretch")
            clicks = CoverageView(session).gesture.buttons("Select by") == "Click"
        measure = _MEASURES[title]

        def show(points: list[dict[str, Any]]) -> None:
            sizes, aspects = ([point[axis] for point in points] for axis in "xy")
            ends = min(sizes), max(sizes), min(aspects), max(aspects)
            CoverageView(session).pick.set(["area", measure, *map(str, ends)])

        figure = _scatter(_plotted(summary, measure), measure)
        figure.update_xaxes(title=f"{title} (px, the root of the box's area)")
        if clicks:
            charts.chart(figure, "points", height=_HEIGHT - 90, on_click=lambda at: show([at]))
        else:
            charts.chart(figure, "shapes", height=_HEIGHT - 90, on_select=show)
        sampled = max(summary.fates.values()) > _POINTS_A_FATE
        st.caption(
            ("Click a point to see its object." if clicks else "Drag a box to see what is in it.")
            + f" Each fate has at most {_POINTS_A_FATE:,} points, so rare ones stand out." * sampled
            + " What is cropped away is left out." * bool(summary.totals.out_of_view)
        )


def picked_objects(session: Session) -> Picked | None:
    """For Browse: those that stand beside these views. None while the scan is under way."""
    scan = scans.fates(session.pipeline, epochs_of(session))
    if scan.result is None:
        return None
    return _picked_rows(judged(session, scan), CoverageView(session).pick.value)


def _beside_crops(session: Session, summary: Summary, width: int) -> Any:
    side, main = panes(width)
    pick = CoverageView(session).pick.value
    with main:
        browse, size = partial(go_to_pick, "coverage"), 8 if width < 400 else 6
        crops(session, summary.pipeline, *_picked(summary, pick), browse, size=size)
    return side


@lru_cache(maxsize=3)
def _picked_rows(summary: Summary, pick: Sequence[str]) -> Picked:
    title, found = _picked(summary, pick)
    return Picked(title, found["object"].to_numpy())


@lru_cache(maxsize=3)
def _picked(summary: Summary, pick: Sequence[str]) -> tuple[str, pd.DataFrame]:
    """A title and the objects for `pick`, which comes from a link and so may be anything."""
    match pick:
        case "fate", fate:
            return fate.capitalize(), cases.with_fate(summary, fate)
        case "outcome", outcome:
            return outcome.capitalize(), cases.with_outcome(summary, outcome)
        case "cause", fate, cause:
            return f"{fate.capitalize()} for this cause", cases.with_cause(summary, fate, cause)
        case "flag", flag:
            return flag[:1].upper() + flag[1:], cases.with_flag(summary, flag)
        case "group", by, group, *only if by in GROUPINGS:
            found = cases.in_group(summary, by, group, *only[:1])
            return ", ".join([group, *only[:1]]), found
        case "area", "size" | "input_size" as measure, *ends if len(ends) == 4:
            with suppress(ValueError):
                spans = [float(end) for end in ends]
                return "Selected", cases.within(summary, measure, spans[:2], spans[2:])
    if summary.totals.lost and pick != _WEAKEST:
        return "Lost", cases.lost(summary)
    return "Not lost, the weakest first", cases.weakest(summary)


@lru_cache(maxsize=2)
def _lists(summary: Summary) -> tuple[pd.DataFrame, pd.DataFrame]:
    return summary.causes(), summary.flags()


@lru_cache(maxsize=9)
def _breakdown(summary: Summary, by: Grouping) -> pd.DataFrame:
    table = summary.breakdown(by)
    table = table.assign(dropped=table["dropped"] - table["out_of_view"])  # as the counts have it
    table = table.assign(lost=table[LOST].sum(axis=1))[table["appearances"] > 0]
    return table.sort_values("lost", ascending=False, kind="stable") if by == "class" else table


@lru_cache(maxsize=2)
def _plotted(summary: Summary, measure: str) -> pd.DataFrame:
    return cases.plotted(summary, measure, _POINTS_A_FATE)


def _cut_note(rows: pd.DataFrame) -> str:
    return f" (the commonest {_MOST_ENTRIES} of {len(rows):,})" * (len(rows) > _MOST_ENTRIES)


def _columns(summary: Summary, table: pd.DataFrame, title: str) -> dict[str, Any]:
    def number(label: str, format: str, help: str | None = None) -> Any:
        return st.column_config.NumberColumn(label, format=format, help=help)

    totals, locations = summary.totals, "Candidates" if summary.candidates_only else "Positives"
    columns = {
        "group": st.column_config.TextColumn(title, pinned=True),
        "objects": number("Objects", "localized"),
        "lost_share": number("Lost", "percent"),
        "never_trained": number("Never trained", "localized"),
        "trained_share": number("Trained", "percent"),
        "candidate_share": number("Candidate", "percent"),
        "positives": number(locations, "%.1f", "Locations an object, of those that have any"),
        "best_iou": number("Best IoU", "%.2f"),
        "zoom": number("Zoom", "%.2f", "How much the steps scale it"),
        "visible": number("Visible", "%.2f", "The share of it that is left after cuts"),
        "swell": number("Swell", "%.2f", "How much turning enlarges its box"),
    }
    wanted = {
        "never_trained": totals.appearances != totals.objects,
        "trained_share": totals.trained or not summary.candidates_only,
        "candidate_share": summary.candidates_only,
        "positives": pd.notna(totals.positives),
        "best_iou": pd.notna(totals.best_iou),
        **{
            name: table[name].dropna().round(2).ne(1).any() for name in ("zoom", "visible", "swell")
        },
    }
    return {name: column for name, column in columns.items() if wanted.get(name, True)}


def _bars(table: pd.DataFrame, fates: list[str]) -> go.Figure:
    figure = go.Figure()
    for fate in fates:
        figure.add_bar(
            y=list(range(len(table))),
            x=table[fate].tolist(),
            orientation="h",
            name=fate,
            showlegend=bool(table[fate].any()),
            marker_color=FATE_STYLES[fate].color,
            customdata=table["appearances"].tolist(),
            hovertemplate=f"{fate}: %{{x:,}} of %{{customdata:,}}<extra></extra>",
        )
    names = table["group"].astype(str)
    short = [chart_text(name if len(name) <= 24 else f"{name[:12]}…{name[-11:]}") for name in names]
    figure.update_xaxes(rangemode="nonnegative", tickformat=",d", nticks=5, showgrid=True)
    figure.update_yaxes(tickvals=list(range(len(table))), ticktext=short, showgrid=False)
    figure.update_yaxes(range=[max(len(table), 5) - 0.5, -0.5], zeroline=False)
    return figure.update_layout(barmode="stack", legend_traceorder="normal")


def _scatter(points: pd.DataFrame, measure: str) -> go.Figure:
    figure = go.Figure()
    for fate, style in FATE_STYLES.items():
        if (own := points[points["fate"] == fate]).empty:
            continue
        lost, symbol = fate in LOST, _MARKERS.get(style.marker, style.marker)
        figure.add_scatter(
            x=own[measure].tolist(),
            y=own["aspect"].tolist(),
            text=[chart_text(label) for label in own["label"]],
            name=fate,
            mode="markers",
            marker={
                "color": style.color,
                "symbol": symbol,
                "size": 7 if lost else 5,
                "opacity": 0.9 if lost else 0.45,
            },
            hovertemplate=f"%{{text}}: {fate}<br>%{{x:.1f}} px, %{{y:.2f}} : 1<extra></extra>",
        )
    aspects = {2.0**n: f"{2**n}:1" if n >= 0 else f"1:{2**-n}" for n in range(-10, 11)}
    figure.update_xaxes(type="log", tickvals=[2**n for n in range(14)])
    figure.update_yaxes(type="log", tickvals=list(aspects), ticktext=list(aspects.values()))
    return figure.update_yaxes(title="Width to height").update_layout(showlegend=True)
