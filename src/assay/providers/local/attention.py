"""Attention for several replies laid end to end, each with its own keys and values.

It plugs into transformers' attention interface. Nothing is padded, and a step copies no cache.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

NAME = "assay_packed"
_GROWTH = 256  # tokens


@dataclass
class Past:
    """The `tokens` that a model has read, and by attention layer their keys and values."""

    tokens: list[int] = field(default_factory=list)
    layers: dict[torch.nn.Module, list[torch.Tensor]] = field(default_factory=dict)

    def shared_with(self, tokens: list[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((at for at, (a, b) in pairs if a != b), min(len(self.tokens), len(tokens)))

    def start(self, length: int) -> "Past":
        """Views with no room, so the first write makes a copy."""
        layers = {each: [t[:, :, :length] for t in held] for each, held in self.layers.items()}
        return Past(self.tokens[:length], layers)

    def extended(self, layer: torch.nn.Module, *new: torch.Tensor) -> list[torch.Tensor]:
        """This layer's keys and values, with the `new` ones written after those of `tokens`."""
        start, end = len(self.tokens), len(self.tokens) + new[0].shape[2]
        held = self.layers.get(layer)
        if held is None or held[0].shape[2] < end:
            larger = [t.new_empty(1, t.shape[1], end + _GROWTH, t.shape[3]) for t in new]
            for old, room in zip(held or (), larger, strict=False):
                room[:, :, :start] = old[:, :, :start]
            self.layers[layer] = held = larger
        for room, each in zip(held, new, strict=True):
            room[:, :, start:end] = each
        return [each[:, :, :end] for each in held]


def suits(model: Any) -> bool:
    """Not if it has recurrent state, or attention that is other than causal within a window."""
    config = model.config.get_text_config()
    layers = DynamicCache(config=model.config).layers
    return bool(
        model.is_backend_compatible()
        and config._attn_implementation == "sdpa"
        and not getattr(config, "attention_chunk_size", None)
        and all(type(each) in (DynamicLayer, DynamicSlidingWindowLayer) for each in layers)
    )


def _attend(
    layer: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    pasts: list[Past],
    lengths: list[int],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    outputs, parts = [], (torch.split(each, lengths, 2) for each in (query, key, value))
    for past, asking, *new in zip(pasts, *parts, strict=True):
        keys, values = past.extended(layer, *new)
        mask, count, total = None, asking.shape[2], keys.shape[2]
        if count > 1 or (sliding_window and total > sliding_window):
            mask = keys.new_ones(count, total, dtype=torch.bool).tril(total - count)
            mask = mask.triu(total - count - sliding_window + 1) if sliding_window else mask
        outputs.append(
            scaled_dot_product_attention(asking, keys, values, mask, scale=scaling, enable_gqa=True)
        )
    return torch.cat(outputs, 2).transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _attend)
