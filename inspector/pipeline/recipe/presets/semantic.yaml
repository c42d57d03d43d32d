version: 1
description: "Semantic segmentation at 512 px: a class map with void for fill, judged at stride 8."
steps:
  - {type: scale_jitter, size: 512, scale: [0.5, 2]}
  - {type: flip, p: 0.5}
  - {type: color_jitter}
  - {type: normalize}
targets:
  - {type: class_map, stride: 8}
order: {batch_size: 16}
