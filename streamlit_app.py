"""The app's entry point, for `streamlit run`."""

import streamlit as st

from inspector.app.shell import main
from inspector.app.widgets.errors import show_error

app = st.App(main, on_script_error=show_error)
