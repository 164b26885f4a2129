import io
import re

import pytest
from support.endpoint import output_of, spell

from amicus import InputError
from amicus.eval_runs.results.run import Run
from amicus.eval_runs.store.reviews import Review, reviews_of, save_review
from amicus.eval_runs.studies.review.pair_labels import pair_labels
from amicus.eval_runs.studies.review.queue import queue
from amicus.eval_runs.studies.review.shown_pair import ShownPair
from amicus.evidence import Evidence

ROWS = [
    {
        "id": f"secret{n}",
        "input": f"Q{n}",
        "output_a": f"good {n}",
        "output_b": f"poor {n}",
        "system_a": "secret-x",
        "system_b": "secret-y",
    }
    for n in range(12)
]


@pytest.fixture
def compare(make_judge, endpoint):
    """The judge prefers the good output, and is the less sure of it the higher its number."""

    def script(body):
        word, number = output_of(body, "output_A").split()
        doubt = 0.02 * (int(number) + 1)
        winner, loser = (" A", " B") if word == "good" else (" B", " A")
        return spell("Sound work.\nWinner:", (winner, {winner: 1 - doubt, loser: doubt}))

    def run(rows=ROWS):
        endpoint.script = script
        make_judge(mode="plain").compare(rows, out="run", debias="none")
        return Run("run")

    return run


@pytest.fixture
def review(amicus, monkeypatch):
    def sit(typed, *flags):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return amicus("review", "run", "--reviewer", "ann", *flags)

    return sit


def choose(run, number, winner, reviewer="ann", **fields):
    save_review(run, Review(item=f"secret{number}", reviewer=reviewer, winner=winner, **fields))


def test_the_least_certain_pairs_come_first(compare):
    entries = queue(compare(), "ann")
    assert [entry.random for entry in entries] == [False, False, False, True] * 3
    doubtful = [int(entry.id.removeprefix("secret")) for entry in entries if not entry.random]
    assert doubtful == sorted(doubtful, reverse=True)


def test_the_output_that_was_shown_as_a_is_the_one_that_is_stored(compare, review):
    run = compare()
    result = review("\nc\n" + "a\n\n" * 12, "--blind")
    shown_as_a = {f"secret{n}": word for word, n in re.findall(r"Output A\n(\w+) (\d+)", result.out)}
    stored = {review.item: (review.winner, review.swapped) for review in reviews_of(run)}
    assert stored == {
        id_: ("a", False) if word == "good" else ("b", True) for id_, word in shown_as_a.items()
    }
    assert len(stored) == 12 and set(shown_as_a.values()) == {"good", "poor"}
    assert not re.search("secret|Sound work|draft", result.out) and "A, B, tie" in result.err


def test_enter_accepts_the_judges_winner_on_either_side(compare, review):
    run = compare()
    result = review("\n" * 11 + "TIE\nAlike.\n")
    assert [(r.winner, r.note) for r in reviews_of(run)] == [("a", "")] * 11 + [("tie", "Alike.")]
    assert (
        result.out.count("draft: B. (The judge's A is your B") == sum(r.swapped for r in reviews_of(run)) > 0
    )


def test_evidence_follows_its_output(compare, monkeypatch):
    run = compare()
    pair, verdict = run["secret0"]
    verdict.evidence = [Evidence(tool="overlap", value=1, side="a")]
    monkeypatch.setattr(Run, "__getitem__", lambda *_: (pair, verdict))
    shown = [ShownPair.of(run, "secret0", name) for name in "abcdefgh"]
    assert {one.pair.side(one.verdict.evidence[0].side).output for one in shown} == {"good 0"}
    assert {one.swapped for one in shown} == {True, False}


def test_labels_say_where_they_come_from(compare, amicus):
    run = compare([row | {"human": "a"} for row in ROWS[:2]] + ROWS[2:])
    choose(run, 1, "b")
    for reviewer, winner in {"ann": "b", "bob": "a", "cy": "b"}.items():
        choose(run, 2, winner, reviewer, random=True)
    choose(run, 3, "a")
    choose(run, 3, "b", "bob")
    choose(run, 4, "a")
    choose(run, 4, None, withdrawn=True)

    def labels(**options):
        return [(one.pair.id[6:], one.human, one.source) for one in pair_labels(run, **options)]

    assert labels() == [("0", "a", "row"), ("1", "b", "queue"), ("2", "b", "random"), ("3", "tie", "queue")]
    assert labels(queue=False) == [("0", "a", "row"), ("1", "a", "row"), ("2", "b", "random")]
    assert labels(rows=False, queue=False) == [("2", "b", "random")]
    found = amicus("agree", "run", "--json").json
    assert [found[key] for key in ("pairs", "unlabelled", "reviewed", "reviewed_at_random")] == [4, 8, 3, 1]
    assert found["reviewers"] == {"pairs": 2, "agreement": pytest.approx(1 / 6)}
    assert "not drawn at random" in amicus("agree", "run").out
    assert amicus("agree", "run", "--random-only", "--json").json["pairs"] == 1
    assert amicus("export", "run").lines[2]["reviewed"] == {"winner": "b"}


def test_agreement_with_the_rows_labels(compare, amicus):
    exchanged = [row | {"output_a": row["output_b"], "output_b": row["output_a"]} for row in ROWS[6:]]
    labels = ["a"] * 4 + ["b", "tie"] + ["b"] * 4 + ["a", "a"]
    compare([row | {"human": label} for row, label in zip(ROWS[:6] + exchanged, labels, strict=True)])
    found = amicus("agree", "run", "--json").json
    assert found["confusion"]["a"] == {"a": 4, "b": 1, "tie": 1}
    figures = [found["agreement"], found["accuracy"], found["kappa"], *found["recall"].values()]
    assert [figure["value"] for figure in figures] == pytest.approx([8 / 12, 8 / 11, 5 / 13, 4 / 6, 4 / 5])
    assert all(figure["interval"][0] < figure["value"] < figure["interval"][1] for figure in figures)
    assert found["accuracy"]["value"] == amicus("summary", "run", "--json").json["accuracy"]
    assert [one["id"] for one in found["disagreements"]] == ["secret4", "secret10", "secret11", "secret5"]


def test_what_does_not_suit_pairs_is_refused(compare, amicus):
    run = compare()
    for fields in ({}, {"scores": {"quality": 3}}, {"winner": "a", "scores": {"quality": 3}}):
        with pytest.raises(InputError, match="takes a winner"):
            save_review(run, Review(item="secret0", reviewer="ann", **fields))
    assert "no human labels" in amicus("agree", "run").err
    assert "drawn at random" in amicus("agree", "run", "--random-only").err
    assert "are for scores" in amicus("agree", "run", "--plot", "plots").err
