"""Writes a problem as a C program that needs only oneDNN. `harness/` holds its fixed parts."""
