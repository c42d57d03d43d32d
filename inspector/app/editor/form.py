"""The recipe editor: a form for each step and encoder, drawn by editor.js."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st

from inspector.app.editor.controls import as_text, fields
from inspector.app.state.drafts import Draft, cause
from inspector.app.state.session import current
from inspector.app.widgets.components import asset
from inspector.app.widgets.live import redraw
from inspector.common.errors import RecipeError
from inspector.components.component import Component, Settings
from inspector.components.encoder import Encoder
from inspector.components.registry import registered
from inspector.components.step import Step
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.recipe import Document

_TITLES = {"steps": "Steps", "batch": "Batch steps", "targets": "Encoders"}
_NOT_FIELDS = {"version", "type", "enabled", "order", *_TITLES}


def recipe_editor(
    sections: Sequence[str], opened: str = "", notes: Mapping[str, str] | None = None
) -> None:
    """Edit the shared recipe. `opened` and `notes` go by a step's or an encoder's name.

    Call it as the `LivePart` "editor", after the picture: the browser sends its next edit
    when the last is answered.
    """
    draft, key = current().draft, f"editor_{sections[0]}"
    answered, added, problem = st.session_state.get("editor_answer", (None, "", ""))
    described = [_section(draft, name, notes or {}) for name in sections]
    data = {
        "sections": [*described, _general(draft, with_order="steps" in sections)],
        "refused": [
            {**setting._asdict(), "problem": draft.problem(setting)} for setting in draft.refused
        ],
        "problem": problem,
        "open": opened,
        "answered": answered,
        "added": added,
    }
    st.session_state["editor_answer"] = answered, added, ""  # a refused move is told of once
    parts: Any = {part: asset(f"editor.{part}") for part in ("html", "css", "js")}
    mount = st.components.v2.component("inspector_editor", **parts)
    mount(key=key, data=data, on_edit_change=lambda: _apply(st.session_state[key]["edit"]))


def _apply(edit: Mapping[str, Any] | None) -> None:
    if not edit:
        return
    session, problem = current(), ""
    old = session.draft
    try:
        if edit["op"] != "catch up":
            session.revise(_title(old, edit), old.edited(edit), edit.get("gesture"))
    except RecipeError as error:
        problem = f"Could not {_title(old, edit)}. {cause(error, old.recipe.name)}"
    section = edit["section"] if edit["op"] == "add" else ""
    added = set(_names(session.draft, section)) - set(_names(old, section))
    st.session_state["editor_answer"] = edit["id"], min(added, default=""), problem
    if edit.get("sliding"):
        redraw("picture", "editor")  # the rest of the page catches up once the slider rests


def _title(draft: Draft, edit: Mapping[str, Any]) -> str:
    """Such as "set p of flip" or "remove mosaic"."""
    section, position = edit.get("section") or "the recipe", edit.get("position")
    owner = edit.get("type") or (section if position is None else _names(draft, section)[position])
    return f"{edit['op']} {edit['name']} of {owner}" if "name" in edit else f"{edit['op']} {owner}"


def _names(draft: Draft, section: str) -> list[str]:
    """As the recipe names the section's entries."""
    entries = draft.recipe.to_dict().get(section) or []
    names = [f"{entry.get('prefix', '')}{entry['type']}" for entry in entries]
    counts = [names[: at + 1].count(name) for at, name in enumerate(names)]
    return [name if n == 1 else f"{name} {n}" for name, n in zip(names, counts, strict=True)]


def _section(draft: Draft, section: str, notes: Mapping[str, str]) -> dict[str, Any]:
    kinds: Mapping[str, type[Component]] = registered(Encoder)
    if section != "targets":
        in_batch = section == "batch"
        kinds = {
            name: kind for name, kind in registered(Step).items() if kind.per_batch == in_batch
        }
    entries, document = [], draft.document
    for position, name in enumerate(_names(draft, section)):
        given = document[section][position]
        entries.append(
            _entry(draft, name, kinds[given["type"]], given)
            | {
                "section": section,
                "position": position,
                "enabled": None if section == "targets" else bool(given.get("enabled", True)),
                "note": notes.get(name, ""),
            }
        )
    types = [{"name": name, "summary": _summary(kind)} for name, kind in kinds.items()]
    return {"name": section, "title": _TITLES[section], "entries": entries, "types": types}


def _general(draft: Draft, with_order: bool) -> dict[str, Any]:
    entries = [_entry(draft, "general", Document, draft.document)]
    if with_order:
        order = _entry(draft, "order", Order, draft.document.get("order") or {})
        entries.insert(0, order | {"section": "order"})
    return {"name": None, "title": "Recipe", "entries": entries, "types": []}


def _entry(
    draft: Draft, name: str, kind: type[Settings], given: Mapping[str, Any]
) -> dict[str, Any]:
    given = {key: value for key, value in given.items() if key not in _NOT_FIELDS}
    controls = fields(kind, given, draft.recipe.faithful, draft.recipe.origin)
    return {
        "id": name,
        "title": name,
        "summary": _summary(kind),
        "brief": ", ".join(f"{key} {as_text(given[key])}" for key in given if key != "description"),
        "fields": [field for field in controls if field["name"] not in _NOT_FIELDS],
        "section": None,
        "position": None,
        "enabled": None,
        "note": "",
    }


def _summary(kind: type[Settings]) -> str:
    return kind.summary().replace("`", "")
