"""The bar that opens a dataset: by its path, from the recent ones, or from the samples."""

from __future__ import annotations

from typing import Any, get_args

import streamlit as st

from inspector.app import launch
from inspector.app.state import opened
from inspector.app.state.session import Session
from inspector.app.widgets import terms
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.text import literal
from inspector.datasets.formats import FORMATS
from inspector.datasets.read.reading import Sizes
from inspector.links import DatasetArguments

PATH_SEPARATOR = ";"


def open_bar(session: Session) -> None:
    shown = f"{PATH_SEPARATOR} ".join(session.source.path)
    with st.container(horizontal=True, wrap=False, gap="xsmall", key="open-bar"):
        # The key changes with the dataset, which resets the form to what is open.
        key = f"open-{hash(session.source)}"
        with st.form(key, border=False), st.container(horizontal=True, wrap=False, gap="xsmall"):
            typed = st.text_input(
                "Dataset",
                shown,
                placeholder=f"A label file or a folder in {launch.root() or 'any format'}",
                label_visibility="collapsed",
                icon=":material/folder_open:",
            )
            with st.popover("Options"):
                options = _options(session.source)
            asked = st.form_submit_button("Open", type="primary", help="Reads the files again.")
        chosen = _known_datasets()
    with st.container(key="work-open"), boundary():
        if asked and typed.strip():
            same = typed == shown  # then keep the paths, as one may contain the separator
            parts = session.source.path if same else typed.split(PATH_SEPARATOR)
            if not same and session.has_data:  # drop the options left from the old dataset
                old, blank = _as_typed(session.source), _as_typed(DatasetArguments())
                options = {
                    name: blank[name] if value == old[name] else value
                    for name, value in options.items()
                }
            chosen = _source([part for part in parts if part.strip()], options)
        if chosen:
            session.open(chosen)
            st.rerun()


def _as_typed(source: DatasetArguments) -> dict[str, Any]:
    """The values that the form's fields have for this dataset."""
    names = source.class_names or ""
    return {
        "format": source.format if source.format in FORMATS else None,
        "split": source.split or "",
        "images": source.images or "",
        "class_names": names if isinstance(names, str) else ", ".join(names),
        "separator": (source.separator or "").replace("\t", "\\t"),
        "sizes": source.sizes,
        "relative": source.relative,
    }


def _options(source: DatasetArguments) -> dict[str, Any]:
    formats = list(FORMATS)
    sizes = get_args(Sizes)
    shown = _as_typed(source)
    st.caption(
        "Another path opens with only the options that you change here. To open several datasets"
        " as one, put semicolons between their paths."
    )
    left, right = st.columns(2, width=420)
    format = formats.index(shown["format"]) if shown["format"] else None
    return {
        "format": left.selectbox(terms.OPTIONS["format"], formats, format, placeholder="Detect it"),
        "split": right.text_input(terms.OPTIONS["split"], shown["split"]),
        "images": st.text_input(terms.OPTIONS["images"], shown["images"]),
        "class_names": st.text_input(
            terms.OPTIONS["class_names"],
            shown["class_names"],
            placeholder="a, b, c, or a .txt file of names",
        ),
        "separator": left.text_input(terms.OPTIONS["separator"], shown["separator"]),
        "sizes": right.selectbox(
            terms.OPTIONS["sizes"],
            sizes,
            sizes.index(source.sizes),
            format_func=terms.SIZES.__getitem__,
        ),
        "relative": st.checkbox(terms.OPTIONS["relative"], source.relative),
    }


def _source(paths: list[str], typed: dict[str, Any]) -> DatasetArguments:
    text = typed["class_names"].strip()
    names = [name.strip() for name in text.split(",")] if text else None
    in_file = "," not in text and text.endswith((".txt", ".names"))
    return DatasetArguments.of(
        **typed
        | {
            "path": [launch.allowed_path(path) for path in paths],
            "split": typed["split"].strip() or None,
            "images": launch.allowed_path(typed["images"]) if typed["images"].strip() else None,
            "class_names": launch.allowed_path(text) if in_file else names,
            "separator": typed["separator"].replace("\\t", "\t") or None,
        }
    )


def _known_datasets() -> DatasetArguments | None:
    chosen = None
    recent = opened.recent()
    with st.popover("Recent", icon=":material/history:", disabled=not recent):
        for number, source in enumerate(recent):
            if _entry(literal(opened.title(source)), literal(source.path[0]), f"recent-{number}"):
                chosen = source
    if samples := launch.samples():
        with st.popover("Samples", icon=":material/science:"):
            for name, folder in samples.items():
                if _entry(name, launch.SAMPLES[name], f"sample-{name}"):
                    chosen = DatasetArguments((str(folder),))
    return chosen


def _entry(name: str, about: str, key: str) -> bool:
    with st.container(gap=None):
        clicked = st.button(f"**{name}**", key=key, type="tertiary", size="small")
        st.caption(about)
    return clicked
