version: 1
description: "tensorpack's Faster R-CNN with a feature pyramid."
origin: tensorpack
steps:
  - {type: drop_flagged, flags: [ignore]}
  - {type: clip}
  - {type: min_area, area: 1, measure: file}
  - {type: to_float32}
  - {type: resize_short, short: 800, max_size: 1344}
  - {type: flip, p: 0.5}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1], scale: 1, channel_order: bgr, layout: hwc}
targets:
  - {type: rpn_fpn}
  - {type: boxes, crowds: false, first_class: 1}
order: {batch_size: 1, skip_empty: true, crowds_count: false}
