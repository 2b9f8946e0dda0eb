description: Tensors beyond 2^31 elements or 4 GB, where 32-bit offsets overflow. Needs 16 GB.
settings:
  mode: C
runs:
  - driver: reorder
    options: --sdt=s8 --ddt=s8 --stag=abx --dtag=axb
    problems: 33x64x1024x1024
  - driver: eltwise
    options: --dt=f32 --alg=relu --inplace=true
    problems: 1x1073742851
  - driver: binary
    options: --sdt=s8:s8 --ddt=s8 --alg=max --stag=axb
    problems: 33x64x1024x1024:1x64x1x1
  - driver: concat
    options: --sdt=s8 --stag=axb
    problems: 33x32x1024x1024:33x32x1024x1024
  - driver: pool
    options: --dir=FWD_I --dt=s8 --tag=axb
    problems: mb33ic64ih1024kh2sh2
  - driver: reduction
    options: --sdt=s8 --ddt=s32 --alg=sum
    problems: 524289x4096:524289x1
  - driver: conv
    options: --dir=FWD_I --dt=u8:s8:s8
    problems: mb1ic64ih5888oc16kh2sh2
  - driver: conv
    options: --dir=BWD_W --stag=axb --dtag=axb
    problems: mb65ic16ih1024oc4kh1
  - driver: matmul
    options: --dt=u8:s8:s8
    problems: 65600x16:16x32768
  - driver: matmul
    options: --stag=ab --wtag=ab
    problems: 262145x4096:4096x4
  - driver: bnorm
    options: --dir=FWD_I --flags=G --tag=axb --inplace=true
    problems: mb65ic64ih512
must_run:
  - {since: 2.6, match: '.'}
