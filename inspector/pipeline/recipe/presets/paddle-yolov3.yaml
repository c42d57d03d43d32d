version: 1
description: "PaddleRS's YOLOv3, with one random size for each batch."
origin: paddlers
steps:
  - {type: flip, p: 0.5, enabled: false}
  - {type: normalize}
batch:
  - {type: random_size, sizes: [320, 352, 384, 416, 448, 480, 512, 544, 576, 608]}
  - {type: pad}
targets:
  - {type: yolo_targets}
order: {collate: stack}
