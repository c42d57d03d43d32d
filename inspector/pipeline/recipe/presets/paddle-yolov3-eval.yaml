version: 1
description: "PaddleRS's YOLOv3 at 608 px, with each image's boxes in a list."
origin: paddlers
steps:
  - {type: resize, width: 608, height: 608, clip: true}
  - {type: normalize}
targets:
  - {type: boxes}
  - {type: image_info, fields: [image_shape]}
order: {evaluation: true, collate: list}
