runs:
  - {driver: [reorder, matmul, shuffle], batch: smoke}
settings: {mode: C}
