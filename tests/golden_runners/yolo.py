from tests.support import pipeline

_IMAGE = "width", "height", "boxes", "classes", "scores"


def yolo_targets(inputs, faithful):
    image = {key: inputs[key] for key in _IMAGE}
    encoder = {"type": "yolo_targets"} | {k: v for k, v in inputs.items() if k not in _IMAGE}
    return pipeline(image, faithful=faithful, targets=[encoder]).sample(0)
