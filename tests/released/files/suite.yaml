settings: {mode: C}
runs:
  - driver: matmul
    options: --impl=ref --check-ref-impl=true
    problems: [3x3:3x3, 4x4:4x4]
  - driver: conv
    problems: ic4ih5oc4kh3
expected_failures:
  - {match: 3x3:3x3|4x4:4x4, reason: only a reference kernel}
