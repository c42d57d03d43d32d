"""The app's entry point, for `streamlit run`."""

import streamlit as st

from inspector.ui.errors import show_error
from inspector.ui.shell import main

app = st.App(main, on_script_error=show_error)
