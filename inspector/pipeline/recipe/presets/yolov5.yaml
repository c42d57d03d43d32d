version: 1
description: "YOLOv5 at 640 px, on a mosaic of four images."
epochs: 100
steps:
  - {type: resize_long, long: 640, rounding: up}
  - {type: mosaic, size: 640, clip_to: canvas}
  - {type: affine, size: 640, scale: 0.5, shift: 0.1}
  - {type: hsv_jitter, hue_mode: multiply, rounding: down}
  - {type: flip, p: 0.5}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1]}
targets:
  - {type: yolov5, autoanchor: true}
order: {batch_size: 16}
