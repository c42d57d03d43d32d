"""The one-stage rules, plainly: one image, one object at a time, every location looked at.

Each takes an image as `tests.support.dataset` does. All but `yolov3` and `centernet`, which give
arrays, return the set of (object, level, row, column, anchor).
"""

import math

import numpy as np

_WIDTHS = 10, 16, 33, 30, 62, 59, 116, 156, 373
_HEIGHTS = 13, 30, 23, 61, 45, 119, 90, 198, 326
ANCHORS = list(zip(_WIDTHS, _HEIGHTS, strict=True))
PYRAMID = 8, 16, 32, 64, 128


def usable(image):
    for number, (x1, y1, x2, y2) in enumerate(image["boxes"]):
        if x2 > x1 and y2 > y1:
            yield number, x1, y1, x2, y2


def grid(image, stride):
    rows, columns = math.ceil(image["height"] / stride), math.ceil(image["width"] / stride)
    return np.indices((rows, columns)).reshape(2, -1)


def yolov3(image, num_classes, iou_thresh, max_boxes, faithful):
    width, height = image["width"], image["height"]
    gt_bbox = np.zeros((max_boxes, 4), np.float32)
    for number, box in enumerate(image["boxes"][:max_boxes]):
        x1, y1, x2, y2 = np.float32(box) / np.float32([width, height, width, height])
        gt_bbox[number] = x1 + (x2 - x1) / 2, y1 + (y2 - y1) / 2, x2 - x1, y2 - y1
    arrays = {"gt_bbox": gt_bbox}
    for level, (mask, stride) in enumerate([((6, 7, 8), 32), ((3, 4, 5), 16), ((0, 1, 2), 8)]):
        rows, columns = height // stride, width // stride
        target = np.zeros((3, 6 + num_classes, rows, columns), np.float32)
        for (cx, cy, w, h), label in zip(gt_bbox.tolist(), image["classes"], strict=False):
            if w <= 0 or h <= 0:
                continue
            shared = [min(w, u / width) * min(h, v / height) for u, v in ANCHORS]
            areas = [u / width * (v / height) for u, v in ANCHORS]
            ious = [i / (w * h + area - i) for i, area in zip(shared, areas, strict=True)]
            j, i = int(cx * columns), int(cy * rows)
            if not faithful:
                j, i = min(max(j, 0), columns - 1), min(max(i, 0), rows - 1)
            for position, anchor in enumerate(mask):
                best = anchor == np.argmax(ious)
                if best or (ious[anchor] > iou_thresh and target[position, 5, i, j] == 0):
                    slot, (u, v) = target[position, :, i, j], ANCHORS[anchor]
                    slot[:4] = (
                        cx * columns - j,
                        cy * rows - i,
                        *np.log([w * width / u, h * height / v]),
                    )
                    slot[4:6] = 2 - w * h, 1
                    if not faithful:
                        slot[6:] = 0
                    slot[6 + label - (faithful and not best)] = 1
        arrays[f"target{level}"] = target
    return arrays


def yolov5(image):
    found = set()
    for number, x1, y1, x2, y2 in usable(image):
        cx, cy, w, h = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
        if not (0 <= cx < image["width"] and 0 <= cy < image["height"]):
            continue
        for anchor, (u, v) in enumerate(ANCHORS):
            if max(w / u, u / w, h / v, v / h) >= 4:
                continue
            stride = PYRAMID[anchor // 3]
            i, j = grid(image, stride)
            x, y = cx / stride - j, cy / stride - i
            near_x, near_y = (x > -0.5) & (x < 1.5), (y > -0.5) & (y < 1.5)
            chosen = (near_x & (np.floor(y) == 0)) | (near_y & (np.floor(x) == 0))
            found |= {(number, anchor // 3, *cell, anchor % 3) for cell in _cells(i, j, chosen)}
    return found


def yolov8(image, least_side=0):
    found = set()
    for number, x1, y1, x2, y2 in usable(image):
        half_w, half_h = max(x2 - x1, least_side) / 2, max(y2 - y1, least_side) / 2
        for level, stride in enumerate(PYRAMID[:3]):
            i, j = grid(image, stride)
            inside = np.abs((j + 0.5) * stride - (x1 + x2) / 2) < half_w
            inside &= np.abs((i + 0.5) * stride - (y1 + y2) / 2) < half_h
            found |= {(number, level, *cell, 0) for cell in _cells(i, j, inside)}
    return found


def fcos(image):
    owners = {}
    for number, x1, y1, x2, y2 in usable(image):
        rank = np.float32(1e8) - np.float32(x2 - x1) * np.float32(y2 - y1)
        for level, stride in enumerate(PYRAMID):
            i, j = grid(image, stride)
            x, y = j * (image["width"] // (j[-1] + 1)), i * (image["height"] // (i[-1] + 1))
            edges = np.array([x - x1, y - y1, x2 - x, y2 - y])
            low, high = [0, 64, 128, 256, 512, np.inf][level : level + 2]
            chosen = (
                (edges.min(axis=0) > 0) & (edges.max(axis=0) > low) & (edges.max(axis=0) < high)
            )
            chosen &= np.maximum(abs(x - (x1 + x2) / 2), abs(y - (y1 + y2) / 2)) < 1.5 * stride
            for cell in _cells(i, j, chosen):
                if rank > owners.get((level, *cell), (0,))[0]:
                    owners[level, *cell] = rank, number
    return {(number, *place, 0) for place, (_, number) in owners.items()}


def atss(image, topk=9):
    owners = {}
    for number, x1, y1, x2, y2 in usable(image):
        candidates = []
        for level, stride in enumerate(PYRAMID):
            i, j = grid(image, stride)
            distance = (j * stride - (x1 + x2) / 2) ** 2 + (i * stride - (y1 + y2) / 2) ** 2
            for at in np.argsort(np.float32(distance), kind="stable")[:topk]:
                x, y, half = j[at] * stride, i[at] * stride, 4 * stride
                shared = max(min(x + half, x2) - max(x - half, x1), 0)
                shared *= max(min(y + half, y2) - max(y - half, y1), 0)
                iou = shared / (4 * half**2 + (x2 - x1) * (y2 - y1) - shared)
                inside = min(x - x1, y - y1, x2 - x, y2 - y) > 0.01
                candidates.append((iou, inside, (level, int(i[at]), int(j[at]))))
        ious = [iou for iou, _, _ in candidates]
        threshold = np.mean(ious) + np.std(ious, ddof=1)
        for iou, inside, place in candidates:
            if inside and iou >= threshold and iou > owners.get(place, (-1,))[0]:
                owners[place] = iou, number
    return {(number, *place, 0) for place, (_, number) in owners.items()}


def centernet_radius(w, h, overlap=0.7):
    """The least of the original's three roots, each divided by 2 rather than by 2a."""
    equations = [
        (1, w + h, w * h * (1 - overlap) / (1 + overlap)),
        (4, 2 * (w + h), (1 - overlap) * w * h),
        (4 * overlap, -2 * overlap * (w + h), (overlap - 1) * w * h),
    ]
    return int(min((b + math.sqrt(b * b - 4 * a * c)) / 2 for a, b, c in equations))


def centernet(image, num_classes, max_objects, faithful):
    rows, columns = math.ceil(image["height"] / 4), math.ceil(image["width"] / 4)
    i, j = np.indices((rows, columns))
    hm, (wh, reg) = np.zeros((num_classes, rows, columns)), np.zeros((2, max_objects, 2))
    ind, reg_mask = np.zeros((2, max_objects))
    limit = np.array([image["width"], image["height"]] * 2) / 4 - faithful
    for k, box in enumerate(image["boxes"][:max_objects]):
        x1, y1, x2, y2 = np.clip(np.divide(box, 4), 0, limit)
        if x2 > x1 and y2 > y1:
            r = centernet_radius(math.ceil(x2 - x1), math.ceil(y2 - y1))
            cx, cy = (x1 + x2) / 2, (y1 + y2) / 2
            dx, dy = j - int(cx), i - int(cy)
            bell = np.exp(-(dx**2 + dy**2) / (2 * ((2 * r + 1) / 6) ** 2))
            plane = hm[image["classes"][k]]
            plane[:] = np.maximum(plane, bell * (abs(dx) <= r) * (abs(dy) <= r))
            wh[k], reg[k] = (x2 - x1, y2 - y1), (cx % 1, cy % 1)
            ind[k], reg_mask[k] = int(cy) * columns + int(cx), 1
    return {"hm": hm, "wh": wh, "reg": reg, "ind": ind, "reg_mask": reg_mask}


def _cells(rows, columns, chosen):
    return zip(rows[chosen].tolist(), columns[chosen].tolist(), strict=True)
