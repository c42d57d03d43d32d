"""The app's entry point, for `streamlit run`."""

import streamlit as st

from inspector.ui.shell import main
from inspector.ui.widgets.errors import show_error

app = st.App(main, on_script_error=show_error)
