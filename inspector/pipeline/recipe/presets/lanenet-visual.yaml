version: 1
description: "PaddleSeg LaneNet's display form: plain maps, the file name and the original image."
origin: lanenet
steps:
  - {type: resize, width: 512, height: 256}
  - {type: normalize, mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5], channel_order: bgr}
targets:
  - {type: lane_maps, visual: true}
  - {type: image_info, fields: [file_name, resized_shape, original_image], channel_order: bgr}
order: {evaluation: true, batch_size: 1, sharding: runs}
