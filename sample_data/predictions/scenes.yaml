version: 1
description: The example detector's training, on an input too small for the smallest objects.
epochs: 24
steps:
  - {type: drop_flagged, flags: [crowd]}
  - {type: resize, width: 192, height: 128}
  - {type: affine, scale: 0.15, shift: 0.05, min_side: 1}
  - {type: flip}
  - {type: normalize}
targets:
  - {type: centernet, stride: 4}
order: {batch_size: 6}
