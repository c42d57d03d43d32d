version: 1
description: "CenterNet's evaluation: a black letterbox of 512 px."
steps:
  - {type: letterbox, size: 512, whole_pixels: false}
  - {type: normalize, mean: [0.4079, 0.4472, 0.4703], std: [0.2886, 0.2741, 0.2781], channel_order: bgr}
targets:
  - {type: boxes}
  - {type: image_info, fields: [image_shape]}
order: {evaluation: true, batch_size: 1, collate: list}
