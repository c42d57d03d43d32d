"""What was in that batch, and how do I train on exactly this?"""

import streamlit as st

from inspector.ui.loader import panels
from inspector.ui.loader.batch import batch_controls, batch_gallery, current_batch
from inspector.ui.state.session import current
from inspector.ui.widgets.inputs import Option

PANELS = {
    "Arrays": panels.arrays,
    "Samples": panels.samples,
    "Speed": panels.speed,
    "Python": panels.python,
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
