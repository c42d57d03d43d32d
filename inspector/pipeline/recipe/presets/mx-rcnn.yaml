version: 1
description: "mx-rcnn's Faster R-CNN on VGG. For ResNet, set the mean to 0 and feature_rounding to ceil."
epochs: 10
origin: mx-rcnn
steps:
  - {type: inclusive_boxes}
  - {type: min_area, measure: file}
  - {type: mirrored_copy}
  - {type: resize_short, short: 600, max_size: 1000, rule: mx-rcnn}
  - {type: normalize, mean: [123.68, 116.779, 103.939], std: [1, 1, 1], scale: 1}
batch:
  - {type: pad}
targets:
  - {type: mx_anchor_targets}
order: {batch_size: 1, skip_empty: true, drop_last: true}
