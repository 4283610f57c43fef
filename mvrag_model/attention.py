"""The two attention layers of paper section 3.3.

Both treat the views of an object as one long sequence, so nothing is repeated for each view.
"""

from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from mvrag_model.cpu import attend_in_blocks, suits_blocks


class Context(NamedTuple):
    """What the U-Net attends to. It is the same for every view and step, so it is projected once."""

    text: list[Tensor]
    """For each layer, keys and weighted values: [2, objects, heads, tokens, head width]."""
    retrieved: list[Tensor]
    """The same for the reference tokens. Empty when there are none."""
    padding: Tensor | None
    """[objects, 1, 1, tokens]: −∞ at padded reference tokens and 0 elsewhere."""


def split_heads(sequence: Tensor, heads: int) -> Tensor:
    """[batch, tokens, width] → [batch, heads, tokens, width / heads]."""
    return sequence.unflatten(-1, (heads, -1)).transpose(1, 2)


def merge_heads(sequence: Tensor) -> Tensor:
    return sequence.transpose(1, 2).flatten(2)


def _by_object(hidden: Tensor, views: int) -> Tensor:
    return hidden.reshape(-1, views * hidden.shape[1], hidden.shape[2])


class MultiViewAttention(nn.Module):
    """Self-attention over all views of an object. With one view it is ordinary 2D self-attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_qkv = nn.Linear(width, 3 * width, bias=False)
        self.to_out = nn.Linear(width, width)

    def forward(self, hidden: Tensor, views: int, **_: Any) -> Tensor:
        projected = self.to_qkv(_by_object(hidden, views))
        query, key, value = (split_heads(part, self.heads) for part in projected.chunk(3, dim=-1))
        attend = attend_in_blocks if suits_blocks(query) else scaled_dot_product_attention
        return self.to_out(merge_heads(attend(query, key, value))).view_as(hidden)


class DecoupledAttention(nn.Module):
    """One query attends separately to the text and to the references, and the two results are added."""

    def __init__(self, width: int, heads: int, context_width: int, layer: int) -> None:
        super().__init__()
        self.heads, self.layer = heads, layer
        self.to_q = nn.Linear(width, width, bias=False)
        self.to_k = nn.Linear(context_width, width, bias=False)
        self.to_v = nn.Linear(context_width, width, bias=False)
        self.to_out = nn.Linear(width, width)

    def add_retrieval(self) -> None:
        """Add the retrieval keys and values. As in IP-Adapter, they start as copies of the text's."""
        self.to_k_ip, self.to_v_ip = deepcopy(self.to_k), deepcopy(self.to_v)

    def project_text(self, text: Tensor, weight: Tensor) -> Tensor:
        return self._keys_and_values(self.to_k(text), self.to_v(text), weight)

    def project_retrieved(self, tokens: Tensor, weight: Tensor) -> Tensor:
        return self._keys_and_values(self.to_k_ip(tokens), self.to_v_ip(tokens), weight)

    def _keys_and_values(self, keys: Tensor, values: Tensor, weight: Tensor) -> Tensor:
        # Attention is linear in its values, so weighting them here spares a product at every step.
        values = (values * weight[:, None, None]).to(keys.dtype)
        return torch.stack([split_heads(keys, self.heads), split_heads(values, self.heads)])

    def forward(self, hidden: Tensor, views: int, context: Context, **_: Any) -> Tensor:
        query = split_heads(self.to_q(_by_object(hidden, views)), self.heads)
        keys, values = context.text[self.layer].unbind()
        fused = scaled_dot_product_attention(query, keys, values)
        if context.retrieved:
            keys, values = context.retrieved[self.layer].unbind()
            fused = fused + scaled_dot_product_attention(query, keys, values, context.padding)
        return self.to_out(merge_heads(fused)).view_as(hidden)
