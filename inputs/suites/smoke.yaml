description: Verifies every driver on small problems.
settings:
  mode: C
runs:
  - driver: all
    batch: smoke
# From which version on oneDNN has a kernel for each problem, given a CPU with its types. That was
# seen on 2.6, 3.0, 3.1, 3.2, 3.11, 3.12 and 3.13, so a version here may be later than the first.
must_run:
  - {since: never, match: '^--bnorm .*--flags=\w*A'}
  - {since: never, match: '^--brgemm '}  # its kernels depend on the ISA, with no reference code
  - {since: never, match: '^--gnorm .*--attr-scales'}
  - {since: never, match: '^--lnorm .*(--dir=BWD_D --flags=[CH] |--dt=f16.*--attr-scales)'}
  - {since: never, match: '^--matmul .*(--dt=f4_|--encoding=:packed|--grouped)'}
  - {since: never, match: '^--reorder --sdt=(bf16 --ddt=s32|s32 --ddt=bf16)'}
  - {since: 3.13, match: '^--(graph|sdpa|mlp) '}
  - {since: 3.11, match: '^--gnorm |select|\bf[48]_|\b[su]4\b|--attr-(acc|rounding)-mode|host_scalar'}
  - {since: 3.11, match: '^--lnorm .*(--flags=\w*M|--ss_dt|--attr-post-ops|--dt=f16)'}
  - {since: 3.11, match: '^--matmul .*(--attr-dropout|--attr-fpmath=\w+:true|per_ocic|coo)'}
  - {since: 3.11, match: '^--(pool .*--dt=u8:f32|rnn .*--cfg=f16|softmax .*INF_AS_ZERO)'}
  - {since: 3.11, match: '^--(eltwise .*--dt=[su]\d+ --alg=clip|reorder .*--oflag)'}
  - {since: 3.2, match: '\bf16\b|^--(bnorm --dir=BWD_D |conv .*wei:per_oc.* g\d|softmax .*--attr-post-ops)'}
  - {since: 3.2, match: '^--(matmul .*(prelu|csr)|rnn .*--flags=O)'}
  - {since: 2.6, match: '.'}
