"""Charts, colours, filters, labels, exports and gates all count the same passes."""

import itertools
import re
from pathlib import Path

import pytest
from support.endpoint import output_of, spell, text_of

from amicus import Judge, Rubric, Run
from amicus.agent.panels.panel_file import Member, Panel
from amicus.app.web.page_data.item_list import ItemQuery, matching, page
from amicus.app.web.page_data.overview import overview
from amicus.eval_runs.results.exports.records import records, table_rows
from amicus.eval_runs.studies.agreement.report import agree_run


def rubric_of(**fields):
    return Rubric(criteria=[{"name": "q", "definition": "It is good.", **fields}])


def passing(run, name="q"):
    """Returns the ids that pass, after checking that every view of the run has the same."""
    criterion, found = run.manifest.rubric.by_name[name], overview(run)
    scores = {record["id"]: record["scores"][name] for record in records(run) if name in record["scores"]}
    passed = [id_ for id_, score in scores.items() if score["passed"]]
    failed = [id_ for id_ in scores if id_ not in passed]
    assert [row["id"] for row in table_rows(run) if row.get(f"{name}.passed")] == passed
    assert [line.id for line in page(run, ItemQuery()).lines if name in line.failed] == failed
    assert found.summary.criteria[name].pass_rate == len(passed) / len(scores)
    in_bars = {"passed": [], "failed": []}
    for bar in found.distributions[name]:
        ids = matching(run, ItemQuery(criterion=name, low=bar.low, high=bar.high, result=bar.result))
        assert len(ids) == bar.count
        assert all(scores[id_]["label"] in (None, bar.label) for id_ in ids)
        in_bars[bar.result] += ids
    for result, ids in {"passed": passed, "failed": failed}.items():
        assert matching(run, ItemQuery(criterion=name, result=result)) == ids
        assert sorted(in_bars[result]) == sorted(ids)
    if criterion.required:
        assert [verdict.id for _, verdict in run if verdict.failed_required] == failed
    return passed


@pytest.mark.parametrize(
    ("fields", "passes"),
    [
        ({"scale": "pass/fail"}, "pass pass"),
        ({"scale": "pass/fail", "better": "lower", "required": True}, "fail fail"),
        ({"scale": {"pass": 1, "fail": 0}}, "pass pass"),
    ],
)
def test_a_split_vote_fails(fields, passes, endpoint):
    endpoint.script = lambda body: "I say {0}.\nScore: {0}".format(
        output_of(body).split()[int(body["model"][1])]
    )
    Panel(members=[Member(judge="j0"), Member(judge="j1")]).save(Path("panel.yaml"))
    judge = Judge(panel="panel.yaml", base_url=endpoint.url, rubric=rubric_of(**fields), mode="plain")
    texts = map(" ".join, itertools.product(["pass", "fail"], repeat=2))
    rows = [{"id": text, "output": text, "human": {"q": "pass"}} for text in texts]
    scores = [verdict.scores["q"] for verdict in judge.batch(rows, out="run")]
    assert passing(Run("run")) == [passes]
    assert all(score.reason.endswith(f"I say {score.label}.") for score in scores)
    labelled_pass = sum(score.label == "pass" for score in scores)
    assert agree_run(Run("run")).criteria["q"].confusion.true_pass == labelled_pass


def test_samples_that_split_evenly_fail(make_judge, endpoint):
    said = itertools.cycle(["Good.\nScore: pass", "Bad.\nScore: fail"])
    endpoint.script = lambda body: next(said)
    judge = make_judge(rubric=rubric_of(scale="pass/fail", required=True), mode="plain", samples=2)
    [verdict] = judge.batch([{"output": "Tea."}], out="run")
    assert (verdict.scores["q"].value, verdict.scores["q"].label, verdict.scores["q"].reason) == (
        0.5,
        "fail",
        "Bad.",
    )
    assert passing(Run("run")) == []


@pytest.mark.parametrize(
    ("fields", "said", "other", "passes", "bar"),
    [
        ({"scale": "1-5"}, "3", "2", False, "<3"),
        ({"scale": "1-5", "better": "lower"}, "3", "4", False, ">3"),
        ({"scale": "1-5"}, "3", "4", True, "3"),
        ({"scale": "bad, fair, good"}, "fair", "bad", True, "fair"),
    ],
)
def test_a_weighted_score_near_the_pass_mark(fields, said, other, passes, bar, make_judge, endpoint):
    endpoint.script = lambda body: spell("So.\nScore:", (f" {said}", {f" {said}": 0.8, f" {other}": 0.2}))
    make_judge(rubric=rubric_of(required=True, **fields), mode="plain").batch([{"output": "Tea."}], out="run")
    assert bool(passing(Run("run"))) == passes
    assert [each.label for each in overview(Run("run")).distributions["q"] if each.count] == [bar]


def test_retrieval_passes_only_if_every_passage_does(make_judge, endpoint):
    def script(body):
        names = dict.fromkeys(re.findall(r"^Score\[(.+)\]: <", text_of(body), re.MULTILINE))
        values = {n: "4" if n == "context_recall" else "fail" if n.endswith("3") else "pass" for n in names}
        return "\n".join(f"So.\nScore[{name}]: {value}" for name, value in values.items())

    endpoint.script = script
    example = Path(__file__).parents[3] / "examples" / "retrieval.jsonl"
    run = make_judge(rubric="retrieval", tools="none").run(example, out="run")
    assert any(0.5 < verdict.scores["context_precision"].value < 1 for _, verdict in run)
    assert passing(run, "context_precision") == [item.id for item, _ in run if len(item.context) < 3]
    for name in ("hit", "mrr", "ndcg", "id_precision", "id_recall"):
        passing(run, name)
