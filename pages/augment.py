"""What do my augmentation settings do to the images and the labels?"""

import streamlit as st

from inspector.ui import augment_views
from inspector.ui.augment_effect import dataset_effect
from inspector.ui.editor import recipe_editor
from inspector.ui.errors import boundary
from inspector.ui.recipe_file import recipe_buttons
from inspector.ui.sample import Option, toolbar
from inspector.ui.state import current
from inspector.ui.widgets import image_picker

VIEWS = {
    "Result": augment_views.result,
    "Compare": augment_views.before_and_after,
    "Stages": augment_views.stages,
    "Draws": augment_views.many_draws,
    "Dataset": dataset_effect,
}

session = current()
with st.container(horizontal=True, wrap=False):
    panel, main = st.container(width=330, gap="xsmall"), st.container(gap="xsmall")

drawn = {}
with main:
    with toolbar(wrap=False):
        image_picker(session)
        view = Option(session, "look", list(VIEWS)).buttons("View")
    with boundary():
        VIEWS[view](session)
        drawn = augment_views.drawn_values(session)

with panel:
    recipe_buttons(session)
    recipe_editor(["steps", "batch"], opened=next(iter(drawn), ""), notes=drawn)
