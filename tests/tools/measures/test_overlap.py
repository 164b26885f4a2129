import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from amicus.tools.measures.overlap import rouge_l, rouge_n

texts = st.lists(st.sampled_from(["the", "cat", "sat", "on", "mat", "7"]), min_size=1, max_size=30)


@given(texts, texts)
def test_rouge_equals_the_rouge_score_package(output, target):
    theirs = RougeScorer(["rouge1", "rouge2", "rougeL"]).score(" ".join(target), " ".join(output))
    ours = [rouge_n(output, target, 1), rouge_n(output, target, 2), rouge_l(output, target)]
    assert ours == pytest.approx([score.fmeasure for score in theirs.values()])


def test_the_best_reference_counts(measure):
    output, close = "A cat sat on the mat.", "The cat sat on a mat."
    details = measure("overlap", output=output, reference=["Rain fell.", close]).details
    assert details["chrf"] == pytest.approx(sacrebleu.sentence_chrf(output, [close]).score / 100)
    assert details["rouge1"] == 1


def test_sentence_matching_ignores_order(measure):
    details = measure("overlap", output="Rain fell. Cats sat.", reference="Cats sat. Rain fell.").details
    assert details["smart"] == 1 > details["rougeL"]


def test_repetition_and_new_wording_are_pointed_at(measure):
    output = "The cat sat down. The cat sat down. Zebras gallop across dusty plains."
    evidence = measure("overlap", input="The cat sat down.", output=output)
    assert [finding.start for finding in evidence.findings] == [36, 18]
    assert all(finding.doubt and not finding.fault for finding in evidence.findings)


def test_a_claim_that_rests_on_the_writers_own_turn_is_doubted(measure):
    turns = [
        {"role": "user", "content": "Can I swim?"},
        {"role": "assistant", "content": "We have a heated pool."},
        {"role": "user", "content": "Really?"},
    ]
    output = "Breakfast is included. The pool is heated."
    (finding,) = measure("overlap", input=turns, context=["Breakfast is included."], output=output).findings
    assert (finding.text, finding.doubt) == ("The pool is heated.", True)
    assert not measure("overlap", input=turns, context=[output], output=output).findings


def test_sentences_are_matched_in_a_long_reference(measure):
    lines = [f"Ship {n} left the harbour." for n in range(150)]
    assert measure("overlap", output=" ".join(lines), reference=" ".join(lines[::-1])).details["smart"] == 1


def test_chinese_and_empty_outputs(measure):
    assert measure("overlap", input="今天下雨，我们不去了。", output="今天下雨。").value == 1
    assert measure("overlap", input="Text.", output="").value is None
