description: The original DETR, with 100 queries. Half of the samples go through a small random crop.
epochs: 300
fuse: false
steps:
  - {type: drop_flagged}
  - {type: clip}
  - {type: box_filter}
  - {type: flip}
  - {type: choose, branches: {cropped: 0.5}}
  - {type: resize_short, choices: [400, 500, 600], max_size: 0, rule: detr, branch: cropped}
  - {type: side_crop, ratio: null, branch: cropped}
  - {type: resize_short, choices: [480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800], rule: detr}
  - {type: normalize}
batch:
  - {type: pad}
targets:
  - {type: queries, queries: 100}
order: {batch_size: 2, drop_last: true}
