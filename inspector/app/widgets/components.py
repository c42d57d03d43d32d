"""Mounts the JavaScript components in `frontend/`, and receives their events."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


@cache
def asset(name: str) -> str:
    return (files("inspector.app") / "frontend" / name).read_text(encoding="utf-8")


@cache
def script(name: str) -> str:
    """Join a JavaScript module and everything that it imports into one script.

    Streamlit runs a component's script from memory, where a relative import cannot be resolved.
    """
    return "\n".join(_IMPORT.sub("", asset(module)) for module in _in_import_order(name))


def component(name: str) -> Callable[..., Any]:
    """Register a component and return its mount function.

    This is not cached, because each Streamlit runtime, such as a test's, has its own registry.
    """
    return st.components.v2.component(
        f"inspector_{name}",
        html=asset(f"{name}.html"),
        css=asset(f"{name}.css"),
        js=script(f"{name}.js"),
    )


def answer(key: str) -> dict[str, str]:
    """The part of a component's data that tells outbox.js which event was handled last."""
    return {"answered": st.session_state.get(f"{key}-answered", "")}


def once_per_event(key: str, handle: Callable[[dict[str, Any]], None]) -> Callable[[], None]:
    """Make a component's `on_event_change` callback, which ignores an event that arrives twice."""

    def callback() -> None:
        event = st.session_state[key]["event"]
        if event and event["id"] != answer(key)["answered"]:
            st.session_state[f"{key}-answered"] = event["id"]
            handle(event)

    return callback


def _in_import_order(name: str) -> list[str]:
    imported = (
        module for each in _IMPORT.findall(asset(name)) for module in _in_import_order(each)
    )
    return [*dict.fromkeys(imported), name]
