"""Loads a recipe from a file, edits its YAML, and exports it for a training script."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import streamlit as st

from inspector.app.coverage.view import CoverageView
from inspector.app.state.drafts import Draft, RefusedYaml, cause
from inspector.app.state.session import Session
from inspector.app.state.view import Switch, View, bound
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.sample import SampleView, current_trace
from inspector.app.widgets.text import literal
from inspector.common.errors import RecipeError
from inspector.links import preset
from inspector.pipeline import Recipe
from inspector.pipeline.recipe.recipe import code_libraries


class EditorView(View):
    yaml = Switch()


def recipe_panel(session: Session, form: Callable[[], object]) -> None:
    """Show the recipe as the `form` or as YAML, under the buttons that switch and download it."""
    as_yaml = EditorView(session).yaml
    with toolbar():
        st.button(
            "Back to the controls" if as_yaml.value else "Load or edit YAML",
            key="editor-mode",
            icon=":material/tune:" if as_yaml.value else ":material/code:",
            on_click=as_yaml.set,
            args=(not as_yaml.value,),
        )
        box = st.popover("Download", icon=":material/download:", key="handover", on_change="rerun")
        if box.open:
            with box, st.container(width=620), boundary():
                _downloads(session)
    # The page shows a RecipeError elsewhere.
    with st.container(key="work-notes", gap=None), suppress(RecipeError):
        for note in session.pipeline.notes:
            st.caption(f":material/info: {literal(note)}")
    if as_yaml.value:
        _yaml_form(session)
    else:
        form()


def _downloads(session: Session) -> None:
    """Show the downloads: the recipe for Inspector's loader, and code for each library."""
    libraries = code_libraries()
    ours, *others = st.tabs(["Recipe", *libraries], key="handover-form", on_change="rerun")
    if ours.open:
        with ours, boundary():
            handover(session, python_lines(session))
    for library, tab in zip(libraries, others, strict=True):
        if not tab.open:
            continue
        with tab:
            try:
                code = session.recipe.to_code(library)
            except RecipeError as error:
                st.info(f"{literal(cause(error, session.recipe.name))}.")
                continue
            options: dict[str, Any] = {"on_click": "ignore", "key": f"code-{library}"}
            st.download_button("Download `transform.py`", code, "transform.py", **options)
            st.code(code, "python", wrap_lines=True)


def handover(session: Session, script: str) -> None:
    """Offer the recipe's file, and show a script that loads it."""
    refusal_note(session)
    download(session, f"Download `{file_name(session.recipe)}`", type="primary")
    st.code(script, "python", wrap_lines=True)
    if session.recipe.trainer and not train_lines(session, session.recipe):
        session.recipe.trainer.settings_for(session.recipe)  # raises, to say what the trainer lacks


def train_lines(session: Session, recipe: Recipe, caption: str = "") -> bool:
    """Show the commands that train with a recipe, and return whether there are any."""
    splits, epochs = session.pipeline.splits, CoverageView(session).epochs.value
    if lines := recipe.trainer.commands(recipe, session.data, splits, epochs, absolute=True):
        if caption:
            st.caption(caption)
        st.code("\n".join(lines), "bash", wrap_lines=True)
        for note in recipe.trainer.command_notes(recipe):
            st.caption(literal(note))
    return bool(lines)


def download(session: Session, label: str, **options: Any) -> None:
    content, name = session.recipe.to_yaml(), file_name(session.recipe)
    options |= {"on_click": "ignore", "icon": ":material/download:"}
    st.download_button(label, content, name, "application/yaml", **options)


def refusal_note(session: Session) -> None:
    draft = session.draft
    refused = [literal(setting.name) for setting in draft.refused]
    if draft.refused_yaml is not None:
        refused.append("your YAML")
    if refused:
        st.warning(f"Refused, so neither in use nor saved: {', '.join(refused)}.")


def file_name(recipe: Recipe) -> str:
    """A file name for the recipe that no browser alters. An edited preset ends in `-edited`."""
    stem = re.sub(r"[^\w-]+", "-", PurePath(recipe.name).stem).strip("-") or "recipe"
    stock = preset(stem)
    return (
        f"{stem}-edited.yaml" if stock and stock.to_dict() != recipe.to_dict() else f"{stem}.yaml"
    )


def pipeline_lines(session: Session) -> str:
    """The Python code that builds this tab's pipeline from the downloaded recipe."""
    options = dict(session.data.opened_with or {})
    paths = options.pop("path")
    arguments = [repr(paths[0] if len(paths) == 1 else paths)]
    arguments += [f"{name}={value!r}" for name, value in options.items()]
    splits = session.pipeline.splits
    chosen = f"seed={session.place.seed}" + (f", splits={splits!r}" if splits else "")
    return f"""import inspector

data = inspector.open_dataset({", ".join(arguments)})
recipe = inspector.Recipe.load({file_name(session.recipe)!r})
pipeline = inspector.Pipeline(data, recipe, {chosen})"""


def python_lines(session: Session) -> str:
    """A script whose `sample` holds exactly the arrays that are in view."""
    place = session.place
    where = f"{place.image}, epoch={place.epoch}, copy={place.copy}"
    sample = f"pipeline.sample({where})"
    if SampleView(session).batch.value:
        chunk = current_trace(session)[0].chunk
        indices, copies = chunk.scenes.index.tolist(), chunk.copies.tolist()
        batch = {"index": indices, "copy": copies, "epoch": place.epoch}
        sample = f"pipeline.trace({where}, batch={batch}).arrays"
    return f"""{pipeline_lines(session)}

sample = {sample}
for batch in inspector.Loader(pipeline).epoch({place.epoch}):
    ...  # a dict of arrays
"""


def _yaml_form(session: Session) -> None:
    draft = session.draft
    # A new key empties the uploader, so that a file can be loaded again after Undo or a change.
    upload = f"recipe-upload-{id(session.history.present)}"

    def edit(text: str) -> None:
        session.revise("edit the YAML", session.draft.with_yaml(text, session.recipe.name))

    def load() -> None:
        if file := st.session_state[upload]:
            try:
                loaded = Draft(Recipe.from_yaml(file.getvalue(), file.name))
            except RecipeError as error:
                text = file.getvalue().decode(errors="replace")
                refused = RefusedYaml(text, draft.recipe.to_yaml(), cause(error, file.name))
                loaded = replace(draft, refused_yaml=refused)
            session.revise(f"load {file.name}", loaded)

    text = draft.recipe.to_yaml() if draft.refused_yaml is None else draft.refused_yaml.text
    st.text_area("Ctrl+Enter applies it", height=340, **bound("recipe-yaml", text, edit))
    with st.container(key="work-yaml", gap="xsmall"):
        if draft.refused_yaml is not None:
            st.error(f"This text is not in use: {literal(draft.refused_yaml.problem)}")
            if draft.refused_yaml.base != draft.recipe.to_yaml():
                st.caption("The edits that you have made in the controls since will be kept.")
            discarded = "discard the YAML", replace(draft, refused_yaml=None)
            st.button("Discard this text", on_click=session.revise, args=discarded)
    st.file_uploader("Or load a file", ["yaml", "yml", "json"], key=upload, on_change=load)
