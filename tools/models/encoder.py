"""Models that turn text into vectors."""

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from amicus.tools.models.base import LocalModel
from amicus.tools.models.batcher import Batcher

Vectors = NDArray[np.float32]


class Encoder(LocalModel):
    """`embed` gives a text one unit vector. `embed_tokens` gives one for each token, at a chosen layer."""

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModel)
        self.embed = Batcher(self._embed, len, room=8000, keep=8192)
        self.embed_tokens = Batcher(self._embed_tokens, lambda job: len(job[0]), room=6000, keep=128)

    @torch.inference_mode()
    def _states(self, texts: list[str], layer: int | None) -> list[list[torch.Tensor]]:
        """For each text, the states of each of its windows."""
        windows = [self.windows(text, self.window - 8) for text in texts]
        rows = self.tokenizer([w for text in windows for w in text], split_special_tokens=True).input_ids
        states = []
        for start in range(0, len(rows), 64):
            batch = rows[start : start + 64]
            output = self.network(**self.pad(batch), output_hidden_states=layer is not None)
            chosen = output.last_hidden_state if layer is None else output.hidden_states[layer]
            states += [state[: len(row)].float().cpu() for state, row in zip(chosen, batch, strict=True)]
        each = iter(states)
        return [[next(each) for _ in text] for text in windows]

    def _embed(self, texts: list[str]) -> list[Vectors]:
        return [_unit(torch.cat(windows).mean(0)) for windows in self._states(texts, None)]

    def _embed_tokens(self, jobs: list[tuple[str, int | None]]) -> list[Vectors]:
        """One vector for each token of each text, including the special tokens at its ends."""
        found = {}
        for layer in {layer for _, layer in jobs}:
            texts = [text for text, wanted in jobs if wanted == layer]
            for text, windows in zip(texts, self._states(texts, layer), strict=True):
                inner = [window[1:-1] for window in windows]
                found[text, layer] = _unit(torch.cat([windows[0][:1], *inner, windows[-1][-1:]]))
        return [found[job] for job in jobs]


def _unit(vectors: torch.Tensor) -> Vectors:
    return torch.nn.functional.normalize(vectors, dim=-1).numpy()
