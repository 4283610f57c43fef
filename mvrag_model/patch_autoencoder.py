"""An autoencoder for toy-sized models: a linear one, fitted in closed form, and a small network that sharpens."""

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from diffusers.models.autoencoders.autoencoder_tiny import AutoencoderTinyOutput
from diffusers.models.autoencoders.vae import DecoderOutput
from torch import Tensor, nn
from torch.nn.functional import pad, pixel_shuffle, pixel_unshuffle, unfold

# 0 would keep the pixels' own metric and 1 make all components equal. Between them, edges count for more.
WHITENING = 0.3
RIDGE = 1e-4
OUTLINE_GAIN = 1.5
FULL_CONTRAST = 0.3
SHARPENER_PATCH, SHARPENER_WIDTH = 2, 48


class PatchAutoencoder(ModelMixin, ConfigMixin):
    """Encodes each patch of colours and outline as its principal components.

    Decoding also reads the neighbours, to hide seams. The sharpener starts as the identity and trains with the U-Net.
    """

    @register_to_config
    def __init__(
        self, spatial_compression_ratio: int = 8, latent_channels: int = 48, scaling_factor: float = 1.0
    ) -> None:
        super().__init__()
        self.patch = spatial_compression_ratio
        self.encoder = nn.Conv2d(4 * self.patch**2, latent_channels, 1)
        self.decoder = nn.Conv2d(latent_channels, 4 * self.patch**2, 3)
        self.sharpener = _sharpener()

    def encode(self, images: Tensor) -> AutoencoderTinyOutput:
        return AutoencoderTinyOutput(self.encoder(self._patches(images)))

    def decode(self, latents: Tensor) -> DecoderOutput:
        blurred = pixel_shuffle(self.decoder(_with_border(latents)), self.patch)
        return DecoderOutput(blurred[:, :3] + self.sharpener(blurred))

    def _patches(self, images: Tensor) -> Tensor:
        return pixel_unshuffle(torch.cat([images, OUTLINE_GAIN * foreground(images)], 1), self.patch)

    @torch.no_grad()
    def fit(self, images: Tensor) -> None:
        """Fit to [N, 3, H, W] images in −1..1."""
        patches = self._patches(images).movedim(1, -1).flatten(0, 2).double()
        variances, directions = torch.linalg.eigh(patches.T.cov())
        kept = self.config.latent_channels
        variances, directions = variances.flip(0)[:kept].clamp(min=0), directions.flip(1)[:, :kept]
        gains = (variances + RIDGE) ** (-WHITENING / 2)
        gains /= ((variances + RIDGE) * gains**2).mean().sqrt()
        _set_linear(self.encoder, directions * gains, patches.mean(0), patches.new_zeros(kept))

        neighbours = unfold(_with_border(self.encode(images).latents), 3).mT.flatten(0, 1).double()
        centred = neighbours - neighbours.mean(0)
        covariance = centred.T @ centred / len(centred) + RIDGE * torch.eye(centred.shape[1])
        matrix = torch.linalg.solve(covariance, centred.T @ patches / len(centred))
        _set_linear(self.decoder, matrix, neighbours.mean(0), patches.mean(0))


def foreground(images: Tensor) -> Tensor:
    """[N, 1, H, W] in 0..1: how clearly each pixel differs from the top left one, which is background."""
    return ((images - images[..., :1, :1]).abs().amax(1, keepdim=True) / FULL_CONTRAST).clamp(max=1)


def _sharpener() -> nn.Sequential:
    cell, width = SHARPENER_PATCH**2, SHARPENER_WIDTH
    layers: list[nn.Module] = [nn.PixelUnshuffle(SHARPENER_PATCH)]
    for channels in (4 * cell, width, width):
        layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU()]
    last = nn.Conv2d(width, 3 * cell, 3, padding=1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(*layers, last, nn.PixelShuffle(SHARPENER_PATCH))


def _with_border(latents: Tensor) -> Tensor:
    return pad(latents, (1, 1, 1, 1), mode="replicate")


def _set_linear(layer: nn.Conv2d, matrix: Tensor, input_mean: Tensor, output_mean: Tensor) -> None:
    weight = matrix.T.reshape(layer.weight.shape)
    layer.load_state_dict({"weight": weight, "bias": output_mean - input_mean @ matrix})
