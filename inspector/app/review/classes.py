"""Choosing a class. A new one has a box of its own, so that a half-typed name never makes one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from inspector.app.widgets.layout import toolbar

_LONGEST_NAME = 1000


def class_choice(
    label: str,
    names: Sequence[str],
    choose: Callable[[str], None],
    key: str,
    placeholder: str = "",
    shortcuts: Mapping[str, str] | None = None,
) -> None:
    """A menu of `names` that empties itself after each choice, and a button for a new class.

    Keep `key` the same for all cases. Streamlit keeps each key's last callback for good, and with
    it the edited dataset that the callback refers to.
    """
    keys = shortcuts or {}

    def chosen() -> None:
        name, st.session_state[key] = st.session_state[key], None
        if name is not None:
            choose(name)

    def add(name: str) -> None:
        st.session_state[f"{key}-new"] = False
        choose(name)

    with toolbar(wrap=False):
        st.selectbox(
            label,
            names,
            index=None,
            format_func=lambda name: f"{keys[name]} · {name}" if name in keys else name,
            placeholder=placeholder or label,
            label_visibility="collapsed",
            key=key,
            on_change=chosen,
        )
        with st.popover("New", key=f"{key}-new", help="A new class", on_change="rerun"):
            new_name("The new class's name", f"{key}-name", add)


def new_name(label: str, key: str, take: Callable[[str], None]) -> None:
    """A box that hands on its text on Enter or a click, but not when the user just leaves it."""

    def submit() -> None:
        if name := st.session_state[key].strip()[:_LONGEST_NAME]:
            take(name)

    with st.form(f"{key}-form", clear_on_submit=True, border=False), toolbar(wrap=False):
        st.text_input(label, placeholder=label, label_visibility="collapsed", key=key)
        st.form_submit_button("OK", key=f"{key}-ok", on_click=submit)
