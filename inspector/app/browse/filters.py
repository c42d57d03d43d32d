"""The controls that choose what the gallery shows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.app.browse.likeness import SIMILAR_COUNT
from inspector.app.browse.results import PICKS, orders
from inspector.app.browse.view import BrowseView
from inspector.app.navigation import Picked
from inspector.app.predictions import results as predicted
from inspector.app.state import caches, content, scans
from inspector.app.state.view import bound
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.terms import crowd_noun
from inspector.app.widgets.text import literal
from inspector.checks import CODES
from inspector.common.text import counted, shortened
from inspector.curation.histograms import cell_place
from inspector.datasets import Dataset
from inspector.embeddings.findings import content_findings, with_content
from inspector.evaluation.matching import OBJECT_STATUSES
from inspector.evaluation.wording import TITLES
from inspector.pipeline.fates import FATES, LOST

_CROWDS = {"only": "Only", "without": "Without"}
_CHIPS = (
    *(
        (name,)
        for name in ("split", "source", "together", "finding", "fate", "status", "text", "cell")
    ),
    ("min_size", "max_size"),
    ("min_aspect", "max_aspect"),
    ("min_angle", "max_angle"),
    ("keypoint",),
    ("min_objects", "max_objects"),
    ("image_width", "image_height"),
    ("crowd",),
    ("attribute",),
    ("track",),
)
_MAX_CHIP = 48  # characters


def filter_bar(view: BrowseView) -> DeltaGenerator:
    """Draw the row of controls above the gallery, and return it so that more can be added."""
    data, filters = view.session.data, view.filters
    bare: dict[str, Any] = {"label_visibility": "collapsed"}
    with (bar := toolbar()):
        view.show.buttons("Show", format_func=str.capitalize)
        view.on_map.toggle("Map", "Lay them out by likeness.")
        _choices(
            view,
            "label",
            "Class",
            data.class_names,
            placeholder="Any class",
            wrap=True,
            **bare,
        )
        st.text_input(
            "File name",
            placeholder="File name",
            icon=":material/search:",
            width=150,
            **_tied(view, "name", filters.name),
            **bare,
        )
        more = st.popover(
            "Filters", icon=":material/filter_list:", key="filters", on_change="rerun"
        )
        if more.open:
            with more:
                _more_filters(view)
        titles = orders(view)
        view.sort.among(titles).menu(
            "Sort", 160, format_func=titles.get, icon=":material/swap_vert:"
        )
    return bar


def chips(view: BrowseView, picked: Picked | None) -> None:
    """Show a button for each active filter that the bar does not show. A click removes it."""

    def remove(*names: str) -> None:
        for name in names:
            view.set_filter(name, None)

    if (among := view.among.value) in PICKS:
        _chip("among", picked.title if picked else f"by {among}", partial(view.among.set, None))
    if view.like.value is not None:
        _chip(
            "like", f"like {view.show.value[:-1]} {view.like.value}", partial(view.like.set, None)
        )
        count = bound("like-count", view.like_count.value or SIMILAR_COUNT, view.like_count.set)
        st.number_input(
            "How many", 1, 100_000, step=12, width=140, label_visibility="collapsed", **count
        )
    if view.lasso.value:
        _chip("lasso", "in the lasso", partial(view.lasso.set, None))
    filters = view.filters
    for names in _CHIPS:
        values = [getattr(filters, name) for name in names]
        if any(value not in (None, "", ()) for value in values):
            text = _described(view.session.data, names[0], *values)
            _chip(names[0], text, partial(remove, *names))


def _more_filters(view: BrowseView) -> None:
    data, filters = view.session.data, view.filters
    left, right = st.columns(2, width=460)
    for place, name, label in (left, "min_size", "Size from"), (right, "max_size", "Size below"):
        place.number_input(
            label,
            step=8.0,
            format="%g",
            placeholder="px",
            help="The square root of the box's area, in the image's pixels.",
            **_tied(view, name, getattr(filters, name)),
        )
    for place, name in (left, "split"), (right, "source"):
        with place:
            names = _distinct(data, name)
            _choices(view, name, name.capitalize(), names, disabled=len(names) < 2)
    left.text_input("Transcription contains", **_tied(view, "text", filters.text))
    right.segmented_control(
        f"{crowd_noun(data).capitalize()}s",
        list(_CROWDS),
        format_func=_CROWDS.__getitem__,
        **_tied(view, "crowd", filters.crowd),
    )
    _attribute_filters(view)
    known = scans.known_findings(data)
    if known is not None and (found := content.known(view.session)):
        known = with_content(known, content_findings(found, data))
    codes = CODES if known is None else known["code"].unique()
    _choices(
        view,
        "finding",
        "Finding",
        codes,
        lambda code: CODES[code].title if code in CODES else code,
    )
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        epoch = view.session.place.epoch
        _choices(view, "fate", f"Fate under the recipe, in epoch {epoch:,}", FATES)
        st.button("All lost", on_click=view.set_filter, args=("fate", list(LOST)))
    if predicted.source(view.session):
        title = "Status under the predictions"
        _choices(view, "status", title, OBJECT_STATUSES, lambda status: TITLES.get(status, status))


def _attribute_filters(view: BrowseView) -> None:
    data = view.session.data
    if data.objects["track"].notna().any():
        st.number_input(
            "Track", step=1, placeholder="Any", **_tied(view, "track", view.filters.track)
        )
    if (counts := scans.attributes(data)) is not None and len(counts):
        pairs = counts["attribute"] + "=" + counts["value"]
        _choices(
            view,
            "attribute",
            "Attribute",
            pairs,
            placeholder="Any; or type name=value",
            accept_new_options=True,
        )


def _choices(
    view: BrowseView,
    name: str,
    label: str,
    options: Iterable[str],
    write: Callable[[str], str] = lambda option: option or "(none)",
    **more: Any,
) -> None:
    chosen = list(getattr(view.filters, name))
    offered = list(dict.fromkeys([*options, *chosen]))
    more.setdefault("placeholder", "Any")
    st.multiselect(label, offered, format_func=write, **_tied(view, name, chosen), **more)


def _tied(view: BrowseView, name: str, value: object) -> dict[str, Any]:
    return bound(f"view-{name}", value, partial(view.set_filter, name))


def _described(data: Dataset, name: str, value: Any, other: Any = None) -> str:
    match name:
        case "min_size":
            return f"size {_span(value, other)} px"
        case "min_aspect":
            return f"aspect ratio {_span(value, other)}"
        case "min_angle":
            return f"angle {_span(value, other)}°"
        case "keypoint":
            return f"with keypoint {value}"
        case "min_objects" if other == (value or 0) + 1:
            return f"with {counted(value or 0, 'object')}"
        case "min_objects":
            return f"objects per image {_span(value, other)}"
        case "image_width":
            return (
                " × ".join("any" if side is None else str(side) for side in (value, other)) + " px"
            )
        case "cell":
            return f"centred {cell_place(value)}"
        case "crowd":
            return f"{_CROWDS[value].lower()} {crowd_noun(data)}s"
        case "track":
            return f"track {value}"
        case "attribute":
            return ", ".join(value)
        case "text":
            return f"transcription: {value}"
        case "together":
            return f"with {' and '.join(value)}"
        case "fate" if set(value) == set(LOST):
            return "lost"
    return f"{name}: {', '.join(one or '(none)' for one in value)}"


def _span(low: float | None, high: float | None) -> str:
    ends = ("from", low), ("below", high)
    return ", ".join(f"{word} {end:g}" for word, end in ends if end is not None)


def _chip(name: str, text: str, remove: Callable[[], None]) -> None:
    st.button(
        literal(shortened(text, _MAX_CHIP)),
        key=f"chip-{name}",
        icon=":material/close:",
        icon_position="right",
        size="small",
        on_click=remove,
    )


@caches.until_edited(8)
def _distinct(data: Dataset, column: str) -> list[str]:
    return [str(value) for value in data.images[column].unique()]
