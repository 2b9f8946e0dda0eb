"""The statistics of timing: how long to sample, and what the samples show."""
