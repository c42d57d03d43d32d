version: 1
description: "mx-rcnn's test batches."
origin: mx-rcnn
steps:
  - {type: resize_short, short: 600, max_size: 1000, rule: mx-rcnn}
  - {type: normalize, mean: [123.68, 116.779, 103.939], std: [1, 1, 1], scale: 1}
batch:
  - {type: pad}
targets:
  - {type: image_info, fields: [im_info]}
order: {evaluation: true, batch_size: 1}
