"""Shows the class histogram, and which classes occur together."""

from __future__ import annotations

from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from msgspec.structs import replace

from inspector.app.navigation import go_to_browse
from inspector.app.overview.view import OverviewView
from inspector.app.state import caches
from inspector.app.widgets.charts import ACCENT, MUTED, chart, clickable_heatmap, table, whole_ticks
from inspector.app.widgets.errors import show_empty
from inspector.app.widgets.layout import pager, toolbar
from inspector.app.widgets.terms import crowd_noun
from inspector.app.widgets.text import chart_text
from inspector.common.text import shortened
from inspector.curation import statistics
from inspector.curation.selection import Filters
from inspector.datasets import Dataset
from inspector.visualization.styles import class_color

BARS_PER_PAGE = 40
MATRIX_CLASSES = 15

_PATTERNS = "", "/", ".", "x", "-", "|"
_BAR_WIDTH = 0.66  # share of a class's slot; the bar of its crowds takes the rest
_MAX_TICK = 18  # characters
_MIN_SLOTS = 8  # so that a lone class's bar does not fill the page


def histogram(data: Dataset, view: OverviewView) -> None:
    with st.container(border=True, key="class-box"):
        with toolbar():
            st.subheader("Classes", width="stretch")
            by = _controls(data, view)
        counts = _counts(data, None).sort_values("objects", ascending=False, kind="stable")
        wanted = view.search.value.lower()
        counts = counts[counts["label"].str.lower().str.contains(wanted, regex=False)]
        if counts.empty:
            show_empty("No class has that in its name. Shorten or clear the search.")
        elif view.form.value == "Table":
            _table(data, counts, by)
        else:
            place = st.container()
            shown = counts.iloc[pager(view.page, len(counts), BARS_PER_PAGE)]
            with place:
                _bars(data, shown, by, view.log_scale.value)


def cooccurrence(data: Dataset) -> None:
    pairs = _pairs(data)
    if pairs.empty:
        return
    with st.container(border=True):
        st.subheader("Classes that share an image")
        left, right = st.columns([3, 2], gap="medium")
        common = _counts(data, None).nlargest(MATRIX_CLASSES, "images")
        names = common["label"][common["images"] > 0].tolist()
        near = pairs[pairs["first"].isin(names) & pairs["second"].isin(names)]
        counts = near.pivot_table("images", "first", "second").reindex(index=names, columns=names)
        counts = counts.fillna(0)
        with left:
            hovers = [f"{chart_text(a)} and {chart_text(b)}" for a in names for b in names]
            figure = clickable_heatmap(counts.to_numpy() + counts.to_numpy().T, hovers, "images")
            figure.update_xaxes(**ticks(names))
            figure.update_yaxes(**ticks(names))
            chart(
                figure,
                "pair-matrix",
                height=380,
                on_click=lambda point: _show_pair(
                    *(names[at] for at in divmod(point["customdata"], len(names)))
                ),
            )
        with right:
            top = pairs.head(1000)
            share = st.column_config.ProgressColumn(
                "Share", help="Of the images that show either.", format="percent", max_value=1
            )
            table(
                top,
                "pairs",
                lambda at: _show_pair(top["first"].iloc[at], top["second"].iloc[at]),
                column_config={
                    "first": "Class",
                    "second": "With",
                    "images": "Images",
                    "share": share,
                },
                height=380,
                row_height=28,
            )


def _controls(data: Dataset, view: OverviewView) -> str | None:
    """Draw the chart's controls. Returns the image column to count the classes by, if any."""
    if len(data.class_names) > BARS_PER_PAGE // 2 or view.search.value:
        st.text_input(
            "Find a class",
            placeholder="Find a class",
            label_visibility="collapsed",
            icon=":material/search:",
            width=170,
            **view.search.widget,
        )
    by = [
        column
        for column, switch in (("split", view.by_split), ("source", view.by_source))
        if data.images[column].nunique() > 1 and switch.toggle(f"By {column}")
    ]
    view.log_scale.toggle("Log scale")
    view.form.buttons("Show as", size="small")
    return next(iter(by), None)


def _bars(data: Dataset, counts: pd.DataFrame, by: str | None, log: bool) -> None:
    names = counts["label"].tolist()
    series = _series(data, by, names)
    figure = go.Figure(layout={"barmode": "overlay"})
    colors = [class_color(data, name) for name in names]
    width = _BAR_WIDTH / sum(filters.crowd != "only" for *_, filters in series)
    for number, (title, values, filters) in enumerate(series):
        crowds = filters.crowd == "only"
        pattern = {"shape": _PATTERNS[number % len(_PATTERNS)], "solidity": 0.45, "size": 6}
        marker = {"color": MUTED} if crowds else {"color": colors, "pattern": pattern}
        figure.add_bar(
            y=values,
            offset=number * width - _BAR_WIDTH / 2,
            width=0.2 if crowds else width * 0.96,
            marker=marker,
            hovertext=[chart_text(name) for name in names],
            meta=chart_text(title),
            hovertemplate="<b>%{hovertext}</b><br>%{y:,} %{meta}<extra></extra>",
            text=[f"{value:,}" if value else "" for value in values] if len(names) <= 20 else None,
            textposition="outside",
            constraintext="none",
            cliponaxis=False,
            showlegend=False,
        )
        if len(series) > 1:  # a dummy bar for the legend, as the real ones have many colours
            key = marker if crowds else marker | {"color": ACCENT}
            figure.add_bar(x=[None], y=[None], name=chart_text(title), marker=key)
    slots = max(len(names), _MIN_SLOTS)
    figure.update_xaxes(**ticks(names), range=[-0.5, slots - 0.4])
    figure.update_yaxes(title="objects")
    if not log:
        figure.update_yaxes(**whole_ticks(counts["objects"].max()))
    else:  # from below 1, so that a single object still has a bar
        figure.update_yaxes(type="log", dtick=1, range=[-0.3, None])
    figure.update_layout(legend={"itemclick": False, "itemdoubleclick": False})

    def show(point: dict[str, Any]) -> None:
        filters = series[point["curve_number"] // 2][2]
        go_to_browse(replace(filters, label=(names[point["point_index"]],)), show="objects")

    chart(figure, "classes", height=280 if len(names) > 2 else 170, on_click=show)


def _series(
    data: Dataset, by: str | None, names: list[str]
) -> list[tuple[str, list[int], Filters]]:
    """The title, the heights and the Browse filters of each kind of bar."""

    def heights(counts: pd.DataFrame, column: str) -> list[int]:
        return counts.groupby("label")[column].sum()[names].tolist()

    whole, plain = _counts(data, None), Filters(crowd="without")
    series = [("objects", heights(whole, "objects"), plain)]
    if by:
        series = [
            (
                f"in {str(part) or 'no ' + by}",
                heights(of_part, "objects"),
                replace(plain, **{by: (str(part),)}),
            )
            for part, of_part in _counts(data, by).groupby(by, sort=False)
        ]
    if any(crowds := heights(whole, "crowds")):
        series.append((f"{crowd_noun(data)}s", crowds, Filters(crowd="only")))
    return series


def _table(data: Dataset, counts: pd.DataFrame, by: str | None) -> None:
    names = counts["label"].tolist()
    crowds = f"{crowd_noun(data)}s"
    shown = counts.rename(columns={"label": "class", "crowds": crowds}).rename(
        columns=str.capitalize
    )
    if by:
        shown = shown.assign(**{title: values for title, values, _ in _series(data, by, names)})
    bar = st.column_config.ProgressColumn(
        format="%d", max_value=max(int(counts["objects"].max()), 1)
    )
    table(
        shown.drop(
            columns=[crowds, *([] if counts["crowds"].any() else [crowds.capitalize()])],
            errors="ignore",
        ),
        "class-table",
        lambda at: go_to_browse(Filters(label=(names[at],), crowd="without"), show="objects"),
        column_config={"Objects": bar},
        height=280,
        row_height=28,
    )


def ticks(names: list[str]) -> dict[str, Any]:
    short = [shortened(name, _MAX_TICK) for name in names]
    texts = [chart_text(name) for name in short]
    return {"tickvals": list(range(len(names))), "ticktext": texts, "ticklabeloverflow": "allow"}


def _show_pair(*names: str) -> None:
    go_to_browse(Filters(together=names))


@caches.until_edited(8)
def _counts(data: Dataset, by: str | None) -> pd.DataFrame:
    return statistics.class_histogram(data, by)


@caches.until_edited(4)
def _pairs(data: Dataset) -> pd.DataFrame:
    return statistics.cooccurrence(data)
