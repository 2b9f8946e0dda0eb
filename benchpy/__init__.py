"""Verify and benchmark oneDNN's CPU primitives."""

__version__ = "0.1.0"
