"""Models that label or score a pair of texts."""

from itertools import chain

import torch
import transformers

from amicus.tools.models.base import LocalModel
from amicus.tools.models.batcher import Batcher, batches
from amicus.tools.models.cpu_threads import map_in_parallel

Pair = tuple[str, str]

# Room for special tokens, and for a window that gains a token or two at its cut ends.
_MARGIN = 12
# In tokens. On a CPU, larger batches only add padding and overflow the processor's cache.
_CPU_BATCH, _OTHER_BATCH = 256, 4096
# In characters: enough batches to keep a thread busy while the others finish theirs.
_FOR_A_THREAD = 10_000


class Classifier(LocalModel):
    """A sequence classification model, such as an NLI model or a reranker."""

    def __init__(self, name: str, precision: str) -> None:
        super().__init__(name, precision, transformers.AutoModelForSequenceClassification)
        room = _FOR_A_THREAD * torch.get_num_threads()
        self.classify = Batcher(self._classify, lambda pair: len(pair[0]) + len(pair[1]), room)

    def _windows(self, first: str, second: str) -> list[Pair]:
        room = self.window - _MARGIN
        seconds = self.windows(second, max(room // 2, room - len(self.tokens(first))))
        return [(a, b) for b in seconds for a in self.windows(first, max(room - len(self.tokens(b)), 1))]

    def _classify(self, pairs: list[Pair]) -> list[list[dict[str, float]]]:
        """For each window of each pair: its labels' probabilities, or the one raw score of a regressor."""
        windows = [self._windows(*pair) for pair in pairs]
        encoded = {w: self.tokenizer(*w, split_special_tokens=True) for pair in windows for w in pair}
        sizes = {window: len(each.input_ids) for window, each in encoded.items()}
        # Longest first, so that the threads end together.
        order = sorted(sizes, key=sizes.__getitem__, reverse=True)
        on_cpu = self.device.type == "cpu"
        padded = [
            self.tokenizer.pad([encoded[window] for window in batch], return_tensors="pt")
            for batch in batches(order, sizes.__getitem__, _CPU_BATCH if on_cpu else _OTHER_BATCH)
        ]
        results = map_in_parallel(self._label, padded) if on_cpu else map(self._label, padded)
        labelled = dict(zip(order, chain.from_iterable(results), strict=True))
        return [[labelled[window] for window in pair] for pair in windows]

    @torch.inference_mode()
    def _label(self, batch: transformers.BatchEncoding) -> list[dict[str, float]]:
        logits, labels = self.network(**batch.to(self.device)).logits, self.network.config.id2label
        rows = (logits.softmax(-1) if logits.shape[1] > 1 else logits).tolist()
        return [{labels[i]: value for i, value in enumerate(row)} for row in rows]
