"""Which anchors, cells or points does this object get, and why so few?"""

import streamlit as st

from inspector.ui.editor import recipe_editor
from inspector.ui.live import Part
from inspector.ui.recipe_file import recipe_buttons
from inspector.ui.state import current
from inspector.ui.targets import panels
from inspector.ui.targets.choices import PANELS
from inspector.ui.targets.views import encoder_view
from inspector.ui.widgets import Option

session = current()
with st.container(horizontal=True):
    side, main = st.container(width=350), st.container()

with main:
    picture = Part("picture", lambda: encoder_view(session))


def details() -> None:
    # With nothing to look into, what helps is to change the recipe.
    shown = picture.result
    offered = PANELS if shown else ["Parameters"]
    panel = Option(session, "panel", offered).buttons("Panel", width="stretch")
    if shown and panel == "Objects":
        panels.objects(session, shown)
    elif shown and panel == "Pixel":
        panels.pixel(session, shown)
    else:
        recipe_buttons(session)
        Part("editor", lambda: recipe_editor(["targets"], shown.found.name if shown else ""))
    session.publish()


with side:
    Part("details", details)
