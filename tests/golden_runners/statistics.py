import numpy as np

from inspector.curation.statistics import count_classes


def class_histogram(inputs, faithful):
    images = inputs["images"]
    from_one = np.array([number for image in images for number in image["classes"]], int)
    crowd = np.array([flag for image in images for flag in image["is_crowd"]], bool)
    counts = count_classes(from_one - 1, ~crowd, inputs["num_classes"])
    return {"counts": counts.tolist(), "total": int(counts.sum())}
