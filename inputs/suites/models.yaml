description: The layers of well-known models, in f32 and int8 inference.
runs:
  - driver: conv
    options: --dir=FWD_I --dt=f32,u8:s8:u8
    batch: [resnet50, mobilenet_v2]
  - driver: matmul
    options: --dt=f32,u8:s8:u8
    batch: bert_base
must_run:
  - {since: 2.6, match: '.'}
