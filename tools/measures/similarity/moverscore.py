"""MoverScore (Zhao et al., 2019): one minus the earth mover's distance between two texts' words.

It is the form for single words, as in the authors' `moverscore_v2`: a word is its first token's vector,
its weight is its inverse document frequency, and punctuation has none.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from amicus.tools.text.segments import sentences

if TYPE_CHECKING:
    from amicus.tools.models.encoder import Encoder, Vectors

# Up to this many pairs of words the linear program is solved. Beyond, texts become `POINTS` equal weights.
_EXACT_PAIRS = 20_000
POINTS = 1500


class Words(NamedTuple):
    """A text's word embeddings as unit vectors, with weights that add up to 1."""

    vectors: "Vectors"
    weights: np.ndarray


def best_score(
    encoder: "Encoder", texts: Sequence[str], vectors: Sequence["Vectors"], corpus: Sequence[str]
) -> tuple[float, bool] | None:
    """The first text's best MoverScore against the others, and whether it is exact. None without words."""
    documents = tuple(corpus or (sentence.text for text in texts for sentence in sentences(text)))
    counts = _frequencies(encoder, documents)
    # Among an item's few sentences a word that both texts have may be in all, and must not weigh nothing.
    floor = 0 if corpus else 1

    def weighted_words(text: str, states: "Vectors") -> Words | None:
        starts = _word_starts(encoder, text)
        idf = floor + np.log(
            (len(documents) + 1) / np.array([counts[token] + 1 for token in starts.values()])
        )
        weights = idf if idf.any() else np.ones(len(idf))
        return Words(states[list(starts)], weights / weights.sum()) if starts else None

    output, *targets = map(weighted_words, texts, vectors)
    found = [earth_movers_distance(output, target) for target in targets if output and target]
    return max(((1 - cost, exact) for cost, exact in found), default=None)


def earth_movers_distance(one: Words, other: Words) -> tuple[float, bool]:
    """The least cost of moving one text's word weights onto the other's, and whether it is exact."""
    # SciPy takes long to import, and most runs never come here.
    from scipy import optimize, sparse

    rows, columns = len(one.weights), len(other.weights)
    if rows * columns > _EXACT_PAIRS:
        costs = _costs(_sample_points(one), _sample_points(other))
        return float(costs[optimize.linear_sum_assignment(costs)].mean()), False
    leaving = sparse.kron(sparse.eye(rows), np.ones((1, columns)))
    arriving = sparse.kron(np.ones((1, rows)), sparse.eye(columns))
    # The last sum follows from the others, and by rounding could contradict them.
    sums, weights = sparse.vstack([leaving, arriving], "csr")[:-1], np.append(one.weights, other.weights)[:-1]
    return float(
        optimize.linprog(_costs(one.vectors, other.vectors).ravel(), A_eq=sums, b_eq=weights).fun
    ), True


def _costs(one: "Vectors", other: "Vectors") -> np.ndarray:
    first, second = one.astype(float), other.astype(float)
    squares = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.asarray(np.sqrt(squares.clip(0)))


def _sample_points(words: Words) -> "Vectors":
    """Samples a long text's words at even steps of their cumulative weight."""
    return words.vectors[np.searchsorted(words.weights.cumsum(), (np.arange(POINTS) + 0.5) / POINTS)]


@lru_cache(4)
def _frequencies(encoder: "Encoder", documents: tuple[str, ...]) -> Counter[int]:
    return Counter(token for document in documents for token in set(encoder.tokens(document)))


def _word_starts(encoder: "Encoder", text: str) -> dict[int, int]:
    """Each word's first token, by its row in `embed_tokens`, whose windows these are."""
    starts, row = {}, 1
    for window in encoder.windows(text, encoder.window - 8):
        encoded = encoder.tokenizer(window, add_special_tokens=False, split_special_tokens=True)
        for word in dict.fromkeys(encoded.word_ids()):
            if any(map(str.isalnum, window[slice(*encoded.word_to_chars(word))])):
                first = encoded.word_to_tokens(word).start
                starts[row + first] = encoded.input_ids[first]
        row += len(encoded.input_ids)
    return starts
