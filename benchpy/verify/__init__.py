"""Fills, guarded buffers and comparison."""
