version: 1
description: "CenterNet's evaluation: a black letterbox of 512 px."
steps:
  - {type: letterbox, size: 512}
  - {type: normalize, mean: [0.408, 0.447, 0.47], std: [0.289, 0.274, 0.278], channel_order: bgr}
targets:
  - {type: boxes}
  - {type: image_info, fields: [image_shape]}
order: {evaluation: true, collate: list}
