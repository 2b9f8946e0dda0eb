description: The layers of well-known models, in inference.
runs:
  - driver: conv
    options: --dir=FWD_I --dt=f32,u8:s8:u8
    batch: [resnet50, mobilenet_v2]
