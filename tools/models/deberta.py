"""A faster form of DeBERTa's relative attention, with the same result.

Transformers projects all 512 relative positions in every call, copies them for each text of the
batch and multiplies by all of them, which is near half of the model's time. Here they are projected
once, a block of tokens meets only the distances that occur in it, and the rest is left to PyTorch's
fused attention.
"""

from collections.abc import Iterator
from typing import Any

import torch

# In tokens. A smaller block wastes fewer products, and a larger one fewer calls.
_BLOCK = 64


def speed_up(network: Any) -> None:
    """Replaces a DeBERTa model's attention with the faster form. Other models are left unchanged."""
    config = network.config
    known = (
        config.model_type == "deberta-v2"
        and config.relative_attention
        and getattr(config, "share_att_key", False)
    )
    if not known or set(config.pos_att_type) != {"c2p", "p2c"}:
        return
    encoder = network.base_model.encoder
    for layer in encoder.layer:
        layer.attention.self = _Attention(layer.attention.self, encoder.get_rel_embedding())
    if type(network).__name__.endswith("ForSequenceClassification"):
        # The label is read from the first token, so the last layer can skip the others.
        encoder.layer[-1].attention.self.only_first = True
        encoder.layer[-1].attention.register_forward_hook(lambda _, __, result: (result[0][:, :1], None))


class _Attention(torch.nn.Module):
    only_first = False

    def __init__(self, stock: Any, positions: torch.Tensor) -> None:
        super().__init__()
        parts = stock.query_proj, stock.key_proj, stock.value_proj
        weight, bias = (torch.cat([getattr(part, name) for part in parts]) for name in ("weight", "bias"))
        self.project = torch.nn.Linear(weight.shape[1], weight.shape[0], device="meta")
        self.project.load_state_dict({"weight": weight, "bias": bias}, assign=True)
        self.project.requires_grad_(False)
        self._heads = stock.num_attention_heads
        queries, keys, _ = self._split(positions[None, : 2 * stock.pos_ebd_size])
        # A score has three terms: content to content, content to position and position to content.
        self._scale = (3 * keys.shape[-1]) ** -0.5
        self._queries, self._keys = ((table[0] * self._scale).contiguous() for table in (queries, keys))

    def _split(self, states: torch.Tensor) -> torch.Tensor:
        """Queries, keys and values, each by text, head and token."""
        projected: torch.Tensor = self.project(states).unflatten(-1, (3, self._heads, -1))
        return projected.permute(2, 0, 3, 1, 4)

    def forward(
        self, states: torch.Tensor, mask: torch.Tensor, *_: Any, relative_pos: torch.Tensor, **__: Any
    ) -> tuple[torch.Tensor, None]:
        queries, keys, values = self._split(states)
        if self.only_first:
            queries, mask = queries[:, :, :1], mask[:, :, :1]
        distances = relative_pos.reshape(relative_pos.shape[-2:])[: queries.shape[2]]
        bias = queries.new_empty(*queries.shape[:3], keys.shape[2])
        # The transposed term comes first, since across rows torch copies much faster than it adds.
        for block, scores in _against(keys, self._queries, distances.T):
            bias[..., block] = scores.mT
        for block, scores in _against(queries, self._keys, distances):
            bias[:, :, block].add_(scores)
        if not mask.all():
            bias.masked_fill_(~mask.bool(), torch.finfo(bias.dtype).min)
        mixed = torch.nn.functional.scaled_dot_product_attention(
            queries, keys, values, bias, scale=self._scale
        )
        return mixed.transpose(1, 2).flatten(2), None


def _against(
    content: torch.Tensor, table: torch.Tensor, distances: torch.Tensor
) -> Iterator[tuple[slice, torch.Tensor]]:
    """Block by block, each token's product with the position at which every other token stands from it.

    Each row of `distances` is the one above, moved by one place. So with the positions laid out in that
    order, a token's products lie side by side, and a slanted view finds them without a copy.
    """
    (tokens, others), positions = distances.shape, table.shape[1]
    in_order = torch.cat([distances[1:, 0].flip(0), distances[0]])
    laid_out = table.index_select(1, (in_order + positions // 2).clamp(0, positions - 1))
    for start in range(0, tokens, _BLOCK):
        end = min(start + _BLOCK, tokens)
        scores = content[:, :, start:end] @ laid_out[:, tokens - end : tokens - start + others - 1].mT
        text, head, row, _ = scores.stride()
        shape = (*scores.shape[:3], others)
        yield slice(start, end), scores.as_strided(shape, (text, head, row - 1, 1), end - start - 1)
