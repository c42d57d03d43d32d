"""What all pages share: the dataset, the recipe with its history, the seed and the epoch."""

from __future__ import annotations

from pathlib import Path

import streamlit as st

from inspector.app import export, launch
from inspector.app.editor.files import download, refusal_note
from inspector.app.loader.view import LoaderView
from inspector.app.review.pending import pending_edits
from inspector.app.state import opened, undo
from inspector.app.state.drafts import Draft
from inspector.app.state.session import Session
from inspector.app.state.view import MAX_NUMBER, bound
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.datasets.files import Files
from inspector.evaluation.validator import model_of_run
from inspector.pipeline import Recipe, presets
from inspector.pipeline.task_aligned import can_choose

_ALL = "all"
_PAGES_OF_SAMPLES = "browse", "augment", "targets", "coverage", "loader"


def sidebar(session: Session, page: str) -> None:
    if session.has_data:
        _dataset(session, page)
    has_samples = page in _PAGES_OF_SAMPLES
    has_recipe = has_samples or page == "predictions" or (not page and session.is_recipe_meant)
    with st.container(gap="xsmall"):
        if has_recipe:
            _recipe_choice(session)
        _history_buttons(session)
        if has_recipe:
            download(session, "Save the recipe", key="save-recipe", width="stretch")
        with st.container(key="work-refused"):
            refusal_note(session)
    if not has_samples:
        return
    with st.container(horizontal=True, wrap=False, gap="xsmall"):
        _number(session, "seed")
        _number(session, "epoch")
    if session.has_data:
        _splits(session)
    if session.has_data and any(map(can_choose, session.recipe.targets)):
        _model(session)


def _dataset(session: Session, page: str) -> None:
    data = session.data
    with st.container(key="dataset", gap=None):
        with toolbar(wrap=False):
            st.text(opened.title(session.source), width="stretch")
            st.button(
                "",
                key="reread",
                icon=":material/refresh:",
                type="tertiary",
                help="Read the labels and images again",
                on_click=opened.forget,
                args=(session.source,),
            )
        classes = counted(len(data.class_names), "class")
        st.caption(f"{counted(len(data), 'image')} · {classes}")
        with st.container(key="dataset-actions", gap="xxsmall"):
            pending_edits(session)
            if page != "browse":  # its own Export follows its filters
                export.menu(session)


def _recipe_choice(session: Session) -> None:
    """The presets, after the recipes that were edited or loaded in this tab."""
    drafts = {_title(name): draft for name, draft in session.history.custom_recipes().items()}
    name, suited = session.recipe.name, session.suited_draft
    if suited.recipe.name not in presets():  # a run's own, which stays on offer after edits
        if (edited := drafts.pop(suited.recipe.name, suited)).recipe != suited.recipe:
            drafts[f"{suited.recipe.name} (edited)"] = edited
        drafts[suited.recipe.name] = suited

    def choose(chosen: str) -> None:
        session.revise(f"choose {chosen}", drafts.get(chosen) or Draft(Recipe.load(chosen)))

    shown = _title(name) if session.history.present.is_custom else name
    if shown == suited.recipe.name and session.recipe != suited.recipe:
        shown += " (edited)"
    st.selectbox("Recipe", [*drafts, *presets()], **bound("recipe", shown, choose))


def _title(name: str) -> str:
    return f"{name} (edited)" if name in presets() else name


def _history_buttons(session: Session) -> None:
    back = undo.next_undo(session)
    with st.container(key="history", horizontal=True, wrap=False, gap="xxsmall"):
        for label, action in ("Undo", back), ("Redo", undo.next_redo(session)):
            st.button(
                label,
                key=label.lower(),
                icon=f":material/{label.lower()}:",
                help=f"{label}: {literal(action.title) if action else 'nothing'}",
                disabled=action is None,
                on_click=action.run if action else None,
                width="stretch",
            )
    with st.container(key="work-undo-title"):
        if back:
            st.caption(literal(f"Undo: {back.title}"))


def _splits(session: Session) -> None:
    def choose(names: list[str]) -> None:
        alone = _ALL in names[-1:]
        session.place.splits = (_ALL,) if alone else tuple(name for name in names if name != _ALL)

    chosen, present = list(session.place.splits), opened.splits(session.data)
    if len(present) > 1 or chosen:
        st.multiselect(
            "Splits to train on",
            list(dict.fromkeys([*filter(None, present), _ALL, *chosen])),
            placeholder="The recipe's default",
            help="By default a training recipe leaves out val and test,"
            " and an evaluation recipe takes val.",
            select_all=False,
            **bound("splits", chosen, choose),
        )


def _model(session: Session) -> None:
    def choose(path: str) -> None:
        session.place.model = path

    path = session.place.model
    st.text_input(
        "Model",
        placeholder="An .onnx file",
        help="A trained model's predictions choose among the candidates, as they do in training.",
        **bound("model", path, choose),
    )
    if not path and (
        runs_model := model_of_run(Path(session.source.path[0]), Files(launch.root()))
    ):
        st.button("Use the run's own", type="tertiary", on_click=choose, args=(str(runs_model),))


def _number(session: Session, name: str) -> None:
    def change(value: int) -> None:
        setattr(session.place, name, value)
        if name == "epoch":
            session.default_epoch = None
            LoaderView(session).global_step.set(None)

    if abs(value := getattr(session.place, name)) > MAX_NUMBER:
        st.text(f"{name.capitalize()}: {value}")  # a browser would round it
    else:
        link = bound(f"place-{name}", value, change)
        st.number_input(name.capitalize(), min_value=min(0, value), step=1, **link)
