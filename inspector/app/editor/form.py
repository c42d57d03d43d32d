"""The recipe editor: a form for each step and encoder, drawn by editor.js."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from inspector.app.editor.controls import Control, as_text, fields
from inspector.app.state.drafts import Draft, Setting, cause
from inspector.app.state.merging import entry_names
from inspector.app.state.session import current
from inspector.app.widgets.components import answer, component, once_per_event
from inspector.app.widgets.live import redraw
from inspector.common.errors import RecipeError
from inspector.components.component import Component, Settings
from inspector.components.encoder import Encoder
from inspector.components.registry import registered
from inspector.components.step import Step
from inspector.components.trainer import TRAINERS
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.recipe import Document

_TITLES = {"steps": "Steps", "batch": "Batch steps", "targets": "Encoders"}
_NOT_FIELDS = {"version", "type", "enabled", "order", *_TITLES}

_NOT_IN_BRIEF = "description", "branch"


def recipe_editor(
    sections: Sequence[str], opened: str = "", notes: Mapping[str, str] | None = None
) -> None:
    """Show the editor of the shared recipe. `opened` and the keys of `notes` are entries' names.

    Call it as the `LivePart` "editor", after the picture is drawn, because the browser sends its
    next edit as soon as the editor has answered the last.
    """
    draft, key = current().draft, f"editor_{sections[0]}"
    described = [_section(draft, name, notes or {}) for name in sections]
    data = {
        **answer(key),
        "sections": [*described, _general(draft, with_order="steps" in sections)],
        "refused": [_refusal(draft, setting) for setting in draft.refused],
        "problem": st.session_state.pop("editor-problem", ""),  # shown only once
        "added": st.session_state.get("editor-added", ""),
        "open": opened,
    }
    component("editor")(key=key, data=data, on_event_change=once_per_event(key, _apply))


def _apply(edit: dict[str, Any]) -> None:
    session, section = current(), edit.get("section")
    old = session.draft
    try:
        if edit["op"] != "catch up":
            session.revise(_title(edit), old.edited(_by_position(old, edit)), edit.get("gesture"))
    except RecipeError as error:
        problem = f"Could not {_title(edit)}. {cause(error, old.recipe.name)}"
        st.session_state["editor-problem"] = problem
    added = {*_names(session.draft, section)} - {*_names(old, section)}
    st.session_state["editor-added"] = min(added, default="")
    if edit.get("sliding"):
        redraw("picture", "editor")  # the rest of the page catches up once the slider rests


def _by_position(draft: Draft, edit: dict[str, Any]) -> dict[str, Any]:
    """Add the position of the step that an edit names.

    The browser sends a name, since an earlier edit that is still under way may shift positions.
    """
    if edit.get("section") not in _TITLES or "entry" not in edit:
        return edit
    names = _names(draft, edit["section"])
    if edit["entry"] not in names:
        raise RecipeError("It is no longer in the recipe.")
    position = names.index(edit["entry"])
    moved = {"to": max(position + edit["by"], 0)} if "by" in edit else {}
    return edit | {"position": position} | moved


def _title(edit: Mapping[str, Any]) -> str:
    """Describe an edit in words, such as "set p of flip" or "remove mosaic"."""
    owner = edit.get("type") or (edit["entry"] if edit.get("section") else "the recipe")
    return f"{edit['op']} {edit['name']} of {owner}" if "name" in edit else f"{edit['op']} {owner}"


def _refusal(draft: Draft, setting: Setting) -> dict[str, str | None]:
    section, position, name = setting.target
    entry = section if position is None else _names(draft, section)[position]
    return {"section": section, "entry": entry, "name": name, "problem": draft.problem(setting)}


def _names(draft: Draft, section: str | None) -> list[str]:
    return entry_names(draft.recipe.to_dict().get(section) or []) if section in _TITLES else []


def _section(draft: Draft, section: str, notes: Mapping[str, str]) -> dict[str, Any]:
    kinds: Mapping[str, type[Component]] = registered(Encoder)
    if section != "targets":
        in_batch = section == "batch"
        kinds = {
            name: kind for name, kind in registered(Step).items() if kind.per_batch == in_batch
        }
    entries, document = [], draft.document
    depths = {"": 0}  # how deeply each branch so far is nested
    for position, name in enumerate(_names(draft, section)):
        given = document[section][position]
        accepted = getattr(draft.recipe, section)[position]
        branch, offered = getattr(accepted, "branch", ""), getattr(accepted, "branches", {})
        entry = _entry(draft, name, kinds[given["type"]], given, section, position)
        entry["fields"] = _with_branch_menu(entry["fields"], branch, list(depths))
        depths |= dict.fromkeys(offered, depths[branch] + 1)
        if offered:
            entry["brief"] = ", ".join(f"{key} {chance:.0%}" for key, chance in offered.items())
        entries.append(
            entry
            | {
                "branch": branch,
                "depth": depths[branch],
                "enabled": None if section == "targets" else bool(given.get("enabled", True)),
                "note": notes.get(name, ""),
            }
        )
    types = [{"name": name, "summary": _summary(kind)} for name, kind in kinds.items()]
    return {"name": section, "title": _TITLES[section], "entries": entries, "types": types}


def _with_branch_menu(described: list[Control], branch: str, names: list[str]) -> list[Control]:
    """Turn the field `branch` into a menu of `names`, or drop it if the recipe has no branches."""
    menu = {"control": {"kind": "choice", "value": branch, "options": names}}
    return [
        field | menu if field["name"] == "branch" else field
        for field in described
        if field["name"] != "branch" or len(names) > 1
    ]


def _general(draft: Draft, with_order: bool) -> dict[str, Any]:
    entries = [_entry(draft, "general", Document, draft.document)]
    if with_order:
        entries.insert(0, _entry(draft, "order", Order, draft.document.get("order") or {}, "order"))
    return {"name": None, "title": "Recipe", "entries": entries, "types": []}


def _entry(
    draft: Draft,
    name: str,
    kind: type[Settings],
    given: Mapping[str, Any],
    section: str | None = None,
    position: int | None = None,
) -> dict[str, Any]:
    given = {key: value for key, value in given.items() if key not in _NOT_FIELDS | TRAINERS.keys()}
    controls = fields(kind, given, draft.recipe.faithful, draft.recipe.origin)
    refused = {setting.target for setting in draft.refused}
    return {
        "name": name,
        "summary": _summary(kind),
        "brief": ", ".join(
            f"{key} {as_text(given[key])}" for key in given if key not in _NOT_IN_BRIEF
        ),
        "fields": [
            field | {"refused": (section, position, field["name"]) in refused}
            for field in controls
            if field["name"] not in _NOT_FIELDS | TRAINERS.keys()
        ],
        "section": section,
        "position": position,
        "enabled": None,
        "branch": "",
        "depth": 0,
        "note": "",
    }


def _summary(kind: type[Settings]) -> str:
    return kind.summary().replace("`", "")
