version: 1
description: "DBNet's evaluation: resized to 1280 × 736."
steps:
  - {type: resize, width: 1280, height: 736}
  - {type: normalize, channel_order: bgr}
targets:
  - {type: boxes}
  - {type: image_info, fields: [image_shape]}
order: {evaluation: true, batch_size: 1, collate: list}
