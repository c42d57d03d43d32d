version: 1
description: "MindSpore SSD's evaluation: the letterboxed image, its old size and its boxes."
origin: mindspore
steps:
  - {type: round_boxes}
  - {type: letterbox, size: 300}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1], scale: 1}
targets:
  - {type: image_info, fields: [image_shape]}
  - {type: boxes, joined: true, relative: true, first_class: 1}
order: {evaluation: true, batch_size: 32, collate: list}
