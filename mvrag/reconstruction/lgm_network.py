"""LGM's network (Tang et al., 2024): an asymmetric U-Net whose output pixels are Gaussians.

Attribute names are those of the published checkpoint, so it loads with no renaming.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GROUPS = 32
HEADS = 16
RESIDUAL_GAIN = 0.5**0.5
INPUT_CHANNELS = 9
GAUSSIAN_WIDTHS = [3, 1, 3, 4, 3]


@dataclass(frozen=True)
class LGMConfig:
    """The defaults are the published `big` model."""

    down_channels: tuple[int, ...] = (64, 128, 256, 512, 1024, 1024)
    down_attention: tuple[bool, ...] = (False, False, False, True, True, True)
    mid_attention: bool = True
    up_channels: tuple[int, ...] = (1024, 1024, 512, 256, 128)
    up_attention: tuple[bool, ...] = (True, True, True, False, False)
    input_size: int = 256


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


class Residual(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = nn.GroupNorm(GROUPS, inputs), convolution(inputs, width)
        self.norm2, self.conv2 = nn.GroupNorm(GROUPS, width), convolution(width, width)
        self.shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        hidden = self.conv1(F.silu(self.norm1(features)))
        return RESIDUAL_GAIN * (self.shortcut(features) + self.conv2(F.silu(self.norm2(hidden))))


class CrossViewAttention(nn.Module):
    """The pixels of all views form one sequence."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(GROUPS, width)
        self.attn = nn.ModuleDict({"qkv": nn.Linear(width, 3 * width, bias=False), "proj": nn.Linear(width, width)})

    def forward(self, features: Tensor) -> Tensor:
        pixels = self.norm(features).movedim(1, -1)
        heads = self.attn["qkv"](pixels).reshape(1, -1, 3 * HEADS, pixels.shape[-1] // HEADS).transpose(1, 2)
        mixed = F.scaled_dot_product_attention(*heads.chunk(3, dim=1)).transpose(1, 2).reshape(pixels.shape)
        return RESIDUAL_GAIN * (features + self.attn["proj"](mixed).movedim(-1, 1))


class Level(nn.Module):
    """The layers at one resolution: a residual block for each of `inputs`, the first `attended` with attention."""

    downsample: nn.Conv2d
    upsample: nn.Conv2d

    def __init__(self, inputs: list[int], width: int, attended: int) -> None:
        super().__init__()
        self.nets = nn.ModuleList(Residual(count, width) for count in inputs)
        self.attns = nn.ModuleList(CrossViewAttention(width) for _ in range(attended))

    def forward(self, features: Tensor, layer: int) -> Tensor:
        features = self.nets[layer](features)
        return self.attns[layer](features) if layer < len(self.attns) else features


class UNet(nn.Module):
    def __init__(self, config: LGMConfig) -> None:
        super().__init__()
        width = config.down_channels[0]
        self.conv_in = convolution(INPUT_CHANNELS, width)
        self.down_blocks, self.up_blocks = nn.ModuleList(), nn.ModuleList()
        skips = []
        for channels, attention in zip(config.down_channels, config.down_attention, strict=True):
            self.down_blocks.append(Level([width, channels], channels, 2 * attention))
            skips += [width, channels, channels]
            width = channels
        self.mid_block = Level([width, width], width, int(config.mid_attention))
        for channels, attention in zip(config.up_channels, config.up_attention, strict=True):
            inputs = [count + skips.pop() for count in (width, channels, channels)]
            self.up_blocks.append(Level(inputs, channels, 3 * attention))
            width = channels
        for level, channels in zip(self.down_blocks, config.down_channels[:-1], strict=False):
            level.downsample = convolution(channels, channels, stride=2)
        for level, channels in zip(self.up_blocks, config.up_channels[:-1], strict=False):
            level.upsample = convolution(channels, channels)
        self.norm_out, self.conv_out = nn.GroupNorm(GROUPS, width), convolution(width, sum(GAUSSIAN_WIDTHS))

    def forward(self, pixels: Tensor) -> Tensor:
        features, skips = self.conv_in(pixels), []
        for level in self.down_blocks:
            skips.append(features)
            for layer in range(2):
                features = level(features, layer)
                skips.append(features)
            if level is not self.down_blocks[-1]:
                features = level.get_submodule("downsample")(features)
        features = self.mid_block(self.mid_block(features, 0), 1)
        for level in self.up_blocks:
            for layer in range(3):
                features = level(torch.cat([features, skips.pop()], dim=1), layer)
            if level is not self.up_blocks[-1]:
                features = level.get_submodule("upsample")(F.interpolate(features, scale_factor=2))
        return self.conv_out(F.silu(self.norm_out(features)))


class LGM(nn.Module):
    def __init__(self, config: LGMConfig) -> None:
        super().__init__()
        self.config = config
        self.unet = UNet(config)
        self.conv = nn.Conv2d(sum(GAUSSIAN_WIDTHS), sum(GAUSSIAN_WIDTHS), 1)

    def forward(self, views: Tensor, rays: Tensor) -> list[Tensor]:
        """One object's views [4, 3, H, W] in 0..1 and rays [4, 6, H, W] → the fields of `Gaussians`."""
        mean, deviation = views.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        pixels = torch.cat([(views - mean) / deviation, rays], dim=1).to(self.unet.conv_in.weight)
        raw = self.conv(self.unet(pixels)).float().movedim(1, -1).flatten(0, 2)
        position, opacity, scale, rotation, colour = raw.split(GAUSSIAN_WIDTHS, dim=1)
        return [
            position.clamp(-1, 1),
            opacity[:, 0].sigmoid(),
            F.softplus(scale) / 10,
            F.normalize(rotation, dim=1),
            (colour.tanh() + 1) / 2,
        ]
