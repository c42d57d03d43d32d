"""The pipelines that are compared with the libraries, their dataset, and the figures compared."""
# ruff: noqa: E501

from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("transforms.json")
EPOCHS = 40

_RNG = np.random.default_rng(0)
IMAGES = []
for _size in [(160, 120), (121, 163), (200, 111), (128, 128)] * 3:
    _corner = _RNG.uniform(0, 0.8, (_RNG.integers(1, 9), 2))
    _end = np.minimum(_corner + _RNG.uniform(0.03, 0.4, _corner.shape), 1)
    IMAGES.append(
        {"width": _size[0], "height": _size[1], "boxes": np.hstack([_corner, _end]) * (_size * 2)}
    )

# The transforms, and the arguments of BboxParams. A name that starts with "fixed" draws nothing.
ALBUMENTATIONS = {
    "fixed letterbox": ("A.LongestMaxSize(96), A.PadIfNeeded(96, 96), A.HorizontalFlip(p=1)", ""),
    "fixed centre": (
        "A.SmallestMaxSize(90), A.CenterCrop(75, 81), A.Transpose(p=1)",
        "min_visibility=0.4",
    ),
    "fixed affine": (
        "A.Affine(scale=1.2, rotate=20, shear={'x': 8, 'y': 3}, translate_percent=0.1, p=1)",
        "",
    ),
    "fixed growth": (
        "A.Affine(rotate=30, fit_output=True, p=1), A.SafeRotate((25, 25), p=1), A.Pad((1, 2, 3, 4))",
        "",
    ),
    "fixed ellipse": (
        "A.Rotate((35, 35), rotate_method='ellipse', p=1), A.Resize(70, 90)",
        "min_area=60",
    ),
    "fixed reflection": (
        "A.Crop(7, 11, 170, 100, pad_if_needed=True), A.PadIfNeeded(300, 200, border_mode=4), A.Affine(scale=0.6, rotate=20, border_mode=2, p=1)",
        "min_visibility=0.3",
    ),
    "fixed inside": (
        "A.Rotate((20, 20), crop_border=True, p=1), A.Rotate((-50, -50), crop_border=True, p=1)",
        "",
    ),
    "reflection": (
        "A.RandomCrop(90, 90), A.OneOf([A.ShiftScaleRotate(0.3, 0.4, 30, border_mode=4), A.Pad(40, border_mode=2)], p=0.7), A.Posterize(), A.Sharpen()",
        "min_visibility=0.5",
    ),
    "crop": (
        "A.RandomScale((-0.6, 1), p=1), A.RandomCrop(96, 96, pad_if_needed=True)",
        "min_visibility=0.3",
    ),
    "resized crop": (
        "A.RandomResizedCrop((64, 80), p=0.7), A.RandomRotate90(), A.Resize(96, 96)",
        "min_area=50",
    ),
    "safe crop": (
        "A.RandomSizedBBoxSafeCrop(96, 96, erosion_rate=0.3), A.ColorJitter(), A.Normalize(), A.ToTensorV2()",
        "min_width=6",
    ),
    "one of": (
        "A.OneOf([A.RandomSizedCrop((50, 140), (96, 96), p=0.9), A.Resize(48, 48, p=0.3), A.CLAHE()], p=0.8)",
        "min_area=40",
    ),
    "shift": (
        "A.ShiftScaleRotate(0.3, 0.4, 30, p=0.8), A.D4(), A.RandomBrightnessContrast()",
        "min_visibility=0.5",
    ),
    "perspective": (
        "A.Perspective((0.05, 0.2), p=0.9), A.HueSaturationValue(), A.MotionBlur(), A.RandomFog(p=0.01)",
        "min_area=25",
    ),
    "whole perspective": (
        "A.Perspective((0.02, 0.1), keep_size=False, fit_output=True, p=0.8), A.Perspective(fit_output=True)",
        "min_area=25",
    ),
    "dropout": (
        "A.CoarseDropout((2, 6), (0.2, 0.4), (0.2, 0.4), p=0.9), A.GaussNoise(p=0.1)",
        "min_visibility=0.6",
    ),
    "inner compose": (
        "A.Compose([A.SmallestMaxSize(60), A.RandomSizedBBoxSafeCrop(150, 150)], p=0.6), A.Defocus(p=0.01)",
        "min_area=80, clip=True",
    ),
    "some of": (
        "A.SomeOf([A.RandomCropFromBorders(0.3, 0.3, 0.3, 0.3), A.Rotate(40), A.RandomScale(0.5)], n=2)",
        "",
    ),
    "group": (
        "A.Sequential([A.AtLeastOneBBoxRandomCrop(60, 70, 0.2), A.Erasing(p=1)], p=0.6), A.RGBShift(), A.RandomGamma()",
        "min_visibility=0.2",
    ),
}
TORCHVISION = {
    "fixed resize": "v2.Resize(100, max_size=150), v2.RandomVerticalFlip(1), v2.Pad([1, 2, 3, 4])",
    "fixed centre": "v2.CenterCrop((125, 101)), v2.Resize((64, 80))",
    "fixed affine": "v2.RandomAffine((20, 20), scale=(1.2, 1.2), shear=(8, 8, 3, 3))",
    "fixed shortest": "v2.RandomShortestSize(90, 140), v2.RandomRotation((90, 90), expand=True)",
    "rt-detr": "v2.RandomPhotometricDistort(), v2.RandomZoomOut(), v2.RandomApply([v2.RandomIoUCrop()], 0.8), v2.SanitizeBoundingBoxes(), v2.RandomHorizontalFlip(), v2.Resize((64, 64))",
    "iou crop": "v2.RandomIoUCrop(0.2, 0.8, sampler_options=[0.1, 0.3, 1]), v2.ToDtype(torch.float32, scale=True)",
    "jitter": "v2.ScaleJitter((128, 96), (0.3, 2)), v2.RandomCrop(96, pad_if_needed=True)",
    "resized crop": "v2.RandomResizedCrop((64, 80)), v2.ColorJitter(0.2, 0.2), v2.RandomErasing()",
    "choice": "v2.RandomChoice([v2.RandomResize(40, 90), v2.Compose([v2.RandomCrop(80, padding=[4, 20]), v2.Resize(160)])], [1, 3])",
    "affine": "v2.RandomAffine(25, (0.3, 0.2), (0.5, 1.5), 10), v2.RandomGrayscale()",
    "perspective": "v2.RandomPerspective(0.5, 0.8), v2.SanitizeBoundingBoxes(8, 100)",
    "rotation": "v2.RandomApply([v2.RandomShortestSize([60, 90]), v2.RandomRotation(45, expand=True)], 0.6), v2.GaussianBlur(5)",
}
PROCESSORS = {
    "fixed detr": "DetrImageProcessor(size={'shortest_edge': 90, 'longest_edge': 141})",
    "fixed padded": "DetrImageProcessor(size={'max_height': 90, 'max_width': 100}, pad_size={'height': 96, 'width': 100})",
    "fixed yolos": "YolosImageProcessor(size={'shortest_edge': 121, 'longest_edge': 180})",
    "fixed rt-detr": "RTDetrImageProcessor(size={'height': 64, 'width': 96})",
}
_AFFINE = {
    "scale": [0.8, 1.2],
    "translate_percent": [-0.1, 0.1],
    "rotate": [-15, 15],
    "shear": [-5, 5],
}
# Settings of training_config.json. The sizes are small, since the library paints every sample.
RF_DETR = {
    "default": {},
    "fixed": {"multi_scale": "off", "scale_jitter": False, "aug_config": {}},
    "per sample": {"multi_scale": "per-sample"},
    "few scales": {"multi_scale": "per-sample", "expanded_scales": False, "scale_jitter": False},
    "not square": {"multi_scale": "per-sample", "square_resize_div_64": False},
    "aggressive": {
        "multi_scale": "off",
        "aug_config": {"VerticalFlip": {"p": 0.5}, "Rotate": {"limit": 45}, "Affine": _AFFINE},
    },
    "aerial": {
        "aug_config": [
            {
                "OneOf": {
                    "transforms": [
                        {"Rotate": {"limit": [90, 90]}},
                        {"GaussianBlur": {"blur_limit": 3}},
                    ]
                }
            }
        ]
    },
}
RF_DETR_MODEL = {"resolution": 128, "patch_size": 8, "num_windows": 2}


def figures(samples):
    """Objects a sample and the quartiles of their size, from each sample's (N, 4) boxes."""
    corners = np.concatenate(samples)
    sizes = np.sqrt((corners[:, 2:] - corners[:, :2]).prod(axis=1))
    return np.array([len(corners) / len(samples), *np.percentile(sizes, [25, 50, 75])])
