"""The frame around every page: navigation, and the dataset, recipe, seed and epoch."""

from __future__ import annotations

import streamlit as st

from inspector.pipeline import Recipe, presets
from inspector.pipeline.links import is_preset
from inspector.ui.navigation import pages
from inspector.ui.state import opened
from inspector.ui.state.session import Session, current
from inspector.ui.widgets.components import asset
from inspector.ui.widgets.errors import boundary, show_empty
from inspector.ui.widgets.inputs import bound, place_input, toolbar
from inspector.ui.widgets.text import counted


def main() -> None:
    icon = asset("icon.svg")
    st.set_page_config("Inspector", icon, layout="wide", initial_sidebar_state=216)
    page = st.navigation(pages())
    st.logo(icon)
    st.html(f"<style>{asset('shell.css')}</style>")
    session = current()
    # Always there, so that a message does not shift the page and make its canvases start afresh.
    with st.container(key="notices"):
        with boundary():
            session.follow_address()
        with boundary():
            session.load()
    session.publish()
    with st.sidebar:
        _sidebar(session)
    with boundary():
        if page.url_path and not (session.has_data and len(session.data)):
            show_empty("There are no images to show. Open a dataset on the **Overview** page.")
        else:
            page.run()
    session.publish()


def _sidebar(session: Session) -> None:
    if session.has_data:
        data = session.data
        with st.container(key="dataset", gap=None):
            with toolbar(wrap=False):
                st.text(opened.title(session.source), width="stretch")
                st.button(
                    "",
                    key="reread",
                    icon=":material/refresh:",
                    type="tertiary",
                    help="Read the labels and images afresh",
                    on_click=opened.forget,
                    args=(session.source,),
                )
            classes = counted(len(data.class_names), "class", "classes")
            st.caption(f"{counted(len(data), 'image')} · {classes}")
    _recipe_choice(session)
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        place_input(session, "seed", "Seed")
        place_input(session, "epoch", "Epoch")


def _recipe_choice(session: Session) -> None:
    """The presets and the tab's own recipe, which stays on offer while a preset is tried."""
    recipe = session.recipe
    if not is_preset(recipe):
        st.session_state["own-recipe"] = recipe
    own: Recipe | None = st.session_state.get("own-recipe")
    own_name = own and (f"{own.name} (edited)" if own.name in presets() else own.name + " ")

    def choose(name: str) -> None:
        session.recipe = own if own and name == own_name else Recipe.load(name)

    names = [own_name, *presets()] if own else presets()
    st.selectbox(
        "Recipe", names, **bound("recipe", own_name if recipe is own else recipe.name, choose)
    )
