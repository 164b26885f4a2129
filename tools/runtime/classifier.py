"""Models that label or score a pair of texts."""

import torch
import transformers

from amicus.tools.runtime.batching import Batcher
from amicus.tools.runtime.model import Model

# Room for special tokens, and for a window that gains a token or two at its cut ends.
_MARGIN = 12


class Classifier(Model):
    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForSequenceClassification)
        # On a CPU, larger batches only add padding and overflow the processor's cache.
        room = 1600 if self.device.type == "cpu" else 16000
        self.classify = Batcher(self._classify, lambda pair: len(pair[0]) + len(pair[1]), room)

    def _windows(self, first: str, second: str) -> list[tuple[str, str]]:
        room = self.window - _MARGIN
        seconds = self.windows(second, max(room // 2, room - len(self.tokens(first))))
        return [(a, b) for b in seconds for a in self.windows(first, max(room - len(self.tokens(b)), 1))]

    @torch.inference_mode()
    def _classify(self, pairs: list[tuple[str, str]]) -> list[list[dict[str, float]]]:
        """For each window of each pair: its labels' probabilities, or the one raw score of a regressor."""
        windows = [self._windows(*pair) for pair in pairs]
        flat = [window for pair in windows for window in pair]
        rows: list[list[float]] = []
        for start in range(0, len(flat), 32):
            firsts, seconds = zip(*flat[start : start + 32], strict=True)
            encoded = self.tokenizer(
                list(firsts), list(seconds), padding=True, split_special_tokens=True, return_tensors="pt"
            )
            logits = self.network(**encoded.to(self.device)).logits
            rows += (logits.softmax(-1) if logits.shape[1] > 1 else logits).tolist()
        labels = self.network.config.id2label
        labelled = ({labels[i]: value for i, value in enumerate(row)} for row in rows)
        return [[next(labelled) for _ in pair] for pair in windows]
