runs:
  - driver: matmul
    batch: leaks
    problems: [3x4:4x5, 4x5:5x6]
