version: 1
description: "mmdetection's ATSS."
steps:
  - {type: drop_flagged, flags: [ignore]}
  - {type: resize_short, short: 800, max_size: 1333}
  - {type: clip}
  - {type: flip, p: 0.5}
  - {type: normalize}
batch:
  - {type: pad, pad_to_stride: 32}
targets:
  - {type: atss}
order: {batch_size: 2, skip_empty: true, crowds_count: false, group_by_aspect: true}
