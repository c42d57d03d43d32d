"""Copies, frames of one video and other related images, and the leaks that they make."""
