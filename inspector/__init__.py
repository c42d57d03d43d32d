"""See what a detector is really trained on, then train from the same pipeline."""
