version: 1
description: "CenterNet at 512 px, seen through a window of 0.6 to 1.3 times the longer side."
steps:
  - {type: scale_jitter, size: 512, scale: [0.77, 1.67], fill: [0, 0, 0]}
  - {type: flip, p: 0.5}
  - {type: color_jitter, brightness: 0.4, contrast: 0.4, saturation: 0.4}
  - {type: normalize, mean: [0.408, 0.447, 0.47], std: [0.289, 0.274, 0.278], channel_order: bgr}
targets:
  - {type: centernet}
order: {batch_size: 32}
