"""The app for `AppTest`, which draws nothing from a script that holds an `st.App`."""

from inspector.ui.shell import main

main()
