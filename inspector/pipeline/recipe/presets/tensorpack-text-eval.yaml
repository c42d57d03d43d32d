version: 1
description: "tensorpack's evaluation: the untouched BGR image and its file name."
origin: tensorpack-text
steps:
  - {type: normalize, channel_order: bgr, layout: hwc, dtype: uint8}
targets:
  - {type: image_info, fields: [file_name]}
order: {evaluation: true, batch_size: 1, sharding: runs}
