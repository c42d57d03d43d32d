version: 1
description: "PaddleSeg LaneNet's evaluation: resized and normalised."
origin: lanenet
steps:
  - {type: resize, width: 512, height: 256}
  - {type: normalize, mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5], channel_order: bgr}
targets:
  - {type: lane_maps}
order: {evaluation: true, sharding: runs}
