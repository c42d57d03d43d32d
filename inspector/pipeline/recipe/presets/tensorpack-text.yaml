version: 1
description: "The text variant of tensorpack: one point and nine offsets for each word."
origin: tensorpack-text
steps:
  - {type: drop_texts}
  - {type: shift_labels, offset: 0.5}
  - {type: to_float32}
  - {type: rotate, max_angle: 1, pivot: tensorpack, fill: [123.675, 116.28, 103.53]}
  - {type: resize_short, short: 600, max_size: 800, rule: tensorpack-text}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1], scale: 1, channel_order: bgr, layout: hwc}
targets:
  - {type: point_targets}
  - {type: boxes, first_class: 1, dtype: float64}
order: {batch_size: 1, skip_empty: true, crowds_count: false, mix: true}
