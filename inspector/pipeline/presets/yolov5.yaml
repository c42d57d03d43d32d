version: 1
description: "YOLOv5 at 640 px, on a mosaic of four images."
steps:
  - {type: resize_long, long: 640}
  - {type: mosaic, size: 640}
  - {type: affine, size: 640, scale: 0.5, shift: 0.1}
  - {type: hsv_jitter}
  - {type: flip, p: 0.5}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1]}
targets:
  - {type: yolov5}
order: {batch_size: 16}
