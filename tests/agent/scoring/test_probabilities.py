"""However a value is cut into tokens, and whatever follows it, its point keeps its own probability."""

import math
from itertools import pairwise

import msgspec
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from amicus.agent.models.logprobs import Token
from amicus.agent.models.reply_format import ReplyFormat, Slot
from amicus.agent.scoring.probabilities import read_probabilities
from amicus.agent.scoring.scores import read_scores
from amicus.events import Reply
from amicus.scale import Scale

DISTINCT = ["1-5", "pass/fail", "yes/no", "n/a,partly,fully", "not supported,supported", "差,良好"]
OVERLAPPING = ["0-10", "0-100", "-2-2", "0,0.5,1", "bad,good,good enough", "very bad,bad,good,very good"]
ENDINGS = ["", "\n", ".", "**", " because it is so", " (as shown)", "\r\nIt has 10 faults.", "\n> Score: 1"]
LEAD = b"It makes 4 good points.\nScore[quality]:"


def token(piece, alternatives=None):
    listed = [
        {"bytes": list(p), "logprob": math.log(share)} for p, share in (alternatives or {piece: 1}).items()
    ]
    return Token(bytes=list(piece), logprob=0, top_logprobs=msgspec.Raw(msgspec.json.encode(listed)))


def probabilities_of(tokens, scale):
    text = b"".join(bytes(each.bytes) for each in tokens).decode()
    return read_probabilities(text, tokens, ReplyFormat((Slot("quality", scale),))).get("quality")


@st.composite
def verdicts(draw, scales):
    """A scale, the stated point, a rival, and the pieces of the text from the stated value on."""
    scale = Scale.model_validate(draw(st.sampled_from(scales)))
    stated, rival = draw(st.lists(st.sampled_from(list(scale.points)), min_size=2, max_size=2, unique=True))
    text = f" {stated}{draw(st.sampled_from(ENDINGS))}".encode()
    cuts = sorted({0, len(text), *draw(st.sets(st.integers(1, len(text))))})
    return scale, stated, rival, [text[start:end] for start, end in pairwise(cuts)]


@given(verdicts(DISTINCT + OVERLAPPING), st.floats(0.05, 0.95))
def test_the_stated_point_keeps_its_own_probability(verdict, share):
    scale, stated, rival, (first, *rest) = verdict
    fork = token(first, {first: share, f" {rival}\n".encode(): 1 - share})
    odds = probabilities_of([token(LEAD), fork, *map(token, rest)], scale)
    assert odds == pytest.approx({stated: share, rival: 1 - share})


@given(verdicts(DISTINCT + OVERLAPPING), st.integers(1, 4), st.floats(0.05, 0.95))
def test_the_start_of_a_rival_is_given_to_no_other_point(verdict, length, share):
    scale, stated, rival, (first, *rest) = verdict
    begun = b" " + rival.encode()[:length]
    assume(not begun.startswith(first))
    fork = token(first, {first: share, begun: 1 - share})
    odds = probabilities_of([token(LEAD), fork, *map(token, rest)], scale)
    if [s for s in scale.spellings if f" {s}".encode().startswith(begun)] == [rival]:
        assert odds == pytest.approx({stated: share, rival: 1 - share})
    else:
        # The prefix could become several points, so there may be no distribution at all.
        assert odds is None or odds.keys() <= {stated, rival, begun.decode(errors="ignore").strip()}


@given(verdicts(DISTINCT))
def test_doubt_after_the_value_is_not_doubt_about_it(verdict):
    scale, stated, rival, _ = verdict
    after = token(b"\n", {b"\n": 0.5, f" {rival}".encode(): 0.5})
    assert probabilities_of([token(LEAD), token(f" {stated}".encode()), after], scale) == {stated: 1}


@pytest.mark.parametrize("written", DISTINCT + OVERLAPPING)
def test_whole_labels_as_the_embedded_judge_reports_them(written):
    scale = Scale.model_validate(written)
    even = {f" {label}".encode(): 1 / len(scale.points) for label in scale.points}
    for piece in list(even)[:12]:
        odds = probabilities_of([token(LEAD), token(piece, even)], scale)
        assert odds == pytest.approx(dict.fromkeys(scale.points, 1 / len(scale.points)))


def test_recorded_odds_that_leave_out_the_stated_point_are_ignored():
    form = ReplyFormat((Slot("quality", Scale.model_validate("pass/fail")),))
    score = read_scores(Reply(text="Score: fail", odds={"quality": {"pass": 1}}), form).scores["quality"]
    assert (score.value, score.method) == (0, "single")


def test_ranks_stay_a_ranking_whatever_their_odds():
    form = ReplyFormat(tuple(Slot(letter, Scale.model_validate("1-3"), "Rank") for letter in "ABC"))
    odds = {"A": {"1": 0.4, "2": 0.25, "3": 0.35}, "B": {"2": 0.6, "1": 0.4}}
    scores = read_scores(Reply(text="Rank[A]: 1\nRank[B]: 2\nRank[C]: 3", odds=odds), form).scores
    assert [score.value for score in scores.values()] == [1, 2, 3]
