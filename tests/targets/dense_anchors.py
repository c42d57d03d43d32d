"""The anchor rules written out plainly, on the full matrix. Nothing is shared with the product.

Each encoder's function gives, for every anchor in the arrays' order, the object that it is trained
on, NEGATIVE or IGNORED; and each object's best IoU.
"""

import math

import numpy as np

NEGATIVE, IGNORED = -1, -2
f32 = np.float32


def tiled(shapes, xs, ys):
    """Corners in the order row, column, shape."""
    centers = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 1, 2)
    half = np.array(shapes, float) / 2
    return np.concatenate([centers - half, centers + half], axis=-1).reshape(-1, 4)


def shared_areas(a, b, plus=0):
    a = a[:, None]
    sides = np.minimum(a[..., 2:], b[:, 2:]) - np.maximum(a[..., :2], b[:, :2]) + plus
    return np.maximum(sides, 0).prod(axis=-1)


def ious(a, b, plus=0):
    shared = shared_areas(a, b, plus)
    area_a, area_b = (np.maximum(c[:, 2:] - c[:, :2] + plus, 0).prod(axis=1) for c in (a, b))
    return shared / (area_a[:, None] + area_b - shared)


def thresholded(iou, encoder):
    if not iou.size:
        return np.full(len(iou), NEGATIVE), np.zeros(iou.shape[1])
    highest, top = iou.max(axis=1), iou.max(axis=0)
    forced = ((iou == top) & ((top > 0) | encoder.promote_zero_overlap)).any(axis=1)
    low = highest < encoder.neg_thresh
    if getattr(encoder, "negative_beats_best", False):
        forced &= ~low
    rest = np.where(low, NEGATIVE, IGNORED)
    return np.where(forced | (highest >= encoder.pos_thresh), iou.argmax(axis=1), rest), top


def rpn(encoder, width, height, boxes, crowd):
    if encoder.type == "rpn_single":
        levels = [(encoder.stride, encoder.sizes)]
    else:
        levels = [(s, [z]) for s, z in zip(encoder.strides, encoder.sizes, strict=True)]
    anchors = []
    for stride, sizes in levels:
        widths = [(math.sqrt(z * z / r), r) for z in sizes for r in encoder.ratios]
        line = np.arange(math.ceil(encoder.max_size / stride)) * stride
        anchors.append(tiled([(w, r * w) for w, r in widths], line, line))
    anchors = np.concatenate(anchors).astype(f32)
    inside = (anchors[:, :2] >= 0).all(axis=1) & (anchors[:, 2:] <= [width, height]).all(axis=1)

    def widened(corners):
        corners = corners.astype(f32)
        start = corners[:, :2].astype(float)
        return np.hstack([start, start + (corners[:, 2:] - corners[:, :2])])

    used, real, top = widened(anchors[inside]), np.flatnonzero(~crowd), np.full(len(boxes), np.nan)
    owners, top[real] = thresholded(ious(used, widened(boxes[real])).astype(f32), encoder)
    owners[owners >= 0] = real[owners[owners >= 0]]
    if len(real) or not encoder.crowds_need_objects:
        areas = (used[:, 2:] - used[:, :2]).prod(axis=1, keepdims=True)
        shares = shared_areas(used, widened(boxes[crowd])) / areas
        owners[(shares > encoder.crowd_thresh).any(axis=1)] = IGNORED
    everywhere = np.full(len(anchors), IGNORED)
    everywhere[inside] = owners
    return everywhere, top


def mx_rcnn(encoder, width, height, boxes, crowd):
    stride, border = encoder.stride, encoder.allowed_border
    rounded = getattr(math, encoder.feature_rounding)
    xs, ys = (np.arange(rounded(n / stride)) * stride + (stride - 1) / 2 for n in (width, height))
    widths = [(round(math.sqrt(stride**2 / r)), r) for r in encoder.ratios]
    shapes = [(q * w - 1, q * round(w * r) - 1) for w, r in widths for q in encoder.scales]
    anchors = tiled(shapes, xs, ys)
    inside = (anchors[:, :2] >= -border).all(axis=1)
    inside &= (anchors[:, 2:] < [width + border, height + border]).all(axis=1)
    inclusive = (boxes - [0, 0, 1, 1]).astype(f32).astype(float)
    everywhere = np.full(len(anchors), IGNORED)
    everywhere[inside], top = thresholded(ious(anchors[inside], inclusive, plus=1), encoder)
    return everywhere, top


def torchvision(encoder, width, height, boxes, crowd):
    anchors, count = [], getattr(encoder, "sizes_per_level", 1)
    for stride, size in zip(encoder.strides, encoder.sizes, strict=True):
        sizes = [f32(int(size * 2 ** (step / count))) for step in range(count)]
        roots = np.sqrt(f32(encoder.ratios))
        shapes = [2 * np.round([1 / root * z / 2, root * z / 2]) for root in roots for z in sizes]
        cells = [(side, math.ceil(side / stride)) for side in (width, height)]
        anchors.append(tiled(shapes, *(np.arange(n) * (side // n) for side, n in cells)))
    return thresholded(ious(np.concatenate(anchors).astype(f32), boxes.astype(f32)), encoder)


def ssd(encoder, width, height, boxes, crowd):
    shares = (boxes / [width, height, width, height]).astype(f32)
    iou, threshold = ious(encoder.default_boxes.corners, shares), f32(encoder.match_thresh)
    owners, top = np.full(len(iou), NEGATIVE), iou.max(axis=0)
    if encoder.match_in_order:
        seen = np.zeros(len(iou), f32)
        for number, object_ious in enumerate(iou.T):
            wanted = object_ious > threshold
            wanted[object_ious.argmax()] = True
            owners[wanted & (object_ious > seen)] = number
            seen = np.maximum(seen, object_ious)
    elif len(boxes):
        owners = np.where(iou.max(axis=1) > threshold, iou.argmax(axis=1), NEGATIVE)
        pool = iou.T.copy()
        while pool.max() > 0:
            number, box = np.unravel_index(pool.argmax(), pool.shape)
            owners[box], pool[number], pool[:, box] = number, 0, 0
    return owners, top


BY_TYPE = {
    "rpn_single": rpn,
    "rpn_fpn": rpn,
    "mx_anchor_targets": mx_rcnn,
    "torchvision_rpn": torchvision,
    "retinanet": torchvision,
    "ssd_encode": ssd,
}
