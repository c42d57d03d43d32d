"""Finding the images that a sample shows, and pairing its boxes with their objects."""
