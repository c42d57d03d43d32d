version: 1
description: "torchvision's Faster R-CNN, resized and padded only."
steps:
  - {type: resize_short, short: 800, max_size: 1333, rule: torchvision}
  - {type: normalize}
batch:
  - {type: pad, pad_to_stride: 32}
targets:
  - {type: boxes}
  - {type: image_info, fields: [image_shape]}
order: {evaluation: true, batch_size: 1, collate: list}
