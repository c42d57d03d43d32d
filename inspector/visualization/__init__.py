"""Overlays as plain shapes, and painting them on an image."""
