"""Which anchors, cells or points does this object get, and why so few?"""

import streamlit as st

from inspector.ui.editor.files import recipe_buttons
from inspector.ui.editor.form import recipe_editor
from inspector.ui.state.session import current
from inspector.ui.targets import panels
from inspector.ui.targets.choices import PANELS
from inspector.ui.targets.views import encoder_view
from inspector.ui.widgets.inputs import Option
from inspector.ui.widgets.live import Part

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
