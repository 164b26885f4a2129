"""A faster form of DeBERTa's relative attention, with the same result.

Transformers projects all 512 relative positions in every call, copies them for each text of the
batch and multiplies by all of them, which is near half of the model's time. Here they are projected
once, and only the distances that occur are used.
"""

from functools import partial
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
        attention = layer.attention.self
        table = encoder.get_rel_embedding()[None, : 2 * attention.pos_ebd_size]
        keys, queries = (
            attention.transpose_for_scores(project(table), attention.num_attention_heads).mT.contiguous()
            for project in (attention.key_proj, attention.query_proj)
        )
        attention.disentangled_attention_bias = partial(_bias, keys, queries)
    if type(network).__name__.endswith("ForSequenceClassification"):
        # The label is read from the first token, so the last feed-forward layer can skip the others.
        encoder.layer[-1].attention.register_forward_hook(
            lambda _, __, result: (result[0][:, :1], *result[1:])
        )


def _bias(
    position_keys: torch.Tensor,
    position_queries: torch.Tensor,
    queries: torch.Tensor,
    keys: torch.Tensor,
    distances: torch.Tensor,
    _table: torch.Tensor,
    terms: int,
) -> torch.Tensor:
    heads, width, positions = position_keys.shape
    length = queries.shape[1]

    def against(content: torch.Tensor, table: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
        index = (offsets.reshape(length, length) + positions // 2).clamp(0, positions - 1)
        first, last = int(index.min()), int(index.max())
        by_head = content.view(-1, heads, length, width).transpose(0, 1).reshape(heads, -1, width)
        scores = (by_head @ table[:, :, first : last + 1]).view(heads, -1, length, last + 1 - first)
        return scores.gather(-1, (index - first).expand(heads, scores.shape[1], -1, -1))

    both = against(queries, position_keys, distances).add_(against(keys, position_queries, -distances).mT)
    return both.div_((width * terms) ** 0.5).transpose(0, 1).reshape(-1, length, length)
