"""The controls that choose what the gallery shows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.analysis.checks import CODES
from inspector.datasets import Dataset
from inspector.pipeline.fates import FATES, LOST
from inspector.ui import scans
from inspector.ui.browse.state import FILTERS, Browsing
from inspector.ui.text import literal
from inspector.ui.widgets import bound

_CROWDS = {"only": "Only crowds", "without": "No crowds"}
_MAX_CHIP = 48  # characters


def filter_bar(browsing: Browsing) -> DeltaGenerator:
    """The row above the gallery, to which more may be added."""
    data, filters = browsing.session.data, browsing.filters
    bare: dict[str, Any] = {"label_visibility": "collapsed"}
    bar = st.container(horizontal=True, wrap=False, gap="xsmall", vertical_alignment="center")
    with bar:
        st.segmented_control(
            "Show",
            ["images", "objects"],
            format_func=str.capitalize,
            required=True,
            **_tied(browsing, "show", "objects" if browsing.of_objects else "images"),
            **bare,
        )
        _choices(
            browsing,
            "label",
            "Class",
            data.class_names,
            placeholder="Any class",
            wrap=False,
            **bare,
        )
        st.text_input(
            "File name",
            placeholder="File name",
            icon=":material/search:",
            width=170,
            **_tied(browsing, "name", filters.name),
            **bare,
        )
        more = st.popover(
            "Filters", icon=":material/filter_list:", key="filters", on_change="rerun"
        )
        if more.open:
            with more:
                _more_filters(browsing)
        st.selectbox(
            "Sort",
            list(browsing.orders),
            format_func=browsing.orders.__getitem__,
            icon=":material/swap_vert:",
            width=165,
            **_tied(browsing, "sort", browsing.order),
            **bare,
        )
    return bar


def chips(browsing: Browsing) -> None:
    """A button for each filter in force that the bar does not show. A click lifts it."""
    session, filters = browsing.session, browsing.filters
    if session.picked:
        _chip("picked", session.picked.title, lambda: setattr(session, "picked", None))
    for name in FILTERS:
        value = getattr(filters, name)
        if name not in ("label", "name") and value not in (None, "", ()):
            _chip(name, _described(name, value), partial(browsing.set, name, None))


def _more_filters(browsing: Browsing) -> None:
    data, filters = browsing.session.data, browsing.filters
    left, right = st.columns(2, width=460)
    for place, name, label in (left, "min_size", "Size from"), (right, "max_size", "Size below"):
        place.number_input(
            label,
            step=8.0,
            format="%g",
            placeholder="px",
            help="The root of the box's area, in the image's pixels.",
            **_tied(browsing, name, getattr(filters, name)),
        )
    for place, name in (left, "split"), (right, "source"):
        with place:
            names = _distinct(data, name)
            _choices(browsing, name, name.capitalize(), names, disabled=len(names) < 2)
    left.text_input("Transcription holds", **_tied(browsing, "text", filters.text))
    right.segmented_control(
        "Crowds",
        list(_CROWDS),
        format_func=_CROWDS.__getitem__,
        **_tied(browsing, "crowd", filters.crowd),
    )
    known = scans.known_findings(data)
    codes = CODES if known is None else known["code"].unique()
    _choices(
        browsing,
        "finding",
        "Finding",
        codes,
        lambda code: CODES[code].title if code in CODES else code,
    )
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        _choices(browsing, "fate", "Fate under the recipe, in epoch 0", FATES)
        st.button("All lost", on_click=browsing.set, args=("fate", list(LOST)))


def _choices(
    browsing: Browsing,
    name: str,
    label: str,
    options: Iterable[str],
    write: Callable[[str], str] = lambda option: option or "(none)",
    **more: Any,
) -> None:
    chosen = list(getattr(browsing.filters, name))
    offered = list(dict.fromkeys([*options, *chosen]))
    more.setdefault("placeholder", "Any")
    st.multiselect(label, offered, format_func=write, **_tied(browsing, name, chosen), **more)


def _tied(browsing: Browsing, name: str, value: object) -> dict[str, Any]:
    return bound(f"browse-{name}", value, partial(browsing.set, name))


def _described(name: str, value: Any) -> str:
    match name:
        case "min_size" | "max_size":
            return f"size {'from' if name == 'min_size' else 'below'} {value:g} px"
        case "crowd":
            return _CROWDS[value].lower()
        case "text":
            return f"transcription: {value}"
        case "fate" if set(value) == set(LOST):
            return "lost"
    return f"{name}: {', '.join(one or '(none)' for one in value)}"


def _chip(name: str, text: str, lift: Callable[[], None]) -> None:
    st.button(
        literal(text if len(text) <= _MAX_CHIP else text[: _MAX_CHIP - 1] + "…"),
        key=f"chip-{name}",
        icon=":material/close:",
        icon_position="right",
        size="small",
        on_click=lift,
    )


@lru_cache(maxsize=8)
def _distinct(data: Dataset, column: str) -> list[str]:
    return [str(value) for value in data.images[column].unique()]
