"""Draws problems that favour edges, and shrinks those that fail."""
