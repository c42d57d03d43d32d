"""The Coverage page's comparison of the recipe with others."""

from __future__ import annotations

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from inspector.app.coverage.crops import crops
from inspector.app.coverage.scan import rival_outcomes, scanned
from inspector.app.coverage.view import CoverageView
from inspector.app.navigation import Picked, go_to_pick
from inspector.app.state import caches
from inspector.app.state.drafts import Draft
from inspector.app.state.history import packed_with_name, unpacked_with_name
from inspector.app.state.session import Session
from inspector.app.state.view import bound
from inspector.app.widgets import charts
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import ROW_HEIGHT, toolbar
from inspector.app.widgets.text import literal
from inspector.common.errors import InspectorError
from inspector.links import preset
from inspector.pipeline import Recipe, presets
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.comparison import changes, compare, faithful_and_corrected
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.summary import Summary
from inspector.visualization.locations import CANDIDATES_NOTE

_MAX_RIVALS = 4
_IN_USE, _BEFORE = "in use", "before the last change"
_LAST_CHANGE = "the last change"


def compare_with(session: Session, name: str, recipe: Recipe) -> None:
    """Open the Compare tab with `recipe`, which is not a preset, as the other recipe."""
    view = CoverageView(session)
    view.tab.set("Compare")
    view.versus_edits.set([packed_with_name(recipe, name)])
    _set_rivals(session, [name])


def apply_button(session: Session, label: str, title: str, recipe: Recipe, **options: Any) -> None:
    """Show a button that puts a recipe in use.

    tab.js recognises it by its key, and ignores the second click of a double click.
    """

    def apply() -> None:
        session.revise(f"apply {title}", Draft(recipe))
        CoverageView(session).pick.set(None)

    st.button(label, key=f"apply-{recipe.fingerprint}-{label}", on_click=apply, **options)


def change_note(session: Session) -> None:
    """Offer a comparison with the recipe as it was before the last change, if there was one."""
    if (before := _before(session)) is not None:
        st.button(
            "Compare with before",
            help=f"The last change was: {literal(session.history.present.title)}",
            type="tertiary",
            icon=":material/compare_arrows:",
            on_click=compare_with,
            args=(session, _BEFORE, before),
        )


def comparison(session: Session, summary: Summary) -> None:
    chosen, in_use = _rival_choice(session), summary.outcomes
    results = {_IN_USE: in_use}
    for number, (name, recipe) in enumerate(chosen.items(), 2):
        with boundary():
            if found := rival_outcomes(session, recipe, number):
                results[name] = found
    if len(results) == 1:
        if not chosen:
            st.caption("Choose a recipe to see the totals side by side, and what is won and lost.")
        return
    if list(results) == [_IN_USE, _BEFORE]:
        _effect_of_last_change(session, results[_BEFORE], in_use)
        return
    table, names = _compared(tuple(results.items())), list(results)[1:]
    rival, shown = CoverageView(session).rival.among(names), wording.comparison_table(table)
    shown.insert(1, "Epochs", [str(result.epochs) for result in results.values()])
    charts.table(
        shown,
        "comparison",
        lambda row: rival.set(names[max(row - 1, 0)]),
        row_height=ROW_HEIGHT,
        height="content",
    )
    for name in names:
        if results[name].pipeline.subset.note != in_use.pipeline.subset.note:
            st.caption(literal(f"{name} counts other images. {results[name].pipeline.subset.note}"))
        if results[name].candidates_only and not in_use.candidates_only:
            st.caption(literal(f"{name}: {CANDIDATES_NOTE}"))
    _won_and_lost(session, in_use, results[rival.value], rival.value)


def _effect_of_last_change(session: Session, before: Outcomes, now: Outcomes) -> None:
    """Compare from the earlier recipe to the one in use, so that a gain is shown as won."""
    shown = wording.comparison_table(_compared(((_BEFORE, before), (_IN_USE, now))))
    charts.table(shown, "comparison", lambda _: None, row_height=ROW_HEIGHT, height="content")
    _won_and_lost(session, before, now, _BEFORE)


def picked_objects(session: Session) -> Picked | None:
    """The objects that a change of recipe wins or loses, or None while a scan is under way."""
    if not (chosen := _chosen(session)):
        raise InspectorError("there is no recipe to compare with; choose one on the Coverage page")
    view = CoverageView(session)
    summary, name = scanned(session), view.rival.among(chosen).value
    rival = rival_outcomes(session, chosen[name], list(chosen).index(name) + 2)
    if summary is None or rival is None:
        return None
    if list(chosen) == [_BEFORE]:
        return _moved_rows(rival, summary.outcomes, _LAST_CHANGE, view.moved.value)
    return _moved_rows(summary.outcomes, rival, f"changing to {name}", view.moved.value)


def _opposite(session: Session) -> str:
    return "corrected" if session.recipe.faithful else "faithful"


def _before(session: Session) -> Recipe | None:
    history = session.history
    if not history.position:
        return None
    recipe = (history.revisions[history.position - 1].draft or session.suited_draft).recipe
    return None if recipe == session.recipe else recipe


def _custom_rivals(session: Session) -> dict[str, Recipe]:
    """The recipes to compare with that are not presets: from this tab's history or the address."""
    from_history = {
        f"{name} (yours)": draft.recipe
        for name, draft in session.history.custom_recipes().items()
        if draft.recipe != session.recipe
    }
    packed = CoverageView(session).versus_edits.value[:_MAX_RIVALS]
    return from_history | dict(filter(None, map(unpacked_with_name, packed)))


def _chosen(session: Session) -> dict[str, Recipe]:
    rivals, chosen = _custom_rivals(session), {}
    for name in CoverageView(session).versus.value[:_MAX_RIVALS]:
        if name == _opposite(session):
            chosen[name] = faithful_and_corrected(session.recipe)[name]
        elif recipe := rivals.get(name) or preset(name):
            chosen[name] = recipe
    return chosen


def _set_rivals(session: Session, names: list[str]) -> None:
    rivals, view = _custom_rivals(session), CoverageView(session)
    view.versus.set(names)
    view.versus_edits.set(
        [packed_with_name(rivals[name], name) for name in names if name in rivals]
    )
    view.rival.set(names[-1] if names else None)


def _rival_choice(session: Session) -> dict[str, Recipe]:
    chosen, change = _chosen(session), partial(_set_rivals, session)
    with toolbar():
        st.button(
            "Faithful against corrected",
            icon=":material/compare_arrows:",
            help="What the mistakes of the original code cost on this dataset",
            on_click=change,
            args=([_opposite(session)],),
        )
        st.multiselect(
            "Compare with",
            list(dict.fromkeys([_opposite(session), *_custom_rivals(session), *presets()])),
            placeholder="Compare with other recipes",
            max_selections=_MAX_RIVALS,
            wrap=True,
            label_visibility="collapsed",
            **bound("versus", list(chosen), change),
        )
    return chosen


def _won_and_lost(session: Session, old: Outcomes, new: Outcomes, rival_name: str) -> None:
    """Show the objects won and lost by going from `old` to `new`. One of the two is in use."""
    counts = {change: len(_changed(old, new, change)) for change in ("won", "lost")}
    moved = CoverageView(session).moved.among(sorted(counts, key=lambda change: -counts[change]))
    is_past = rival_name == _BEFORE and new.pipeline.recipe == session.recipe
    rival = old if is_past else new
    recipe, name = rival.pipeline.recipe, literal(rival_name)
    with toolbar():
        moved.buttons("Objects", format_func=lambda change: f"{counts[change]:,} {change}")
        st.caption(f"by {_LAST_CHANGE}" if is_past else f"by changing to {name}", width="stretch")
        if not is_past:
            apply_button(
                session, f"Use {name}", rival_name, recipe, disabled=recipe == session.recipe
            )
    if recipe == session.recipe:
        st.info(f"The recipe in use does the very same as {name}.")
    elif not any(counts.values()):
        st.info("The two train the same objects. Their targets may still differ: see **Targets**.")
    else:
        worse = old if moved.value == "won" else new
        under = rival_name if worse is rival else _IN_USE

        def browse() -> None:
            moved.set(moved.value)  # write the default out, as Browse may have another
            go_to_pick("comparison")

        found = _changed(old, new, moved.value)
        title = f"Under the recipe {under}" if under in (_IN_USE, _BEFORE) else f"Under {under}"
        crops(session, worse.pipeline, title, found, browse, rival_name)


@caches.until_edited(1)
def _compared(results: tuple[tuple[str, Outcomes], ...]) -> pd.DataFrame:
    return compare(dict(results))


@caches.until_edited(2)
def _moved_rows(old: Outcomes, new: Outcomes, cause: str, change: str) -> Picked:
    rows = _changed(old, new, change)["object"].to_numpy()
    return Picked(f"{change.capitalize()} by {cause}", rows)


@caches.until_edited(4)
def _changed(old: Outcomes, new: Outcomes, change: str) -> pd.DataFrame:
    found = changes(old, new).reset_index()
    return found[found["change"] == change]
