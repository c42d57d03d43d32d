"""Shows a finding's advice, with a button for each command-line option that it mentions."""

from __future__ import annotations

import re

import streamlit as st
from msgspec.structs import replace

from inspector.app import export
from inspector.app.navigation import go_to
from inspector.app.state.session import Session
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.terms import SIZES, in_app_words
from inspector.app.widgets.text import literal


def advice_with_buttons(session: Session, advice: str) -> None:
    st.caption(literal(in_app_words(advice)))
    with toolbar(key="work-remedies"):
        for sizes in re.findall(r"--sizes (\w+)", advice):
            _reopen_button(session, f"Open with image sizes {SIZES[sizes].lower()}", sizes=sizes)
        for name in re.findall(r"--format ([\w-]+)", advice):
            _reopen_button(session, f"Open as {name}", format=name)
        if "--relative" in advice:
            _reopen_button(session, "Open with coordinates from 0 to 1", relative=True)
        if "--images" in advice:
            st.button("Go to the options on Overview", on_click=go_to, args=("overview",))
        if "inspector convert" in advice:
            repair = "--repair" in advice
            label = "Export a repaired copy" if repair else "Export a copy"
            export.menu(session, label, "export-remedy", repair=repair)
        elif "inspector split" in advice:
            export.menu(session, "Export with new splits", "export-resplit", resplit=True)


def _reopen_button(session: Session, label: str, **options: object) -> None:
    if st.button(label):
        with boundary():
            session.open(replace(session.source, **options))
            st.rerun()
