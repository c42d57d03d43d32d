version: 1
description: "PaddleSeg's LaneNet. Its optional augmentation is here, switched off as it is there."
origin: lanenet
steps:
  - {type: resize, width: 512, height: 256}
  - {type: blur, p: 0.1, enabled: false}
  - {type: rotate, max_angle: 15, pivot: lanenet, fill: [128, 128, 128], enabled: false}
  - {type: zoom, min_area: 0.5, min_ratio: 0.33, enabled: false}
  - {type: color_jitter, brightness: 0.5, contrast: 0.5, saturation: 0.5, enabled: false}
  - {type: flip, direction: vertical, p: 0.5, enabled: false}
  - {type: flip, p: 0.5, enabled: false}
  - {type: crop, width: 512, height: 256, fill: [128, 128, 128]}
  - {type: normalize, mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5], channel_order: bgr}
targets:
  - {type: lane_maps}
order: {sharding: runs, lanenet_shuffle: true}
