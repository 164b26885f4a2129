"""MoverScore, against direct computations."""

import math

import numpy as np
import pytest
import torch
import transformers
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from amicus import InputError
from amicus.tools.base import identity
from amicus.tools.measures.similarity import moverscore
from amicus.tools.models.hub import fetch
from amicus.tools.registry import find_tool

ON = {"moverscore": True}
MINI = "sentence-transformers/all-MiniLM-L6-v2"
REFERENCE = "There are 40 rooms in the new museum."


def cloud(random, size):
    vectors, copies = random.normal(size=(size, 8)), random.integers(1, 5, size)
    return moverscore.Words(
        vectors / np.linalg.norm(vectors, axis=1, keepdims=True), copies / copies.sum()
    ), copies


def by_assignment(one, ours, other, theirs):
    """With whole weights, the cheapest transport is the cheapest matching of copies."""
    costs = cdist(one.repeat(ours * theirs.sum(), axis=0), other.repeat(theirs * ours.sum(), axis=0))
    return costs[linear_sum_assignment(costs)].mean()


@pytest.mark.parametrize("sizes", [(1, 1), (1, 6), (5, 3), (7, 7)])
def test_the_distance_is_that_of_the_cheapest_transport(sizes):
    random = np.random.default_rng(sum(sizes))
    (one, ours), (other, theirs) = (cloud(random, size) for size in sizes)
    expected = by_assignment(one.vectors, ours, other.vectors, theirs)
    assert moverscore.earth_movers_distance(one, other) == (pytest.approx(expected), True)


def test_the_estimate_is_close_to_the_exact_distance(monkeypatch):
    random = np.random.default_rng(0)
    one, other = cloud(random, 40)[0], cloud(random, 90)[0]
    exact, _ = moverscore.earth_movers_distance(one, other)
    monkeypatch.setattr(moverscore, "_EXACT_PAIRS", 0)
    assert moverscore.earth_movers_distance(one, other) == (pytest.approx(exact, abs=0.002), False)


def test_texts_whose_pairs_would_not_fit_in_memory_are_scored():
    words, _ = cloud(np.random.default_rng(0), 300_000)
    assert moverscore.earth_movers_distance(words, words) == (pytest.approx(0, abs=1e-6), False)


def test_an_added_option_counts_for_a_tools_identity_only_once_it_is_set():
    assert identity(find_tool("similarity")).keys() == {"version", "model", "layer", "sentence_model"}
    assert identity(find_tool("similarity", {"similarity": ON}))["moverscore"]


def test_a_corpus_is_not_ignored_in_silence():
    with pytest.raises(InputError, match="needs `moverscore`"):
        find_tool("similarity", {"similarity": {"corpus": ["a"]}})


@pytest.mark.models
def test_words_are_weighed_by_the_corpus_without_punctuation_or_later_pieces(measure):
    tokenizer, network = (
        kind.from_pretrained(fetch(MINI)) for kind in (transformers.AutoTokenizer, transformers.AutoModel)
    )
    # Of 3 documents, "the" is in all, "museum" in one and other words in none: weights of 0, 1 and 2 log 2.
    corpus, copies = ["The museum.", "The cat.", "The dog."], {"the": 0, "museum": 1}

    def weighted_words(text):
        encoded = tokenizer(text, return_tensors="pt")
        states = torch.nn.functional.normalize(network(**encoded).last_hidden_state[0], dim=-1)
        return states.detach().numpy(), np.array([copies.get(t, 2) * t.isalnum() for t in encoded.tokens()])

    output = "The Karsund museum, they say, has forty rooms."
    evidence = measure(
        f"similarity:{MINI}", options=ON | {"corpus": corpus}, output=output, reference=REFERENCE
    )
    expected = 1 - by_assignment(*weighted_words(output), *weighted_words(REFERENCE))
    assert evidence.details["moverscore"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.models
def test_it_follows_meaning_and_changes_nothing_else(measure):
    outputs = REFERENCE, "The museum has forty rooms.", "I like jam on toast."
    found = [measure("similarity", options=ON, output=output, reference=REFERENCE) for output in outputs]
    same, close, far = (evidence.details.pop("moverscore") for evidence in found)
    assert math.isclose(same, 1, abs_tol=1e-3) and same > close > far
    plain = measure("similarity", output=outputs[1], reference=REFERENCE)
    assert (plain.value, plain.details) == (found[1].value, found[1].details)


@pytest.mark.models
def test_a_long_text_is_read_to_its_end_and_the_estimate_is_announced(measure):
    shelves = " ".join(f"Shelf {n} holds old maps." for n in range(120))
    same, other = (
        measure(
            f"similarity:{MINI}", options=ON, output=f"{shelves} {end}", reference=f"{shelves} {REFERENCE}"
        )
        for end in (REFERENCE, "I like jam on toast.")
    )
    assert same.details["moverscore"] > 0.999 > other.details["moverscore"] and "estimated" in same.note
