version: 1
description: "Semantic segmentation's evaluation: a letterbox of 512 px, with void for fill."
steps:
  - {type: letterbox, size: 512, fill: [128, 128, 128]}
  - {type: normalize}
targets:
  - {type: class_map, stride: 8}
order: {evaluation: true}
