"""The Coverage page's comparison of the recipe with others."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache, partial

import pandas as pd
import streamlit as st

from inspector.analysis import cases, wording
from inspector.analysis.comparison import compare, faithful_and_corrected
from inspector.analysis.coverage import coverage
from inspector.analysis.summary import CANDIDATES_NOTE, Summary
from inspector.core.errors import InspectorError
from inspector.pipeline import Recipe, presets
from inspector.pipeline.links import pack, preset, unpack
from inspector.ui.coverage.crops import crops
from inspector.ui.coverage.scan import epochs_of, summary_of
from inspector.ui.navigation import Picked, go_to_pick
from inspector.ui.state import scans
from inspector.ui.state.session import Session
from inspector.ui.state.work import long_work
from inspector.ui.widgets import charts
from inspector.ui.widgets.errors import boundary
from inspector.ui.widgets.inputs import ROW_HEIGHT, Option, bound, toolbar
from inspector.ui.widgets.listing import choose
from inspector.ui.widgets.text import literal

_MOST_RIVALS = 4
_IN_USE = "in use"


def compare_with(session: Session, name: str, recipe: Recipe) -> None:
    """Turn to the comparison with a recipe that is no preset."""
    st.session_state.setdefault("rivals", {})[name] = recipe
    choose(session, tab="Compare")
    _set_rivals(session, [name])


def apply(session: Session, summary: Summary, title: str, recipe: Recipe) -> None:
    """Use another recipe, and remember the old one's result."""
    st.session_state["applied"] = title, recipe, session.recipe, _scope(session), summary.totals
    st.session_state.setdefault("rivals", {})["before the change"] = session.recipe
    session.recipe = recipe
    choose(session, pick=[], versus=[], versus_edits=[])


def undo_note(session: Session) -> None:
    """What the last change that was applied here replaced, for as long as it stands."""
    title, recipe, earlier, scope, totals = st.session_state.get("applied", [None] * 5)
    if recipe != session.recipe or scope != _scope(session):
        return
    st.space("stretch")
    before = f"Before it, {totals.lost:,} ({wording.percent(totals.lost_share)}) were lost."
    st.caption(f"Applied: {literal(title)}. {before}", width="content")
    st.button(
        "Undo",
        key="undo",
        icon=":material/undo:",
        on_click=setattr,
        args=(session, "recipe", earlier),
    )


def comparison(session: Session, summary: Summary) -> None:
    chosen = _rival_choice(session)
    summaries = {_IN_USE: summary}
    for number, (name, recipe) in enumerate(chosen.items(), 2):
        with boundary():
            if found := _scanned(session, recipe, number, summary):
                summaries[name] = found
    if len(summaries) == 1:
        if not chosen:
            st.caption("Choose a recipe to see the totals side by side, and what is won and lost.")
        return
    table = _compared(tuple(summaries.items()))
    names = list(summaries)[1:]
    rival = Option(session, "rival", names)
    charts.table(
        wording.comparison_table(table),
        "comparison",
        lambda row: choose(session, rival=names[max(row - 1, 0)], moved=[]),
        row_height=ROW_HEIGHT,
        height="content",
    )
    if any(own.candidates_only for own in summaries.values()) and not summary.candidates_only:
        st.caption(CANDIDATES_NOTE)
    row = table.set_index("recipe").to_dict("index")[rival.value]
    counts = {"won": row["objects_won"], "lost": row["objects_lost"]}
    _won_and_lost(session, summary, rival.value, summaries[rival.value], counts)


def picked_objects(session: Session) -> Picked | None:
    """For Browse: those won or lost by a change to the rival. None while a scan is under way."""
    if not (chosen := _chosen(session)):
        raise InspectorError("there is no recipe to compare with; choose one on the Coverage page")
    scan = scans.fates(session.pipeline, epochs_of(session))
    if scan.result is None:
        return None
    summary, name = summary_of(session.pipeline, scan), Option(session, "rival", list(chosen)).value
    rival = _scanned(session, chosen[name], list(chosen).index(name) + 2, summary)
    change = Option(session, "moved", ("won", "lost")).value
    return _moved_rows(summary, rival, name, change) if rival else None


def _opposite(session: Session) -> str:
    return "corrected" if session.recipe.faithful else "faithful"


def _own_rivals(session: Session) -> dict[str, Recipe]:
    """Those that are no presets: what the link holds, and what this tab has met."""
    own = {}
    for packed in session.extras.get("versus_edits", [])[:_MOST_RIVALS]:
        edits, _, name = packed.partition(".")
        with suppress(InspectorError):  # a garbled one is left out, like any option of a view
            own[name] = _unpacked(name, edits)
    own |= st.session_state.get("rivals", {})
    if edited := st.session_state.get("own-recipe"):
        own["your own recipe"] = edited
    return {name: recipe for name, recipe in own.items() if recipe and recipe != session.recipe}


def _chosen(session: Session) -> dict[str, Recipe]:
    own, chosen = _own_rivals(session), {}
    for name in session.extras.get("versus", [])[:_MOST_RIVALS]:
        if name == _opposite(session):
            chosen[name] = faithful_and_corrected(session.recipe)[name]
        elif recipe := own.get(name) or preset(name):
            chosen[name] = recipe
    return chosen


def _set_rivals(session: Session, names: list[str]) -> None:
    own = _own_rivals(session)
    edits = [f"{pack(own[name])}.{name}" for name in names if name in own]
    choose(session, versus=names, versus_edits=edits, rival=names[-1:], moved=[])


def _rival_choice(session: Session) -> dict[str, Recipe]:
    chosen, change = _chosen(session), partial(_set_rivals, session)
    with toolbar(wrap=False):
        st.button(
            "Faithful against corrected",
            icon=":material/compare_arrows:",
            help="What the mistakes of this recipe's origin cost on this dataset",
            on_click=change,
            args=([_opposite(session)],),
        )
        st.multiselect(
            "Compare with",
            list(dict.fromkeys([_opposite(session), *_own_rivals(session), *presets()])),
            placeholder="Compare with other recipes",
            max_selections=_MOST_RIVALS,
            label_visibility="collapsed",
            **bound("versus", list(chosen), change),
        )
    return chosen


def _scanned(session: Session, recipe: Recipe, number: int, in_use: Summary) -> Summary | None:
    if recipe == session.recipe:
        return in_use
    pipeline, epochs = session.pipeline_with(recipe), epochs_of(session)
    scan = long_work(
        f"Scanning recipe {number}",
        (recipe, _scope(session)),
        lambda job: coverage(pipeline, epochs, progress=job.progress),
    )
    return None if scan.result is None else summary_of(pipeline, scan)


def _won_and_lost(
    session: Session, summary: Summary, name: str, rival: Summary, counts: dict[str, int]
) -> None:
    moved = Option(session, "moved", sorted(counts, key=lambda change: -counts[change]))
    recipe = rival.pipeline.recipe
    with toolbar(wrap=False):
        st.segmented_control(
            "Objects",
            list(counts),
            format_func=lambda change: f"{counts[change]:,} {change}",
            required=True,
            label_visibility="collapsed",
            **bound("moved", moved.value, lambda change: choose(session, moved=change)),
        )
        st.caption(f"by changing to {literal(name)}", width="stretch")
        st.button(
            f"Use {literal(name)}",
            key="use-rival",
            disabled=rival is summary,
            on_click=apply,
            args=(session, summary, name, recipe),
        )
    if rival is summary:
        st.info(f"The recipe in use does the very same as {literal(name)}.")
    elif not any(counts.values()):
        st.info("The two lose the same objects. Their targets may still differ: see **Targets**.")
    else:
        worse, under = (summary, "the recipe in use") if moved.value == "won" else (rival, name)
        found = _changed(summary, rival, moved.value)
        browse = partial(go_to_pick, "comparison", rival=name, moved=moved.value)
        crops(session, worse.pipeline, f"As they are lost under {under}", found, browse)


def _scope(session: Session) -> tuple[object, ...]:
    """All but the recipe that a scan depends on."""
    return session.data, session.place.seed, epochs_of(session)


@lru_cache(maxsize=1)
def _compared(summaries: tuple[tuple[str, Summary], ...]) -> pd.DataFrame:
    return compare(dict(summaries))


@lru_cache(maxsize=2)
def _moved_rows(summary: Summary, rival: Summary, name: str, change: str) -> Picked:
    rows = _changed(summary, rival, change)["object"].to_numpy()
    return Picked(f"{change.capitalize()} by changing to {name}", rows)


_changed = lru_cache(maxsize=2)(cases.changed)
_unpacked = lru_cache(maxsize=_MOST_RIVALS)(unpack)
