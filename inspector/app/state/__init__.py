"""What a browser tab holds: its dataset, recipe, history and view, and the work it waits for."""
