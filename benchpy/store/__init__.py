"""Stored runs: the codec of result files, resuming and merging, and readers of other output."""
