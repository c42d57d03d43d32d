version: 1
description: "MindSpore's SSD on MobileNet, with 1,917 default boxes."
epochs: 7  # of ten passes each: the origin's 70
origin: mindspore
steps:
  - {type: round_boxes}
  - {type: letterbox, size: 300, jitter: 0.25}
  - {type: to_float32, labels: false}
  - {type: flip, p: 0.5}
  - {type: grey, p: 0.25}
  - {type: normalize, mean: [0, 0, 0], std: [1, 1, 1], scale: 1}
targets:
  - {type: ssd_encode, preset: mindspore}
order: {batch_size: 32, skip_empty: true, repeat: 10, drop_last: true}
