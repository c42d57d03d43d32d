"""The pretrained network that turns pictures and crops into features.

PyTorch and timm are imported only when a picture has to be embedded.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.common.errors import ModelError
from inspector.structures.arrays import Array

DEFAULT_MODEL = "timm/vit_small_patch14_dinov2.lvd142m"
INSTALL_COMMAND = "pip install timm scikit-learn"  # timm brings the rest of the extra `embed`

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_DEFAULT_MODEL_MB = 88
_PATCHES_ALONG_A_CROP = 8
# With fewer, a pawn on a chessboard is smaller than a patch. More cost time with their square.
_PATCHES_A_PICTURE = 768
_CONVOLUTIONAL_PATCH = 16  # px; stands in for the patch size of a network that has no patches
_PIXELS_A_BATCH = {"cpu": 400_000, "cuda": 4_000_000, "mps": 2_000_000}


def is_installed() -> bool:
    """Whether the extra `embed` is there."""
    return all(find_spec(name) for name in ("torch", "timm", "sklearn"))


class _Network(NamedTuple):
    module: Any
    device: str
    dtype: Any
    mean: Any  # (3, 1, 1) on the scale of 0 to 255
    deviation: Any
    patch: int  # px


class Backbone:
    """A timm model, named as on the Hugging Face Hub or by its folder. It loads on first use."""

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        self.name = DEFAULT_MODEL if model is None else os.fspath(model)
        folder = Path(self.name).expanduser()
        self._folder = folder if self.name and folder.is_dir() else None

    @cached_property
    def identity(self) -> str:
        """What the cache knows the model by: its name, or a hash of a folder's weights."""
        if self._folder is None:
            return self.name
        with self._file(_WEIGHTS).open("rb") as weights:
            return hashlib.file_digest(weights, "sha256").hexdigest()

    def download_notice(self) -> str:
        """A sentence on what the first use will download, or "" if it needs nothing."""
        if self._folder or self._downloaded(_WEIGHTS):
            return ""
        size = f" ({_DEFAULT_MODEL_MB} MB)" if self.name == DEFAULT_MODEL else ""
        return f"The model {self.name}{size} will be downloaded from the Hugging Face Hub."

    @property
    def crop_side(self) -> int:
        """The side in pixels to which a crop is resized."""
        return self._network.patch * _PATCHES_ALONG_A_CROP

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height in pixels to which a whole picture of this size is resized."""
        columns = min(max(round(math.sqrt(_PATCHES_A_PICTURE * width / height)), 4), 192)
        rows = round(_PATCHES_A_PICTURE / columns)
        return columns * self._network.patch, rows * self._network.patch

    def features(self, pictures: Array) -> tuple[Array, Array]:
        """Embed uint8 (B, H, W, 3) RGB pictures.

        Returns:
            (B, D) features of each whole picture, and (B, rows, columns, D) those of its patches.
        """
        import torch

        network = self._network
        batch_size = max(_PIXELS_A_BATCH[network.device] // math.prod(pictures.shape[1:3]), 1)
        wholes, grids = [], []
        for batch in torch.split(torch.from_numpy(pictures), batch_size):
            pixels = batch.to(network.device).permute(0, 3, 1, 2)
            pixels = ((pixels - network.mean) / network.deviation).to(network.dtype)
            with torch.inference_mode():
                output = network.module.forward_features(pixels).float().cpu().numpy()
            if output.ndim == 4:
                grid, prefix = output.transpose(0, 2, 3, 1), 0
            else:
                prefix = network.module.num_prefix_tokens
                rows = pictures.shape[1] // network.patch
                grid = output[:, prefix:].reshape(len(output), rows, -1, output.shape[-1])
            wholes.append(output[:, 0] if prefix else grid.mean(axis=(1, 2)))
            grids.append(grid)
        return np.concatenate(wholes), np.concatenate(grids)

    @cached_property
    def _network(self) -> _Network:
        import timm
        import torch
        from safetensors import SafetensorError

        config_file, weights_file = self._file(_CONFIG), self._file(_WEIGHTS)
        try:
            config = json.loads(config_file.read_bytes())
            architecture, settings = config["architecture"], config["pretrained_cfg"]
            if not timm.is_model(architecture):
                raise ValueError(f"timm has no architecture {architecture!r}")
            is_transformer = architecture.startswith(("vit_", "deit", "eva"))
            module: Any = timm.create_model(
                architecture,
                pretrained=True,
                pretrained_cfg_overlay={"file": str(weights_file), "custom_load": False},
                num_classes=0,
                **({"dynamic_img_size": True} if is_transformer else {}),
            )
        except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).partition("\n")[0]
            raise ModelError(f"{self.name} is not a model in timm's format: {cause}") from error
        if not is_transformer and module.pretrained_cfg.get("fixed_input_size"):
            raise ModelError(f"{self.name} takes one input size only; use a ViT or a ConvNet")
        device, dtype = _fastest_device()
        mean, deviation = (
            torch.tensor(settings[key], device=device).view(3, 1, 1) * 255
            for key in ("mean", "std")
        )
        patch = module.patch_embed.patch_size[0] if is_transformer else _CONVOLUTIONAL_PATCH
        return _Network(module.eval().to(device, dtype), device, dtype, mean, deviation, patch)

    def _file(self, name: str) -> Path:
        """One of the model's two files. Pickled weights could run code, so none is ever read."""
        if self._folder:
            if not (self._folder / name).is_file():
                raise ModelError(f"{self.name} has no {name}; it needs {_CONFIG} and {_WEIGHTS}")
            return self._folder / name
        from huggingface_hub import hf_hub_download

        try:
            return self._downloaded(name) or Path(hf_hub_download(self.name, name))
        except Exception as error:  # the client's errors have no common base
            raise ModelError(
                f"{self.name} is no folder, and its {name} cannot be fetched from the Hugging Face"
                f" Hub ({type(error).__name__}). Offline, name a folder with {_CONFIG} and"
                f" {_WEIGHTS}"
            ) from error

    def _downloaded(self, name: str) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        try:
            path = try_to_load_from_cache(self.name, name)
        except ValueError:  # no model can have such a name
            return None
        return Path(path) if isinstance(path, str) else None


def _fastest_device() -> tuple[str, Any]:
    """The device to run on, and the narrowest float type that it computes in natively."""
    import torch

    if torch.cuda.is_available():
        return "cuda", torch.float16
    if torch.backends.mps.is_available():
        return "mps", torch.float32
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return "cpu", torch.bfloat16 if has_bfloat16 else torch.float32
