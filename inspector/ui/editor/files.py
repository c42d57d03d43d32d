"""The recipe as a file: loading one, editing its YAML, and taking it to a training script."""

from __future__ import annotations

import re
from pathlib import PurePath

import streamlit as st

from inspector.core.errors import RecipeError
from inspector.pipeline import Recipe
from inspector.ui.state.session import Session
from inspector.ui.widgets.errors import boundary, show_error
from inspector.ui.widgets.inputs import Option
from inspector.ui.widgets.sample import current_trace

_WIDTH = 620  # px, of what the buttons open


def recipe_buttons(session: Session) -> None:
    """One row. What a button opens is drawn only while it is open."""
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        for label, icon, content in (
            ("Load or edit YAML", "code", _yaml_form),
            ("Download", "download", _handover),
        ):
            box = st.popover(
                label, icon=f":material/{icon}:", width="stretch", key=icon, on_change="rerun"
            )
            if box.open:
                with box, st.container(width=_WIDTH), boundary():
                    content(session)


def download(session: Session) -> None:
    name = _file_name(session.recipe)
    st.download_button(
        f"Download `{name}`",
        session.recipe.to_yaml(),
        name,
        "application/yaml",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )


def pipeline_lines(session: Session) -> str:
    """The Python that makes this tab's pipeline from the downloaded recipe."""
    options = dict(session.data.opened_with or {})
    paths = options.pop("path")
    arguments = [repr(paths[0] if len(paths) == 1 else paths)]
    arguments += [f"{name}={value!r}" for name, value in options.items()]
    return f"""import inspector

data = inspector.open_dataset({", ".join(arguments)})
recipe = inspector.Recipe.load({_file_name(session.recipe)!r})
pipeline = inspector.Pipeline(data, recipe, seed={session.place.seed})"""


def python_lines(session: Session) -> str:
    """A script whose `sample` holds the very arrays that are in view."""
    place = session.place
    where = f"{place.image}, epoch={place.epoch}, copy={place.copy}"
    sample = f"pipeline.sample({where})"
    if Option(session, "batch").on:
        chunk = current_trace(session)[0].chunk
        indices, copies = chunk.scenes.index.tolist(), chunk.copies.tolist()
        batch = {"index": indices, "copy": copies, "epoch": place.epoch}
        sample = f"pipeline.trace({where}, batch={batch}).arrays"
    return f"""{pipeline_lines(session)}

sample = {sample}
for batch in inspector.Loader(pipeline).epoch({place.epoch}):
    ...  # a dict of arrays
"""


def _handover(session: Session) -> None:
    download(session)
    st.code(python_lines(session), "python", wrap_lines=True)


def _yaml_form(session: Session) -> None:
    """Text that is refused stays in the box, also while the box is closed."""
    state, written = st.session_state, session.recipe.to_yaml()

    def adopt(text: str | bytes, name: str) -> None:
        try:
            session.recipe = Recipe.from_yaml(text, name)
        except RecipeError as error:
            shown = text if isinstance(text, str) else written
            state["refused-yaml"] = written, shown, error
        else:
            state.pop("refused-yaml", None)

    def load() -> None:
        if file := state["recipe-upload"]:
            adopt(file.getvalue(), file.name)

    base, text, error = state.get("refused-yaml", (written, written, None))
    state["recipe-yaml"] = text if base == written else written
    st.text_area(
        "The recipe; Ctrl+Enter applies it",
        key="recipe-yaml",
        height=300,
        on_change=lambda: adopt(state["recipe-yaml"], session.recipe.name),
    )
    st.html("<style>.st-key-recipe-yaml textarea { font: 12px/1.5 monospace }</style>")
    if error and base == written:
        show_error(error)
    st.file_uploader("Or load a file", ["yaml", "yml"], key="recipe-upload", on_change=load)


def _file_name(recipe: Recipe) -> str:
    """Plain enough that a browser saves it under this very name."""
    return (re.sub(r"[^\w-]+", "-", PurePath(recipe.name).stem).strip("-") or "recipe") + ".yaml"
