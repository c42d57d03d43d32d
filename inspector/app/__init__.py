"""The app: its shell, shared state, charts and canvas components."""
