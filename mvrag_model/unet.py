"""diffusers' U-Net with MVDream's cameras and attention across views, and MV-RAG's retrieval branch."""

from typing import Any

import torch
from diffusers import UNet2DConditionModel
from diffusers.models.attention import BasicTransformerBlock
from torch import Tensor, nn

from mvrag_model.attention import Context, DecoupledAttention, MultiViewAttention
from mvrag_model.cpu import FeedForwardInParts

CAMERA_WIDTH = 16


class PositionedConv(nn.Conv2d):
    """A convolution plus a learned bias for each position."""

    def __init__(self, like: nn.Conv2d, side: int) -> None:
        super().__init__(like.in_channels, like.out_channels, like.kernel_size[0], padding="same")
        self.position_bias = nn.Parameter(torch.zeros(1, like.out_channels, side, side))

    def forward(self, latents: Tensor) -> Tensor:
        bias: Tensor = self.position_bias
        if bias.shape[-2:] != latents.shape[-2:]:
            bias = nn.functional.interpolate(bias, latents.shape[-2:], mode="bilinear")
        return super().forward(latents) + bias


class MultiViewUNet(UNet2DConditionModel):
    """Takes the configuration of `UNet2DConditionModel`. Without `retrieval` it is MVDream.

    `position_bias` tells the network where in the frame it is, which a small one is slow to work out.
    `input_gate` is a timestep towards which the input fades to zero, so that a small one need not learn to
    ignore pure noise. 0 leaves the input alone.
    """

    def __init__(self, retrieval: bool = True, position_bias: bool = False, input_gate: int = 0, **config: Any) -> None:
        camera = {"class_embed_type": "projection", "projection_class_embeddings_input_dim": CAMERA_WIDTH}
        super().__init__(**config | camera)
        blocks = [module for module in self.modules() if isinstance(module, BasicTransformerBlock)]
        for layer, block in enumerate(blocks):
            width, heads = block.attn1.query_dim, block.attn1.heads
            block.attn1 = MultiViewAttention(width, heads)
            block.attn2 = DecoupledAttention(width, heads, block.attn2.cross_attention_dim, layer)
            block.ff = FeedForwardInParts(block.ff.net)
        self.cross_attentions: list[DecoupledAttention] = [block.attn2 for block in blocks]
        self.register_to_config(retrieval=False, position_bias=position_bias, input_gate=input_gate)
        if position_bias:
            self.conv_in: nn.Conv2d = PositionedConv(self.conv_in, self.config.sample_size)
        if retrieval:
            self.add_retrieval()

    @staticmethod
    def _get_init_keys(input_class: type) -> set[str]:
        # diffusers reads the keys that it may load from the signature, where `**config` hides them.
        return UNet2DConditionModel._get_init_keys(UNet2DConditionModel) | {"retrieval", "position_bias", "input_gate"}

    def add_retrieval(self) -> None:
        for attention in self.cross_attentions:
            attention.add_retrieval()
        self.register_to_config(retrieval=True)

    def retrieval_parameters(self) -> dict[str, nn.Parameter]:
        """The retrieval keys and values by name: all of the U-Net that MV-RAG trains."""
        return {name: value for name, value in self.named_parameters() if name.endswith("_ip.weight")}

    def adapter_parameters(self, resampler: Any) -> dict[str, nn.Parameter]:
        """Those and the Resampler's, by the names that they have in an adapter checkpoint."""
        own = {f"unet.{name}": value for name, value in self.retrieval_parameters().items()}
        return dict(resampler.named_parameters(prefix="resampler")) | own

    def forward(
        self,
        latents: Tensor,
        timesteps: Tensor,
        text: Tensor,
        cameras: Tensor | None = None,
        tokens: Tensor | None = None,
        token_mask: Tensor | None = None,
        text_weight: Tensor | float = 1.0,
        retrieval_weight: Tensor | float = 1.0,
    ) -> Tensor:
        """The prediction for `latents`, in their shape.

        Args:
            latents: [objects × views, channels, height, width], an object's views adjacent.
            timesteps: one in all, one for each object, or one for each view.
            text: [objects, tokens, width].
            cameras: a 4 × 4 pose for each view, in any shape. None in 2D mode.
            tokens: [objects, references × queries, width], from the Resampler. None for text only.
            token_mask: [objects, references × queries], false at padding. An object with no token gets
                no retrieval features.
            text_weight: a number or [objects]. λ in training and α at inference.
            retrieval_weight: a number or [objects]. 1 in training and λ′ − α at inference.
        """
        context = self.project(text, tokens, token_mask, text_weight, retrieval_weight)
        return self.predict(latents, timesteps, context, cameras)

    def project(
        self,
        text: Tensor,
        tokens: Tensor | None = None,
        token_mask: Tensor | None = None,
        text_weight: Tensor | float = 1.0,
        retrieval_weight: Tensor | float = 1.0,
    ) -> Context:
        """The half of `forward` that does not depend on the denoising step."""
        ones = torch.ones(len(text), device=text.device)
        text_weights, retrieval_weights = ones * text_weight, ones * retrieval_weight
        projected = [attention.project_text(text, text_weights) for attention in self.cross_attentions]
        if tokens is None:
            return Context(projected, [], None)
        padding = None
        if token_mask is not None:
            # A softmax over no tokens is undefined, so such an object attends to its padding at weight 0.
            has_tokens = token_mask.any(dim=1)
            retrieval_weights = retrieval_weights * has_tokens
            hidden = ~token_mask & has_tokens[:, None]
            padding = projected[0].new_zeros(hidden.shape).masked_fill(hidden, -torch.inf)[:, None, None]
        retrieved = [layer.project_retrieved(tokens, retrieval_weights) for layer in self.cross_attentions]
        return Context(projected, retrieved, padding)

    def predict(self, latents: Tensor, timesteps: Tensor, context: Context, cameras: Tensor | None) -> Tensor:
        """The half of `forward` that runs at every step."""
        objects = context.text[0].shape[1]
        timesteps = timesteps.reshape(-1, 1)
        timesteps = timesteps.expand(-1, len(latents) // len(timesteps)).flatten()
        if self.config.input_gate:
            latents = latents * (1 - timesteps / self.config.input_gate).to(latents.dtype)[:, None, None, None]
        attention = {"views": len(latents) // objects, "context": context}
        return super().forward(
            latents, timesteps, None, class_labels=cameras, cross_attention_kwargs=attention, return_dict=False
        )[0]

    def get_class_embed(self, sample: Tensor, class_labels: Tensor | None) -> Tensor | None:
        if class_labels is None:
            return None
        return super().get_class_embed(sample, class_labels.reshape(-1, CAMERA_WIDTH).to(sample.dtype))
