"""The parts of the model, and the encoders that generation and training share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from diffusers import DiffusionPipeline
from safetensors.torch import save_file
from torch import Tensor, nn

from mvrag_model import sources
from mvrag_model.devices import upload
from mvrag_model.errors import MVRAGError
from mvrag_model.files import replacing
from mvrag_model.pixels import Images, reference_pixels
from mvrag_model.resampler import Resampler
from mvrag_model.steps import weight_addresses
from mvrag_model.unet import MultiViewUNet
from mvrag_model.weights import Weights

# The autoencoder's activations are the memory peak. A CPU gains no speed from decoding large views together.
DECODED_AT_ONCE, PIXELS_DECODED_ON_CPU = 4, 256**2


def asset_prompt(prompt: str) -> str:
    """The prompt as MVDream knows it from 3D data. 2D mode uses the prompt as it is."""
    return prompt.removesuffix(".") + ", 3d asset"


class Components(DiffusionPipeline):
    """The settings are saved with the weights, and their defaults are the published model's.

    A text-only model has no `resampler`, `image_encoder` or `feature_extractor`. A model that denoises
    pixels has no `vae`.

    Args:
        probe_model: the DINOv2 model that measures α, by hub id or folder.
        fusion_total: λ′, the sum of the text and retrieval weights.
        reference_size: the side to which references are resized ahead of the encoder's own resize.
        front_azimuth: the azimuth from which the model shows an object's front.
        fov: the nominal vertical field of view of the generated views, in degrees.
        distance: the nominal distance of their cameras, for an object inside the ±0.5 box.
        mvrag_recipe: whether MV-RAG's recipe trained the adapter, which else is taken for ImageDream's.
        toy: whether the model is only good for demonstrations. It is a label, and changes no result.
    """

    _optional_components: ClassVar[list[str]] = ["resampler", "image_encoder", "feature_extractor", "vae"]

    def __init__(
        self,
        unet: MultiViewUNet,
        text_encoder: Any,
        tokenizer: Any,
        scheduler: Any,
        vae: Any = None,
        resampler: Resampler | None = None,
        image_encoder: Any = None,
        feature_extractor: Any = None,
        probe_model: str = sources.PROBE_MODEL,
        num_inference_steps: int = 50,
        num_probe_steps: int = 10,
        guidance_scale: float = 5.0,
        fusion_total: float = 1.5,
        reference_size: int | None = None,
        front_azimuth: float = 90.0,
        fov: float = 40.0,
        distance: float = 1.37,
        toy: bool = False,
        mvrag_recipe: bool = False,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__()
        # In the signature's order, by which a stored checkpoint numbers its optimizer's state.
        self.register_modules(**{name: given.pop(name) for name in list(given) if name in sources.COMPONENTS})
        self.register_to_config(**given)
        self.borrowed_from: dict[str, str | Path] = {}
        self._pinned: dict[str | Path, str | Path] = {}
        self._unconditional: tuple[Any, Tensor] | None = None

    @property
    def vae_scale_factor(self) -> int:
        if self.vae is None:
            return 1
        config = self.vae.config
        return config.get("spatial_compression_ratio") or 2 ** (len(config.block_out_channels) - 1)

    @property
    def image_size(self) -> int:
        """The side of the views that the model was trained on."""
        return self.unet.config.sample_size * self.vae_scale_factor

    def tokenize(self, prompts: Sequence[str]) -> Tensor:
        limit = self.tokenizer.model_max_length
        return self.tokenizer(
            list(prompts), padding="max_length", max_length=limit, truncation=True, return_tensors="pt"
        ).input_ids

    def encode_text(self, prompts: Sequence[str]) -> Tensor:
        """[prompts, tokens, width]. The unconditional text is the empty prompt."""
        ids = upload(self.tokenize(prompts), self.text_encoder.device)
        return self.text_encoder(ids).last_hidden_state

    def preprocess_references(self, images: Images) -> Tensor:
        """Pad to a black square, resize and normalise: [images, 3, side, side] on the encoder's device."""
        self.require_adapter()
        side, device = self.config.reference_size, self.image_encoder.device
        return reference_pixels(images, self.feature_extractor, side, device)

    def patch_features(self, pixels: Tensor) -> Tensor:
        """The frozen encoder's penultimate layer, class token included: [images, 1 + patches, width]."""
        pixels = pixels.to(self.image_encoder.dtype)
        return self.image_encoder(pixels, output_hidden_states=True).hidden_states[-2]

    @torch.no_grad()
    def unconditional_features(self) -> Tensor:
        """The [1, 1 + patches, width] features of an all-zero normalised image, computed once."""
        self.require_adapter()
        encoder = self.image_encoder
        updates = [weight._version for weight in encoder.parameters() if not weight.is_inference()]
        state = (id(encoder), weight_addresses(encoder), updates, torch.is_inference_mode_enabled())
        if self._unconditional is None or self._unconditional[0] != state:
            crop = self.feature_extractor.crop_size
            blank = torch.zeros(1, 3, crop["height"], crop["width"], device=encoder.device)
            with torch.autocast(blank.device.type, enabled=False):
                self._unconditional = state, self.patch_features(blank)
        return self._unconditional[1]

    def encode_latents(self, images: Tensor, noise: torch.Generator | Tensor | None = None) -> Tensor:
        """[N, 3, H, W] images, uint8 or floats in 0..1, as scaled latents. `noise` is for the autoencoder's sample."""
        images = upload(images, self.device)
        images = (images / 255 if images.dtype == torch.uint8 else images) * 2 - 1
        if self.vae is None:
            return images
        encoded = self.vae.encode(images.to(self.vae.dtype))
        if not hasattr(encoded, "latent_dist"):
            latents = encoded.latents
        elif isinstance(noise, Tensor):
            latents = encoded.latent_dist.mean + encoded.latent_dist.std * noise
        else:
            latents = encoded.latent_dist.sample(noise)
        return latents * self.vae.config.scaling_factor

    def decode_latents(self, latents: Tensor, compiled: bool = False) -> Tensor:
        """Scaled latents as [N, 3, H, W] float32 images in 0..1."""
        if self.vae is not None:
            latents = (latents / self.vae.config.scaling_factor).to(self.vae.dtype)
            decode = torch.compile(self.vae.decode, dynamic=False) if compiled else self.vae.decode
            pixels = latents.shape[-2:].numel() * self.vae_scale_factor**2
            at_once = max(1, PIXELS_DECODED_ON_CPU // pixels) if latents.is_cpu else DECODED_AT_ONCE
            latents = torch.cat([decode(part).sample for part in latents.split(at_once)])
        return (latents.float() / 2 + 0.5).clamp(0, 1)

    def require_adapter(self) -> None:
        if self.resampler is None:
            raise MVRAGError(
                f"This model is text-only and takes no references: leave them out, use {sources.DEFAULT_MODEL}, "
                f"or load it with adapter='{sources.IMAGEDREAM}'"
            )

    def adapter_parameters(self) -> dict[str, nn.Parameter]:
        """All that MV-RAG trains, by name: the Resampler and the retrieval keys and values."""
        self.require_adapter()
        return self.unet.adapter_parameters(self.resampler)

    def save_adapter(self, folder: str | Path, base: str | Path, **record: Any) -> None:
        """Write an adapter checkpoint. `base` is the source that this pipeline was loaded from."""
        folder = Path(folder)
        tensors = {name: value.detach().contiguous() for name, value in self.adapter_parameters().items()}
        record |= sources.adapter_record(folder, {"base": self._pinned.get(base, base), **self.borrowed_from})
        record_file, weights_file = folder / sources.ADAPTER_RECORD, folder / sources.ADAPTER_WEIGHTS
        with replacing(record_file) as record_draft, replacing(weights_file) as weights_draft:
            record_draft.write_text(json.dumps(record, indent=2) + "\n")
            save_file(tensors, weights_draft)

    def load_adapter(self, folder: str | Path) -> None:
        """Overwrite the adapter, in place, with that of an adapter checkpoint."""
        Weights.read(Path(folder) / sources.ADAPTER_WEIGHTS).overwrite(self.adapter_parameters())
        self.register_to_config(mvrag_recipe=True)
