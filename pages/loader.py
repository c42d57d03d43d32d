"""What was in that batch, and how do I train on exactly this?"""

import streamlit as st

from inspector.ui import loader_panels
from inspector.ui.loader_batch import batch_controls, batch_gallery, current_batch
from inspector.ui.state import current
from inspector.ui.widgets import Option

PANELS = {
    "Arrays": loader_panels.arrays,
    "Samples": loader_panels.samples,
    "Speed": loader_panels.speed,
    "Python": loader_panels.python,
}

session = current()
batch_controls(session)
if replay := current_batch(session):
    with st.container(horizontal=True, wrap=False):
        with st.container(gap="xsmall"):
            batch_gallery(session, replay)
        with st.container(width=490, gap="xsmall"):
            panel = Option(session, "about", list(PANELS)).buttons("Panel", width="stretch")
            PANELS[panel](session, replay)
