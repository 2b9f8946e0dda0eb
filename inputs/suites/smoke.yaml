description: Verifies every driver on small problems.
settings:
  mode: C
runs:
  - driver: all
    batch: smoke
