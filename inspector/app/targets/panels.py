"""The Targets page's side panels: the objects with their locations, and what lies at a pixel."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.state.session import Session
from inspector.app.targets.choices import Shown, probe, set_pixel
from inspector.app.targets.view import TargetsView
from inspector.app.widgets import charts
from inspector.app.widgets.layout import table_size
from inspector.app.widgets.sample import select
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.components.encoder import Location
from inspector.structures import boxes
from inspector.visualization.arrays import maps
from inspector.visualization.locations import written

_MAX_LISTED = 300  # locations of one object that are listed
_COUNT = st.column_config.NumberColumn(format="localized")
_IOU = st.column_config.NumberColumn("IoU", format="%.3f", width=50)


def objects(session: Session, shown: Shown) -> None:
    """List the levels or the selected object's locations, and then all objects, the worst first."""
    found, fates = shown.found, shown.found.fates
    placed = bool(found.levels) and not shown.trace.failure
    if placed and shown.at is not None:
        positives, misses = found.of_object(shown.at), found.near_misses(shown.at)
        best = (
            found.table(positives[:_MAX_LISTED], shown.at).sort_values("iou", ascending=False).index
        )
        st.caption(
            f"Its {counted(len(positives), 'location')}, then its near misses."
            " Click one for its numbers."
        )
        _locations(session, shown, [*(positives[n] for n in best), *misses], "of-object", rows=9)
    elif placed:
        counts = found.counts(shown.sampled)
        st.caption("Locations by level. Click an object to see its locations.")
        charts.table(
            counts.drop(columns="grid"),
            "levels",
            lambda position: TargetsView(session).level.set(counts["level"][position]),
            column_config=dict.fromkeys(found.words.values(), _COUNT),
            **table_size(len(counts), 8),
        )
    if fates is None or fates.empty:
        return
    every = shown.trace.objects
    names = np.array([*shown.trace.chunk.scenes.class_names, "background"], object)[every.classes]
    words = session.data.texts(every.row)
    table = fates.assign(label=[word or name for word, name in zip(words, names, strict=True)])
    ignored, unflagged = fates["fate"] == "ignored", fates["flag"] == ""
    order = np.lexsort((fates["positives"], unflagged, ignored, ~found.lost, ~every.kept))
    table = table.iloc[order]
    # The panel has no room for the warnings as a column, so they are a footnote.
    flags = sorted(
        {flag for joined in table["flag"].unique() if joined for flag in joined.split("; ")}
    )
    table["fate"] = table["fate"].astype(str) + np.where(table["flag"] == "", "", " *")
    charts.table(
        table[["object", "label", "fate", *(["positives"] if found.levels else [])]],
        "fates",
        lambda position: select(session, table["object"].iloc[position]),
        column_config={
            "object": st.column_config.NumberColumn(width=55),
            "label": "name",
            "positives": st.column_config.NumberColumn("locations", width=70),
        },
        **table_size(len(table), (13 if placed else 24) - 2 * bool(len(flags))),
    )
    if len(flags):
        st.caption(literal(f"* Warnings: {'; '.join(flags)}. Click an object to see its warnings."))


def pixel(session: Session, shown: Shown) -> None:
    probed = None if shown.trace.failure else probe(session, shown)
    if probed is None:
        st.caption("Click the picture for the anchors there, and the numbers in the arrays.")
        return
    (x, y), places, single = probed
    found = shown.found
    if single is None:
        st.caption(f"At x {x}, y {y}")
        under = maps(shown.trace, found.name).items()
        numbers = {key: written(layout.at(x + 0.5, y + 0.5)) for key, layout in under}
    else:
        whose = "the closest object" if shown.at is None else f"object {session.place.object}"
        st.caption(f"At x {x}, y {y}." + f" IoU is with {whose}." * found.has_anchors)
        _locations(session, shown, places, "at-pixel", rows=11, pixel=(x, y))
        before, after = found.table([single])[["label", "sampled"]].to_numpy()[0]
        label = before if before == after else f"{before}, and {after} after sampling"
        st.text(f"{found.describe(single)}\n{label.capitalize()}. The arrays hold:")
        numbers = found.numbers(single)
    lines = [f"{key}\n  {values or 'nothing'}" for key, values in numbers.items()]
    st.code("\n".join(lines) or "No array has numbers for this place.", None, wrap_lines=True)


def _locations(
    session: Session,
    shown: Shown,
    places: Sequence[Location],
    key: str,
    rows: int,
    pixel: tuple[int, int] | None = None,
) -> None:
    found = shown.found
    table = found.table(places, shown.at)

    def single_out(position: int) -> None:
        x, y = pixel or boxes.centers(found.boxes([places[position]]))[0]
        set_pixel(session, x, y, places[position])
        TargetsView(session).panel.set("Pixel")

    cells = [f"{place.row}, {place.column}" for place in places]
    columns = {
        "level": table["level"],
        **({"anchor": table["shape"]} if found.has_anchors else {"cell": cells}),
        **({"iou": table["iou"]} if found.has_anchors else {}),
        "label": table["sampled" if shown.sampled else "label"],
        "object": table["objects"],
    }
    charts.table(
        pd.DataFrame(columns),
        key,
        single_out,
        column_config={"iou": _IOU, "object": st.column_config.TextColumn(width=55)},
        **table_size(len(places), rows),
    )
