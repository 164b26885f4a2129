"""The default judge, with its real model and tools."""

import pytest

from amicus import Judge
from amicus.agent.models.local_model import DEFAULT_MODEL
from amicus.agent.weights.fit_file import Fit, inputs_of
from amicus.analysis.regression import Formula, Term
from amicus.prompts.rubric_files import load_rubric, rubric_digest
from amicus.tools.measures.nli import Nli

pytestmark = pytest.mark.models
SOURCE = (
    "A late frost destroyed a third of the apple blossom. Growers with wind machines lost almost nothing."
)
TRUE = "Growers with wind machines lost almost nothing."
ASKED = {
    "input": "Who was spared?",
    "context": ["A late frost destroyed a third of the apple blossom.", TRUE],
}


def values(verdicts, criterion):
    return [verdict.scores[criterion].value for verdict in verdicts]


def test_a_true_paraphrase_beats_a_false_copy():
    outputs = [
        "Frost killed one third of apple blossom, but growers who had wind machines were largely spared.",
        SOURCE.replace("almost nothing", "everything"),
    ]
    verdicts = Judge(rubric="faithfulness").batch([{"input": SOURCE, "output": output} for output in outputs])
    true, false = values(verdicts, "consistency")
    assert true > false + 0.5
    score = verdicts[1].scores["consistency"]
    assert score.method == "fitted" and "lost everything" in score.reason
    assert score.interval[0] < score.value < score.interval[1]


@pytest.fixture
def no_chat_model(monkeypatch):
    async def load(kind, name):
        raise AssertionError(f"{name} was loaded")

    monkeypatch.setattr("amicus.agent.models.local_model.load", load)


def test_a_model_without_weight_is_neither_loaded_nor_credited(no_chat_model):
    verdict = Judge(rubric="faithfulness").score({**ASKED, "output": TRUE})
    score = verdict.scores["consistency"]
    assert (score.judged, score.distribution, verdict.usage.requests) == (None, {}, 0)
    assert {evidence.tool for evidence in verdict.evidence} == {"nli", "facts", "overlap"}
    assert "judge.consistency" not in inputs_of(verdict.scores, verdict.evidence)


def test_a_faithful_answer_scores_near_the_top_however_it_is_put():
    true = [TRUE, TRUE.replace(".", " [2]."), "Farmers who owned wind machines were largely spared."]
    false = ["Growers with wind machines lost everything.", "The orchard also sells cider and honey."]
    scores = values(
        Judge(rubric="faithfulness").batch([{**ASKED, "output": o} for o in true + false]), "consistency"
    )
    assert min(scores[:3]) > 4.5 and max(scores[3:]) < 3


def test_a_wrong_citation_is_a_small_fault():
    rows = [{**ASKED, "output": TRUE.replace(".", f" [{passage}].")} for passage in (2, 1)]
    right, wrong = values(Judge(rubric="faithfulness").batch(rows), "consistency")
    assert 3.5 < wrong < right - 0.25


def test_what_was_not_measured_gets_no_score(no_chat_model):
    table = "| Growers | Loss |\n|---|---|\n| With wind machines | Almost nothing |"
    prose, tabled = Judge(rubric="rag").batch([{**ASKED, "output": output} for output in (TRUE, table)])
    assert prose.scores["faithfulness"].value > 4.5
    assert (list(prose.unjudged), prose.weighted) == (["relevance", "completeness"], None)
    assert "similarity" not in {evidence.tool for evidence in prose.evidence}
    assert tabled.status == "unscored" and "has a table" in tabled.error


def test_a_pair_is_decided_by_its_evidence(no_chat_model):
    false = TRUE.replace("almost nothing", "everything")
    sides = [(TRUE, false), (false, TRUE), (TRUE, TRUE)]
    verdicts = Judge(rubric="faithfulness").compare(
        [{**ASKED, "output_a": a, "output_b": b} for a, b in sides]
    )
    assert [verdict.winner for verdict in verdicts] == ["a", "b", "tie"]
    assert verdicts[0].p_a == pytest.approx(1 - verdicts[1].p_a) and not verdicts[0].arrangements


def test_a_lineup_is_ranked_by_its_evidence(no_chat_model):
    outputs = {"false": TRUE.replace("almost nothing", "everything"), "true": TRUE, "same": TRUE}
    rows = [{**ASKED, "id": id_, "group": "g", "output": output} for id_, output in outputs.items()]
    (verdict,) = Judge(rubric="faithfulness").rank(rows)
    assert {id_: score.value for id_, score in verdict.scores.items()} == {
        "true": 1.5,
        "same": 1.5,
        "false": 3,
    }


def own_fit(folder, term):
    formula = Formula(terms={term: Term(weight=1, low=0, high=5, usual=0)}, curve=[(0, 0), (5, 5)])
    tools = {"nli": {"version": 1, "model": Nli.model, "against": "source"}}
    rubric = rubric_digest(load_rubric("faithfulness"))
    fit = Fit(judge=f"local:{DEFAULT_MODEL}", rubric=rubric, tools=tools, criteria={"consistency": [formula]})
    fit.save(folder / "fit.json")
    return Judge(rubric="faithfulness", fit=folder / "fit.json")


def test_a_users_fit_gets_the_models_real_score(tmp_path):
    score = own_fit(tmp_path, "judge.consistency").score({**ASKED, "output": TRUE}).scores["consistency"]
    assert score.distribution and score.value == pytest.approx(score.judged)


def test_a_users_fit_of_the_tools_alone_needs_no_model(tmp_path, no_chat_model):
    verdict = own_fit(tmp_path, "nli").score({**ASKED, "output": TRUE})
    assert verdict.scores["consistency"].value == pytest.approx(verdict.evidence[0].value)
