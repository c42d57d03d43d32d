"""The Coverage page's charts and its wide table, each beside crops of the chosen objects."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.app.coverage.picks import beside_crops
from inspector.app.coverage.view import CoverageView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets import charts
from inspector.app.widgets.layout import table_size, toolbar
from inspector.app.widgets.text import chart_text
from inspector.common.text import counted
from inspector.pipeline.fates import LOST
from inspector.recipe_coverage import cases, wording
from inspector.recipe_coverage.grading import UNDERTRAINED
from inspector.recipe_coverage.summary import GROUPINGS, Grouping, Summary
from inspector.visualization.styles import FATE_STYLES, OUTCOME_COLORS

_HEIGHT = 500  # the height of the pane beside the crops, in px
_MAX_BARS = 10
_POINTS_PER_FATE = 1200
_OUTCOMES = {name.replace(" ", "_"): name for name in UNDERTRAINED}  # keyed by column name
_BY_TITLE = {title: by for by, title in GROUPINGS.items()}
_MEASURES = {GROUPINGS["input_size"]: "input_size", GROUPINGS["size"]: "size"}
_MARKERS = {"triangle": "triangle-up"}  # the markers that Plotly calls otherwise


def breakdown(session: Session, summary: Summary) -> None:
    with beside_crops(session, summary, 520):
        grouping = CoverageView(session).by.among(_BY_TITLE)
        grouping.menu("Group by", 200)
        by = _BY_TITLE[grouping.value]
        table = _breakdown(summary, by)

        def show(group: object, *outcome: str) -> None:
            CoverageView(session).pick.set(["group", by, str(group), *outcome])

        # If some objects are undertrained, chart only those, as the rest would dwarf them.
        series = {name: series_of for name, series_of in _OUTCOMES.items() if table[name].any()}
        charted = table[table[list(series)].any(axis=1)] if series and by == "class" else table
        charted = charted.head(_MAX_BARS if by == "class" else len(table))

        def click(point: dict[str, Any]) -> None:
            outcome = list(series.values())[point["curve_number"] :][:1]
            show(charted["group"].iloc[point["point_index"]], *outcome)

        charts.chart(_bars(charted, series), "groups", height=220, on_click=click)
        if len(charted) < len(table):
            most = "undertrained objects" if series else "objects"
            st.caption(
                f"The chart has the {counted(len(charted), 'class')} with the most {most}. The"
                f" table has all {len(table):,}."
            )
        columns = _columns(summary, table, grouping.value)
        charts.table(
            table[list(columns)],
            f"breakdown-{by}",
            lambda position: show(table["group"].iloc[position]),
            column_config=columns,
            **table_size(len(table), 6),
            placeholder="–",
        )
        st.caption(
            f"From “No target” on, it counts appearances. {wording.appearance_note(summary)}"
        )


def size_and_shape(session: Session, summary: Summary) -> None:
    with beside_crops(session, summary, 520):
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
        figure.update_xaxes(title=f"{title} (√area, px)")
        if clicks:
            charts.chart(figure, "points", height=_HEIGHT - 90, on_click=lambda at: show([at]))
        else:
            charts.chart(figure, "shapes", height=_HEIGHT - 90, on_select=show)
        sampled = max(summary.fates.values()) > _POINTS_PER_FATE
        st.caption(
            "Each point is an object in one sample. "
            + ("Click one to see it." if clicks else "Drag a box to see what is in it.")
            + f" Each fate has at most {_POINTS_PER_FATE:,} points, so rare ones stand out."
            * sampled
            + " What a random crop puts out of view is left out." * bool(summary.totals.out_of_view)
        )


@caches.until_edited(9)
def _breakdown(summary: Summary, by: Grouping) -> pd.DataFrame:
    table = summary.breakdown(by)
    table = table[table["appearances"] > 0]
    if by != "class":
        return table
    return table.iloc[np.lexsort((-table["objects"], -table[list(_OUTCOMES)].sum(axis=1)))]


@caches.until_edited(2)
def _plotted(summary: Summary, measure: str) -> pd.DataFrame:
    return cases.plotted(summary, measure, _POINTS_PER_FATE)


def _columns(summary: Summary, table: pd.DataFrame, title: str) -> dict[str, Any]:
    def number(label: str, format: str, help: str | None = None) -> Any:
        return st.column_config.NumberColumn(label, format=format, help=help)

    totals, locations = summary.totals, "Candidates" if summary.candidates_only else "Positives"
    columns = {
        "group": st.column_config.TextColumn(title, pinned=True),
        "objects": number("Objects", "localized"),
        **{
            name: number(outcome_title.capitalize(), "localized")
            for name, outcome_title in _OUTCOMES.items()
        },
        "lost_share": number("No target", "percent", "Of its appearances in view"),
        "positives": number(locations, "%.1f", "Locations per object, of those that have any"),
        "best_iou": number("Best IoU", "%.2f"),
        "zoom": number("Scale", "%.2f", "How much the steps scale it"),
        "visible": number("Visible", "%.2f", "The share of an object that is left after cropping"),
        "swell": number("Box growth", "%.2f", "How much rotation enlarges its box"),
    }
    wanted = {
        **{name: table[name].any() for name in ("weakly_trained", "rarely_trained")},
        "positives": pd.notna(totals.positives),
        "best_iou": pd.notna(totals.best_iou),
        **{
            name: table[name].dropna().round(2).ne(1).any() for name in ("zoom", "visible", "swell")
        },
    }
    return {name: column for name, column in columns.items() if wanted.get(name, True)}


def _bars(table: pd.DataFrame, series: dict[str, str]) -> go.Figure:
    """Make bars that stack the columns in `series`, or count all objects if it is empty."""
    figure, series = go.Figure(), series or {"objects": "objects"}
    for column, name in series.items():
        figure.add_bar(
            y=list(range(len(table))),
            x=table[column].tolist(),
            orientation="h",
            name=name,
            showlegend=True,
            marker_color=OUTCOME_COLORS.get(name, charts.ACCENT),
            customdata=table["objects"].tolist(),
            hovertemplate=f"{name}: %{{x:,}} of %{{customdata:,}}<extra></extra>",
        )
    names = table["group"].astype(str)
    short = [chart_text(name if len(name) <= 24 else f"{name[:12]}…{name[-11:]}") for name in names]
    longest = table[list(series)].sum(axis=1).max()
    figure.update_xaxes(rangemode="nonnegative", showgrid=True, **charts.whole_ticks(longest))
    figure.update_yaxes(tickvals=list(range(len(table))), ticktext=short, showgrid=False)
    figure.update_yaxes(range=[max(len(table), 5) - 0.5, -0.5], zeroline=False)
    return figure.update_layout(barmode="stack", legend_traceorder="normal")


def _scatter(points: pd.DataFrame, measure: str) -> go.Figure:
    figure = go.Figure()
    for fate, style in FATE_STYLES.items():
        if (of_fate := points[points["fate"] == fate]).empty:
            continue
        lost, symbol = fate in LOST, _MARKERS.get(style.marker, style.marker)
        figure.add_scatter(
            x=of_fate[measure].tolist(),
            y=of_fate["aspect"].tolist(),
            text=[chart_text(label) for label in of_fate["label"]],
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
    return figure.update_yaxes(title="Aspect ratio").update_layout(showlegend=True)
