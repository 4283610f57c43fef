"""The Perceiver Resampler of paper section 3.2. Attribute names are those of the published weights."""

from typing import Any

import torch
from diffusers import ConfigMixin, ModelMixin
from diffusers.configuration_utils import register_to_config
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from mvrag_model.attention import merge_heads, split_heads

HEAD_WIDTH = 64


class PerceiverAttention(nn.Module):
    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)
        self.to_q = nn.Linear(width, heads * head_width, bias=False)
        self.to_kv = nn.Linear(width, 2 * heads * head_width, bias=False)
        self.to_out = nn.Linear(heads * head_width, width, bias=False)

    def forward(self, features: Tensor, queries: Tensor) -> Tensor:
        queries = self.norm2(queries)
        keys, values = self.to_kv(torch.cat([self.norm1(features), queries], dim=1)).chunk(2, dim=-1)
        query, key, value = (split_heads(part, self.heads) for part in (self.to_q(queries), keys, values))
        return self.to_out(merge_heads(scaled_dot_product_attention(query, key, value)))


def _feed_forward(width: int, factor: int) -> nn.Module:
    widen, narrow = nn.Linear(width, factor * width, bias=False), nn.Linear(factor * width, width, bias=False)
    return nn.Sequential(nn.LayerNorm(width), widen, nn.GELU(), narrow)


class Resampler(ModelMixin, ConfigMixin):
    """Condenses the patch features of one image into a few tokens. The defaults are the published size."""

    @register_to_config
    def __init__(
        self,
        feature_width: int = 1280,
        output_width: int = 1024,
        width: int = 1024,
        depth: int = 4,
        heads: int = 12,
        head_width: int = HEAD_WIDTH,
        queries: int = 16,
        feed_forward_factor: int = 4,
    ) -> None:
        super().__init__()
        self.latents = nn.Parameter(torch.randn(1, queries, width) / width**0.5)
        self.proj_in = nn.Linear(feature_width, width)
        self.layers: Any = nn.ModuleList(
            nn.ModuleList([PerceiverAttention(width, heads, head_width), _feed_forward(width, feed_forward_factor)])
            for _ in range(depth)
        )
        self.proj_out = nn.Linear(width, output_width)
        self.norm_out = nn.LayerNorm(output_width)

    def forward(self, features: Tensor) -> Tensor:
        """[images, patches, feature_width] → [images, queries, output_width]."""
        features = self.proj_in(features)
        tokens = self.latents.expand(len(features), -1, -1)
        for attention, feed_forward in self.layers:
            tokens = tokens + attention(features, tokens)
            tokens = tokens + feed_forward(tokens)
        return self.norm_out(self.proj_out(tokens))
