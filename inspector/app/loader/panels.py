"""The panels beside the Loader page's batch: its arrays, its samples, the speed and the code."""

from __future__ import annotations

from functools import partial

import plotly.graph_objects as go
import streamlit as st
from streamlit.column_config import NumberColumn

from inspector.app.editor.files import handover, pipeline_lines
from inspector.app.loader.batch import Replay, open_sample
from inspector.app.loader.view import LoaderView
from inspector.app.state.session import Session
from inspector.app.state.work import long_work
from inspector.app.widgets import charts
from inspector.app.widgets.layout import table_size, toolbar
from inspector.app.widgets.text import chart_text, literal
from inspector.common.text import counted
from inspector.datasets.files import base_name
from inspector.loader.loader import Loader
from inspector.loader.throughput import Throughput, measure
from inspector.visualization.styles import nth_color

_MAX_ROWS = 19


def arrays(session: Session, replay: Replay) -> None:
    if (table := replay.arrays) is None:
        st.caption("This batch cannot be made, so it has no arrays.")
        return
    broken = table[table["not_finite"] > 0]
    for key, count in zip(broken["key"], broken["not_finite"], strict=True):
        st.error(f"{literal(key)} has {counted(count, 'NaN or infinite value')}.")
    number = NumberColumn(format="%.4g", width=62)
    st.dataframe(
        table.drop(columns="not_finite"),
        hide_index=True,
        placeholder="–",
        column_config={"min": number, "max": number},
        **table_size(len(table), _MAX_ROWS),
    )
    if broken.empty:
        st.caption("Every value is finite. **Samples** has each one's thinnest box and losses.")


def samples(session: Session, replay: Replay) -> None:
    table = replay.samples
    names = [base_name(session.data.path(index)) for index in table["image"]]
    columns = {
        "file": st.column_config.TextColumn("File", width=120),
        "image": NumberColumn("Image"),
        **({"copy": NumberColumn("Copy")} if table["copy"].any() else {}),
        "objects": NumberColumn("Objects"),
        "lost": NumberColumn("Lost"),
        "thinnest": NumberColumn("Thinnest box", format="%.1f px"),
        "padding": NumberColumn("Padding", format="%.0f%%"),
    }
    charts.table(
        table.assign(file=names, padding=100 * table["padding"])[list(columns)],
        "samples",
        partial(open_sample, replay),
        column_config=columns,
        placeholder="–",
        **table_size(len(table), _MAX_ROWS),
    )
    st.caption("The logarithm of a very thin box's side is a usual cause of a NaN loss.")


def speed(session: Session, replay: Replay) -> None:
    settings, pipeline = session.loading, replay.pipeline
    with toolbar():
        st.caption("Workers", width="content")
        workers = int(LoaderView(session).workers.menu("Workers", 80))
        again = st.button("Measure again", icon=":material/timer:")
    run = st.session_state["timing"] = st.session_state.get("timing", 0) + again
    found = long_work(
        "Timing the loader",
        (pipeline, *settings.values(), workers, replay.epoch, run),
        lambda _: measure(Loader(pipeline, workers=workers, **settings), replay.epoch),
    ).result
    if found is None:
        return
    with st.container(horizontal=True):
        st.metric("Images per second", f"{found.images_per_second:,.0f}")
        st.metric("Batches per second", f"{found.batches_per_second:,.1f}")
        st.metric("ms per sample, one thread", f"{found.parts['ms'].sum():,.1f}")
    charts.chart(_time_chart(found), "parts", height=min(70 + 24 * len(found.parts), 400))
    st.caption(
        f"Measured on this machine, over {counted(found.samples, 'sample')}. A geometric step's"
        " time is for its labels. All such steps move the pixels at once, in the warp."
    )


def python(session: Session, replay: Replay) -> None:
    settings = "".join(f"    {name}={value!r},\n" for name, value in session.loading.items())
    handover(
        session,
        f"""{pipeline_lines(session)}
loader = inspector.Loader(
    pipeline,
{settings})

shown = loader.batch(epoch={replay.epoch}, step={session.place.step})  # this page's

for batch in loader.epoch({replay.epoch}):
    ...  # a dict of arrays
""",
    )
    st.caption("In a training loop, `loader.link(epoch, step)` gives this page's address.")


def _time_chart(found: Throughput) -> go.Figure:
    parts, figure = found.parts, go.Figure()
    for number, (kind, of_kind) in enumerate(parts.groupby("kind", sort=False)):
        figure.add_bar(
            y=of_kind.index.tolist(),
            x=of_kind["ms"].tolist(),
            orientation="h",
            name=str(kind),
            marker_color=nth_color(number),
            text=[
                f"{ms:.2f} ms · {share:.0%}" for ms, share in of_kind[["ms", "share"]].to_numpy()
            ],
            textposition="outside",
            hoverinfo="skip",
        )
    names = [chart_text(part) for part in parts["part"]]
    figure.update_yaxes(tickvals=parts.index.tolist(), ticktext=names, autorange="reversed")
    figure.update_xaxes(visible=False, range=[0, 1.45 * parts["ms"].max()])
    return figure.update_yaxes(showgrid=False, zeroline=False).update_layout(barmode="overlay")
