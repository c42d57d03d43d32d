version: 1
description: "torchvision's FCOS."
epochs: 26
steps:
  - {type: drop_images, tiny_box: 1}
  - {type: clip}
  - {type: min_area}
  - {type: flip, p: 0.5}
  - {type: resize_short, short: 800, max_size: 1333, rule: torchvision}
  - {type: normalize}
batch:
  - {type: pad, pad_to_stride: 32}
targets:
  - {type: fcos}
order: {batch_size: 2, skip_empty: true, group_by_aspect: true}
