"""Causal language models as scorers, as in GPTScore."""

import copy
from typing import Any

import torch
import transformers

from amicus.tools.models.token_scorer import EncodedSource, TokenScorer


class CausalScorer(TokenScorer):
    """Scores a target's tokens as the continuation of a source."""

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForCausalLM)

    @property
    def target_room(self) -> int:
        return min(self.window // 2 - 8, 1000)

    def source_windows(self, source: str) -> list[str]:
        """Only the source's last window, which is the one that the target continues."""
        return self.windows(source, self.target_room)[-1:]

    def encode(self, target: str) -> Any:
        return self.tokenizer(
            target, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )

    def read(self, source: str) -> EncodedSource:
        ids = torch.tensor([[self.tokenizer.eos_token_id, *self.tokens(source)]], device=self.device)
        output = self.network(ids, use_cache=True, logits_to_keep=1)
        return EncodedSource(ids.shape[1], output.cache, output.logits)

    def logits(self, source: EncodedSource, targets: dict[str, torch.Tensor]) -> torch.Tensor:
        ids = targets["input_ids"]
        # Each target gets a copy. Unlike keys and values, this also holds a hybrid model's recurrent states.
        cache = copy.deepcopy(source.cache)
        cache.reorder_cache(ids.new_zeros(len(ids)))
        # Padding is on the right, where a causal model never looks.
        later = self.network(ids, cache=cache).logits
        return torch.cat([source.states.expand(len(ids), -1, -1), later[:, :-1]], dim=1)
