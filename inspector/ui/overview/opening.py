"""Opening a dataset: by its path, from the recent ones, or from the samples."""

from __future__ import annotations

from typing import Any, get_args

import streamlit as st

from inspector.datasets.formats import FORMATS
from inspector.datasets.reading import Sizes
from inspector.pipeline.links import Source
from inspector.ui import launch
from inspector.ui.state import opened
from inspector.ui.state.session import Session
from inspector.ui.widgets import terms
from inspector.ui.widgets.errors import boundary
from inspector.ui.widgets.text import literal

PATH_SEPARATOR = ";"


def open_bar(session: Session) -> None:
    shown = f"{PATH_SEPARATOR} ".join(session.source.path)
    with st.container(horizontal=True, wrap=False, gap="xsmall", key="open-bar"):
        # Keys change with the dataset, so that the boxes start from what is open.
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
            asked = st.form_submit_button("Open", type="primary", help="Reads the files afresh.")
        chosen = _known_datasets()
    with st.container(key="work-open"), boundary():
        if asked and typed.strip():
            same = typed == shown  # and so not split, should a name hold the separator
            parts = session.source.path if same else typed.split(PATH_SEPARATOR)
            chosen = _source([part for part in parts if part.strip()], options)
        if chosen:
            session.open(chosen)
            st.rerun()


def _options(source: Source) -> dict[str, Any]:
    formats, names = list(FORMATS), source.class_names or ""
    st.caption("To open several datasets as one, part their paths with semicolons.")
    left, right = st.columns(2, width=420)
    return {
        "format": left.selectbox(
            "Format",
            formats,
            formats.index(source.format) if source.format in formats else None,
            placeholder="Detect it",
        ),
        "split": right.text_input("Only this split", source.split or ""),
        "images": st.text_input(terms.IMAGE_FOLDER, source.images or ""),
        "class_names": st.text_input(
            "Class names",
            names if isinstance(names, str) else ", ".join(names),
            placeholder="a, b, c, or a .txt file with one a line",
        ),
        "separator": left.text_input("Between a list's fields", source.separator or ""),
        "sizes": right.selectbox(
            terms.IMAGE_SIZES,
            get_args(Sizes),
            get_args(Sizes).index(source.sizes),
            format_func={"declared": "As declared", "files": "From the files"}.__getitem__,
        ),
        "relative": st.checkbox(terms.RELATIVE, source.relative),
    }


def _source(paths: list[str], typed: dict[str, Any]) -> Source:
    text = typed["class_names"].strip()
    names = [name.strip() for name in text.split(",")] if text else None
    in_file = "," not in text and text.endswith((".txt", ".names"))
    return Source.of(
        **typed
        | {
            "path": [launch.allowed_path(path) for path in paths],
            "split": typed["split"].strip() or None,
            "images": launch.allowed_path(typed["images"]) if typed["images"].strip() else None,
            "class_names": launch.allowed_path(text) if in_file else names,
            "separator": typed["separator"].replace("\\t", "\t") or None,
        }
    )


def _known_datasets() -> Source | None:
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
                    chosen = Source((str(folder),))
    return chosen


def _entry(name: str, about: str, key: str) -> bool:
    with st.container(gap=None):
        clicked = st.button(f"**{name}**", key=key, type="tertiary", size="small")
        st.caption(about)
    return clicked
