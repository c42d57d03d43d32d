"""The app for `AppTest`, which draws nothing from a script that holds an `st.App`."""

from inspector.app.shell import main

main()
