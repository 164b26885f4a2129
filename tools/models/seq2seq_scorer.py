"""Sequence-to-sequence models as scorers, as in BARTScore."""

from typing import Any

import torch
import transformers

from amicus.tools.models.token_scorer import EncodedSource, TokenScorer


class Seq2SeqScorer(TokenScorer):
    """Scores a target's tokens with the decoder, given a source for the encoder."""

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForSeq2SeqLM)

    def source_windows(self, source: str) -> list[str]:
        return self.windows(source, self.target_room)

    def encode(self, target: str) -> Any:
        return self.tokenizer(target, split_special_tokens=True, return_offsets_mapping=True)

    def read(self, source: str) -> EncodedSource:
        ids = self.pad([self.encode(source).input_ids])["input_ids"]
        # One decoder step projects the source for cross-attention, which costs a sixth of encoding it.
        output = self.network(input_ids=ids, decoder_input_ids=self._start(1), use_cache=True)
        return EncodedSource(
            ids.shape[1], output.cache.cross_attention_cache, output.encoder_last_hidden_state
        )

    def logits(self, source: EncodedSource, targets: dict[str, torch.Tensor]) -> torch.Tensor:
        ids = targets["input_ids"]
        cross = transformers.DynamicCache()
        for index, layer in enumerate(source.cache.layers):
            cross.update(
                layer.keys.expand(len(ids), -1, -1, -1), layer.values.expand(len(ids), -1, -1, -1), index
            )
        output = self.network(
            encoder_outputs=(source.states.expand(len(ids), -1, -1),),
            decoder_input_ids=torch.cat([self._start(len(ids)), ids[:, :-1]], dim=1),
            cache=transformers.EncoderDecoderCache(transformers.DynamicCache(), cross),
        )
        return torch.as_tensor(output.logits)

    def _start(self, batch: int) -> torch.Tensor:
        return torch.full((batch, 1), self.network.config.decoder_start_token_id, device=self.device)
