"""Models that label or score a pair of texts."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from threading import Barrier
from typing import TypeVar

import torch
import transformers

from amicus.process_state import per_process
from amicus.tools.models.base import LocalModel
from amicus.tools.models.batcher import Batcher, batches

Pair = tuple[str, str]
Batch = TypeVar("Batch")
Result = TypeVar("Result")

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

    def _classify(self, pairs: list[Pair]) -> list[list[dict[str, float]]]:
        """For each window of each pair: its labels' probabilities, or the one raw score of a regressor."""
        windows = [list(chain(*self.paired_windows(*pair, self.window - _MARGIN))) for pair in pairs]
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


def map_in_parallel(run: Callable[[Batch], Result], batches: Sequence[Batch]) -> list[Result]:
    """Applies a function to each batch, in as many threads as torch would use, starting in order.

    By default torch spreads each small step of one batch over all cores. If another process takes a core,
    every step waits for it, so on a CPU it is faster to give each batch one thread.
    """
    count = torch.get_num_threads()
    # So few batches would leave most of the cores idle.
    if count == 1 or 2 * len(batches) <= count:
        return list(map(run, batches))
    return list(_thread_pool(count).map(run, batches))


@per_process
def _thread_pool(count: int) -> ThreadPoolExecutor:
    pool, all_started = ThreadPoolExecutor(count, thread_name_prefix="amicus-batch"), Barrier(count)

    def use_one_core(_: int) -> None:
        all_started.wait()
        # A thread takes the process's default on first use, which would undo its own setting.
        torch.get_num_threads()
        torch.set_num_threads(1)

    list(pool.map(use_one_core, range(count)))
    # That also changed the default for later threads, which may be the user's.
    torch.set_num_threads(count)
    return pool
