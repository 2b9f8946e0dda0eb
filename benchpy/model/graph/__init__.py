"""Graphs of the Graph API as data: their ops, shapes and axes."""
