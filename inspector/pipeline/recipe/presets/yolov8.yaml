version: 1
description: "YOLOv8's candidates at 640 px. The mosaic is closed for the last 10 of 100 epochs."
epochs: 100
steps:
  - {type: resize_long, long: 640, rounding: up}
  - {type: mosaic, size: 640, own_quadrant: top-left, clip_to: canvas, partners: recent, epochs: [0, 89]}
  - {type: affine, size: 640, scale: 0.5, shift: 0.1}
  - {type: hsv_jitter, rounding: down}
  - {type: flip, p: 0.5}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1]}
targets:
  - {type: yolov8, rule: ultralytics-8.4.190}
order: {batch_size: 16}
