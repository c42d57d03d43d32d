version: 1
description: "YOLOv5's evaluation: a grey letterbox of 640 px."
steps:
  - {type: letterbox, size: 640, fill: [114, 114, 114]}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1]}
targets:
  - {type: boxes}
  - {type: image_info, fields: [image_shape]}
order: {evaluation: true, collate: list}
