from math import log2
from pathlib import Path

import pytest

from amicus import InputError, Judge, Rubric

MRR = Rubric(
    criteria=[{"name": "mrr", "check": {"tool": "ranks", "detail": "mrr"}, "scale": "0-1", "optional": True}]
)


@pytest.mark.parametrize(
    ("retrieved", "relevant", "k", "hit_mrr_ndcg_precision_recall"),
    [
        (
            "xayb",
            ["a", "b", "c"],
            None,
            (1, 1 / 2, (1 / log2(3) + 1 / log2(5)) / (1.5 + 1 / log2(3)), 1 / 2, 2 / 3),
        ),
        ("xa", ["a"], 1, (0, 0, 0, 0, 0)),
        ("a", ["a", "b"], 1, (1, 1, 1, 1, 1 / 2)),
        ("a", ["a"], 4, (1, 1, 1, 1 / 4, 1)),
        ("aa", ["a", "a"], None, (1, 1, 1, 1, 1)),
        ("ba", {"a": 3, "b": 1, "c": 0}, None, (1, 1, (1 + 3 / log2(3)) / (3 + 1 / log2(3)), 1, 1)),
        ("", ["a"], None, (0, 0, 0, 0, 0)),
    ],
)
def test_metrics(measure, retrieved, relevant, k, hit_mrr_ndcg_precision_recall):
    found = measure(
        "ranks", options={"k": k}, output="", retrieved_ids=list(retrieved), relevant_ids=relevant
    )
    assert tuple(found.details.values()) == pytest.approx(hit_mrr_ndcg_precision_recall)


@pytest.mark.parametrize(
    "document",
    [
        lambda n: {"id": n, "text": "Words."},
        lambda n: {"page_content": "Words.", "id": None, "metadata": {"doc_id": str(n)}},
        lambda n: {"node": {"id_": str(n), "text": "Words."}, "score": 0.5},
        lambda n: {"document.id": float(n), "document.content": "Words."},
    ],
)
def test_ids_come_from_the_contexts_documents(document):
    item = {"output": "", "context": [document(0), document(7)], "relevant_ids": [7]}
    assert Judge(rubric=MRR).score(item).weighted == 0.5


def test_ids_in_a_tables_cells():
    cells = ["\"['a', 'b']\",b", '"a, b","{""b"": 2}"', '"[1, 2]",2', "a,"]
    Path("ids.csv").write_text("output,retrieved_ids,relevant_ids\nx," + "\nx,".join(cells), encoding="utf-8")
    verdicts = Judge(rubric=MRR).batch("ids.csv")
    assert [verdict.weighted for verdict in verdicts[:3]] == [0.5] * 3
    assert verdicts[3].weighted is None and verdicts[3].not_applicable


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"context": ["Words."]}, "needs the item's retrieved_ids"),
        ({"retrieved_ids": '["a", '}, "not valid JSON"),
        ({"retrieved_ids": [["a"]]}, "no id"),
    ],
)
def test_ids_that_cannot_be_read_are_not_taken_for_a_miss(fields, cause):
    assert cause in Judge(rubric=MRR).score({"output": "", "relevant_ids": ["a"], **fields}).error


def test_a_test_of_retrieval_needs_no_output(make_judge, endpoint):
    item = {"query": "q", "context": [{"id": n, "text": n} for n in "ab"], "relevant_ids": ["b"]}
    mrr = {"name": "mrr", "check": {"tool": "ranks", "detail": "mrr"}, "scale": "0-1"}
    assert Judge(rubric=Rubric(criteria=[mrr])).score(item).weighted == 0.5
    lines = [
        "context_precision, passage 1]: fail",
        "context_precision, passage 2]: pass",
        "context_recall]: N/A",
    ]
    endpoint.replies("\n".join(f"Score[{line}" for line in lines))
    assert make_judge(rubric="retrieval").batch([item])[0].weighted == 0.5
    with pytest.raises(InputError, match="'output': is missing"):
        make_judge(rubric=Rubric(criteria=[mrr, {"name": "clear", "definition": "It is."}])).score(item)
