"""A pretrained network that turns a picture into a vector, from transformers or from timm."""

import math
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from medalist.modalities.pictures.picture_view import Size
from medalist.training.devices import best_device, has_bfloat16
from medalist.training.pretrained.loading import is_timm, load_model, load_timm, settings_of, short_attention

IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DEPTHS = (1, 0.75, 0.5, 0.25)
"""The last layer knows what a thing is, and earlier ones its texture and shape."""
LEAST_SIDE, LEAST_DEEP_SIDE = 64, 96
"""A network made for over 256 px, such as Inception, shrinks a picture too often for the smaller."""
USUAL_STEP = 16


class PictureEncoder(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, timm_network: Any = None) -> None:
        super().__init__()
        self.is_timm = timm_network is not None or is_timm(name)
        self.fixed_size: Size | None = None
        self._options: dict[str, bool] = {}
        mean, spread = (
            self._take_timm(timm_network or load_timm(name, num_classes=0)) if self.is_timm else self._take(name)
        )
        self.register_buffer("mean", torch.tensor(mean)[:, None, None])
        self.register_buffer("spread", torch.tensor(spread)[:, None, None])

    @classmethod
    def frozen(cls, name: str) -> PictureEncoder:
        return cls(name).to(best_device(), torch.bfloat16 if has_bfloat16() else torch.float32).eval()

    def size_for(self, shape: Size, side: float) -> Size:
        """In the proportions of `shape`, of about as many pixels as a square of `side`, and in whole patches."""
        scale, least = side / math.sqrt(math.prod(shape)), math.ceil(self.least_side / self.step)
        height, width = (max(round(each * scale / self.step), least) * self.step for each in shape)
        return self.fixed_size or (height, width)

    def blocks(self, pictures: Tensor, depths: tuple[float, ...] = DEPTHS) -> list[Tensor]:
        """From values between 0 and 1, a vector for each of `depths`. A timm network gives only its last."""
        # Broadcasting turns grey into three channels.
        pictures = (
            ((pictures - self.mean) / self.spread).to(self.mean.dtype).contiguous(memory_format=torch.channels_last)
        )
        if self.is_timm:
            return [self.encoder(pictures).float()]
        states = self.encoder(pictures, output_hidden_states=True, **self._options).hidden_states
        return [
            self._pooled(states[at]) for at in dict.fromkeys(math.ceil(each * (len(states) - 1)) for each in depths)
        ]

    def _pooled(self, state: Tensor) -> Tensor:
        if state.ndim == 4:
            return state.float().mean((2, 3))
        norm = getattr(self.encoder, "layernorm", None)
        fits = isinstance(norm, nn.LayerNorm) and norm.normalized_shape == state.shape[-1:]
        state = (norm(state) if norm and fits else functional.layer_norm(state, state.shape[-1:])).float()
        return torch.cat([state[:, 0], state[:, 1:].mean(1)], 1)

    def _take(self, name: str) -> tuple[Any, Any]:
        model = load_model(name, attn_implementation=short_attention())
        self.encoder: Any = getattr(model, "vision_model", model)
        patch = getattr(self.encoder.config, "patch_size", None)
        self.step = patch if isinstance(patch, int) and patch > 8 else USUAL_STEP
        self.least_side = LEAST_SIDE
        if "interpolate_pos_encoding" in signature(self.encoder.forward).parameters:
            self._options["interpolate_pos_encoding"] = True
        settings = settings_of(name, "preprocessor_config.json")
        return settings.get("image_mean", IMAGENET_MEAN), settings.get("image_std", IMAGENET_SPREAD)

    def _take_timm(self, network: Any) -> tuple[Any, Any]:
        self.encoder, settings = network, network.pretrained_cfg
        _, height, width = settings["input_size"]
        self.fixed_size = (height, width) if settings.get("fixed_input_size") else None
        self.step = USUAL_STEP
        self.least_side = max(settings.get("min_input_size") or [LEAST_DEEP_SIDE if width > 256 else LEAST_SIDE])
        return settings["mean"], settings["std"]
