"""A faster form of DeBERTa's relative attention, with the same result.

Transformers projects all 512 relative positions in every call, copies them for each text of the
batch and multiplies by all of them, which is near half of the model's time. Here they are projected
once, only the distances that occur are used, and the rest is left to PyTorch's fused attention.
"""

from typing import Any

import torch


def speed_up(network: Any) -> None:
    """Changes nothing in a model of another kind."""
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
        # The label is read from the first token, so the last feed-forward layer can skip the others.
        encoder.layer[-1].attention.register_forward_hook(lambda _, __, result: (result[0][:, :1], None))


class _Attention(torch.nn.Module):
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
        self._queries, self._keys = ((table[0] * self._scale).mT.contiguous() for table in (queries, keys))

    def _split(self, states: torch.Tensor) -> torch.Tensor:
        """Queries, keys and values, each by text, head and token."""
        projected: torch.Tensor = self.project(states).unflatten(-1, (3, self._heads, -1))
        return projected.permute(2, 0, 3, 1, 4)

    def forward(
        self, states: torch.Tensor, mask: torch.Tensor, *_: Any, relative_pos: torch.Tensor, **__: Any
    ) -> tuple[torch.Tensor, None]:
        queries, keys, values = self._split(states)
        distances = relative_pos.reshape(relative_pos.shape[-2:])
        bias = _against(queries, self._keys, distances).add_(_against(keys, self._queries, -distances).mT)
        if not mask.all():
            bias.masked_fill_(~mask.bool(), torch.finfo(bias.dtype).min)
        mixed = torch.nn.functional.scaled_dot_product_attention(
            queries, keys, values, bias, scale=self._scale
        )
        return mixed.transpose(1, 2).flatten(2), None


def _against(content: torch.Tensor, table: torch.Tensor, distances: torch.Tensor) -> torch.Tensor:
    """Each token's product with the position at which every other token stands from it."""
    positions = table.shape[-1]
    index = (distances + positions // 2).clamp(0, positions - 1)
    first, last = int(index.min()), int(index.max())
    scores = content @ table[:, :, first : last + 1]
    return scores.gather(-1, (index - first).expand(*scores.shape[:2], -1, -1))
