"""What do my augmentation settings do to the images and the labels?"""

from collections.abc import Callable

import streamlit as st

from inspector.pipeline import Trace
from inspector.ui.augment import views
from inspector.ui.augment.effect import dataset_effect
from inspector.ui.editor.files import recipe_buttons
from inspector.ui.editor.form import recipe_editor
from inspector.ui.state.session import Session, current
from inspector.ui.widgets.inputs import Option, image_picker, toolbar
from inspector.ui.widgets.live import Part

# A view of one sample gives its trace.
VIEWS: dict[str, Callable[[Session], Trace | None]] = {
    "Result": views.result,
    "Compare": views.before_and_after,
    "Stages": views.stages,
    "Draws": views.many_draws,
    "Dataset": dataset_effect,
}

session = current()
with st.container(horizontal=True):
    panel, main = st.container(width=330, gap="xsmall"), st.container(gap="xsmall")

with main:
    with toolbar(wrap=False):
        image_picker(session)
        view = Option(session, "look", list(VIEWS)).buttons("View")
    picture = Part("picture", lambda: VIEWS[view](session))


def details() -> None:
    if picture.result:
        views.object_table(session, picture.result)
    session.publish()


def editor() -> None:
    drawn = views.drawn_values(session)
    recipe_editor(["steps", "batch"], opened=next(iter(drawn), ""), notes=drawn)


with main:
    Part("details", details)
with panel:
    recipe_buttons(session)
    Part("editor", editor)
