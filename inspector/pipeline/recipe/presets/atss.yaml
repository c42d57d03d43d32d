version: 1
description: "mmdetection's ATSS."
epochs: 12
steps:
  - {type: drop_flagged, flags: [ignore]}
  - {type: drop_images, min_side: 32}
  - {type: min_area, side: 1, keep_equal_side: true, measure: file}
  - {type: clip}
  - {type: min_area}
  - {type: resize_short, short: 800, max_size: 1333}
  - {type: flip, p: 0.5}
  - {type: normalize}
batch:
  - {type: pad, pad_to_stride: 32}
targets:
  - {type: atss}
order: {batch_size: 2, skip_empty: true, group_by_aspect: true}
