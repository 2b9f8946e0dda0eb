"""Finds and installs oneDNN libraries, without loading them."""
