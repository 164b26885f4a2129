"""Models that say how likely each token of a target is, given a source. A source is read once."""

import itertools
from collections import OrderedDict
from typing import Any, NamedTuple

import torch

from amicus.tools.models.base import LocalModel
from amicus.tools.models.batcher import Batcher

_KEPT_TOKENS = 4096
_MARGIN = 8


class ScoredToken(NamedTuple):
    """A token's characters in the target, and its log-probability. Special tokens have no characters."""

    start: int
    end: int
    logprob: float


class EncodedSource(NamedTuple):
    """A source after the model has processed it: its KV cache, and its last states or logits."""

    tokens: int
    cache: Any
    states: torch.Tensor


class TokenScorer(LocalModel):
    """Gives each token of a target its best log-probability over the windows of the source."""

    def __init__(self, name: str, precision: str, auto_class: Any) -> None:
        super().__init__(name, precision, auto_class)
        self._sources: OrderedDict[str, EncodedSource] = OrderedDict()
        self.score = Batcher(
            self._score,
            lambda job: len(job[1]) + 16,
            room=2400,
            order=lambda job: (job[0], len(job[1])),
            keep=256,
        )

    def source_windows(self, source: str) -> list[str]:
        raise NotImplementedError

    def read(self, source: str) -> EncodedSource:
        raise NotImplementedError

    def encode(self, target: str) -> Any:
        raise NotImplementedError

    def logits(self, source: EncodedSource, targets: dict[str, torch.Tensor]) -> torch.Tensor:
        """The logits that predict each target token."""
        raise NotImplementedError

    @property
    def target_room(self) -> int:
        return self.window - _MARGIN

    @torch.inference_mode()
    def _score(self, jobs: list[tuple[str, str]]) -> list[list[ScoredToken]]:
        return [
            scored
            for source, group in itertools.groupby(jobs, key=lambda job: job[0])
            for scored in self._given(source, [target for _, target in group])
        ]

    def _given(self, source: str, targets: list[str]) -> list[list[ScoredToken]]:
        pieces = []
        for owner, target in enumerate(targets):
            windows = self.windows(target, self.target_room)
            offsets = itertools.accumulate(map(len, windows), initial=0)
            pieces += [
                (owner, offset, self.encode(text)) for offset, text in zip(offsets, windows, strict=False)
            ]
        results: list[list[ScoredToken]] = [[] for _ in targets]
        # The windows of a long target go one by one, since their logits fill memory.
        for batch in [pieces] if len(pieces) == len(targets) else [[piece] for piece in pieces]:
            padded = self.pad([encoded.input_ids for _, _, encoded in batch])
            each = [
                self._logprobs(self._cached_source(window), padded) for window in self.source_windows(source)
            ]
            for (owner, offset, encoded), row in zip(batch, torch.stack(each).amax(0).tolist(), strict=True):
                spans = zip(encoded.offset_mapping, row, strict=False)
                results[owner] += [ScoredToken(offset + start, offset + end, p) for (start, end), p in spans]
        return results

    def _logprobs(self, source: EncodedSource, targets: dict[str, torch.Tensor]) -> torch.Tensor:
        logits = self.logits(source, targets).float()
        return logits.gather(-1, targets["input_ids"][..., None])[..., 0] - logits.logsumexp(-1)

    def _cached_source(self, window: str) -> EncodedSource:
        source = self._sources[window] = self._sources.get(window) or self.read(window)
        self._sources.move_to_end(window)
        while len(self._sources) > 1 and sum(kept.tokens for kept in self._sources.values()) > _KEPT_TOKENS:
            self._sources.popitem(last=False)
        return source
