version: 1
description: "DBNet at 640 px, with PaddleOCR's settings for ICDAR 2015."
epochs: 1200
steps:
  - {type: flip, p: 0.5}
  - {type: rotate, max_angle: 10, boxes: polygon}
  - {type: text_crop, size: 640}
  - {type: normalize, channel_order: bgr}
targets:
  - {type: dbnet}
order: {batch_size: 16}
