version: 1
description: "CenterNet at 512 px, seen through a window of 0.6 to 1.3 times the longer side."
epochs: 140
steps:
  - {type: random_window, size: 512}
  - {type: flip, p: 0.5}
  - {type: color_jitter, brightness: 0.4, contrast: 0.4, saturation: 0.4}
  - {type: lighting}
  - {type: normalize, mean: [0.4079, 0.4472, 0.4703], std: [0.2886, 0.2741, 0.2781], channel_order: bgr}
targets:
  - {type: centernet, count_dropped: true}
order: {batch_size: 32, drop_last: true}
