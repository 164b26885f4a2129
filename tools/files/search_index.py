"""Ranks passages by BM25. Each file has its own index, so any set of files can be searched together."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import log
from operator import itemgetter
from typing import TYPE_CHECKING

from amicus.tools.files.search_terms import spaced_figures, terms
from amicus.tools.text.segments import STOP_WORDS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# BM25's usual saturation, and a mild penalty for length.
_K1, _B = 1.2, 0.5
# What a pair of adjacent terms and a term in a heading add, where a term counts 1.
_PAIR_WEIGHT, _HEADING_WEIGHT = 0.6, 0.7
_HEADING = hash("heading")
_MAX_QUERY_TERMS = 100


class SearchIndex:
    """The terms and pairs of terms of some texts, each given with its headings. It never changes."""

    def __init__(self, texts: Iterable[tuple[str, str]]) -> None:
        import numpy as np

        keys, counts, lengths = array("q"), [], []
        for text, heading in texts:
            body, title, before = terms(text), terms(heading), len(keys)
            keys.extend([*body, *_pairs(body), *spaced_figures(text), *_in_heading([*title, *_pairs(title)])])
            counts.append(len(keys) - before)
            lengths.append(len(body))
        order = np.argsort(np.asarray(keys))
        self._keys = np.asarray(keys)[order]
        self._texts = np.repeat(np.arange(len(counts), dtype=np.int32), counts)[order]
        self.lengths = np.array(lengths)

    def holders(self, keys: NDArray[np.int64]) -> list[tuple[int, NDArray[np.int32]]]:
        """For each key that occurs, its position in `keys` and the number of the text at each occurrence."""
        starts, ends = self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right")
        return [(int(at), self._texts[starts[at] : ends[at]]) for at in (ends > starts).nonzero()[0]]


def search(indexes: Sequence[SearchIndex], query: str, most: int) -> list[tuple[int, int]]:
    """The best texts first, each as the position of its index and its number in that index."""
    import numpy as np

    weights = _query_keys(query)
    if not (weights and any(len(index.lengths) for index in indexes)):
        return []
    keys, lengths = np.array(list(weights), np.int64), np.concatenate([index.lengths for index in indexes])
    firsts = np.cumsum([0, *(len(index.lengths) for index in indexes)])
    occurrences: list[list[NDArray[np.int32]]] = [[] for _ in keys]
    for index, first in zip(indexes, firsts, strict=False):
        for at, texts in index.holders(keys):
            occurrences[at].append(texts + first)
    damping = _K1 * (1 - _B + _B * lengths / max(lengths.mean(), 1))
    scores = np.zeros(len(lengths))
    for weight, found in filter(itemgetter(1), zip(weights.values(), occurrences, strict=True)):
        texts, counts = np.unique(np.concatenate(found), return_counts=True)
        rarity = log(1 + (len(lengths) - len(texts) + 0.5) / (len(texts) + 0.5))
        scores[texts] += weight * rarity * counts / (counts + damping[texts])
    # A text far behind the best shares only common words with the query, and would cost tokens.
    best = [at for at in np.argsort(-scores, kind="stable")[:most] if scores[at] > scores.max() / 4]
    owners = firsts.searchsorted(best, "right") - 1
    return [(int(owner), int(at - firsts[owner])) for owner, at in zip(owners, best, strict=True)]


def _query_keys(query: str) -> dict[int, float]:
    """The keys to look for, each with its weight. Stop words count only beside another word, or alone."""
    words, stops = terms(query)[:_MAX_QUERY_TERMS], set(terms(" ".join(STOP_WORDS)))
    stops = set() if stops.issuperset(words) else stops
    weights = dict.fromkeys([*(word for word in words if word not in stops), *spaced_figures(query)], 1.0)
    for pair in pairwise(words):
        if not stops.issuperset(pair):
            weights[hash(pair)] = _PAIR_WEIGHT / (1 if stops.isdisjoint(pair) else 3)
    in_heading = zip(_in_heading(weights), weights.values(), strict=True)
    return weights | {key: weight * _HEADING_WEIGHT for key, weight in in_heading}


def _pairs(keys: Sequence[int]) -> Iterable[int]:
    return map(hash, pairwise(keys))


def _in_heading(keys: Iterable[int]) -> list[int]:
    return [key ^ _HEADING for key in keys]
