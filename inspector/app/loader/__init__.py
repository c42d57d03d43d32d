"""The parts of the Loader page."""
