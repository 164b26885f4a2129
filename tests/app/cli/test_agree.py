import json
import os
import re
from pathlib import Path

import pytest
from support.endpoint import text_of

from amicus import Judge, Rubric

COLUMNS = "--score", "s", "--human", "h"


def test_csv_with_decimal_commas_and_gaps(amicus):
    Path("t.csv").write_text('s,h\n"1,5",1\n2,3\n"3,5",2\n,4\n5,\n', encoding="utf-8")
    found = amicus("agree", "t.csv", *COLUMNS, "--json").json["criteria"]["s"]
    assert (found["items"], found["unscored"], found["unlabelled"]) == (3, 1, 1)
    assert found["item"]["spearman"] == {"value": pytest.approx(0.5), "interval": None}
    assert found["disagreements"][0]["id"] == "3"


@pytest.mark.parametrize(
    ("pairs", "statement"),
    [
        ([(3, n) for n in range(1, 7)], "scores are constant"),
        ([(1, 1)], "Too few items"),
        ([(1, None)], "No item has both"),
        ([(n * 20, n) for n in range(1, 6)], "different scales"),
        ([(0.9, "pass"), (0.2, "fail"), (0.7, False)], "Balanced accuracy: 0.750"),
    ],
)
def test_awkward_tables_get_a_statement(amicus, write_items, pairs, statement):
    table = write_items([{"s": score, "h": human} for score, human in pairs])
    assert statement in amicus("agree", table, *COLUMNS).out
    assert "NaN" not in amicus("agree", table, *COLUMNS, "--json").out


@pytest.mark.parametrize(
    ("row", "message"), [({"s": 1, "x": 2}, "no column 'h'"), ({"s": 1, "h": "good"}, "line 1, column 'h'")]
)
def test_bad_tables_say_where(amicus, write_items, row, message):
    result = amicus("agree", write_items([row]), *COLUMNS)
    assert result.status == 2
    assert message in result.err


def test_a_run_with_labels_on_another_scale(amicus, score, endpoint):
    endpoint.script = lambda body: "Fine.\nScore: " + re.search(r"worth (\w)", json.dumps(body))[1]
    labels = [("1", "bad"), ("3", "fair"), ("5", "good"), ("x", "good")]
    rows = [
        {"output": f"worth {n}", "human": {"quality": h}, "signals": {"len": -i}}
        for i, (n, h) in enumerate(labels)
    ]
    score([*rows, {"output": "worth 2"}], "--mode", "plain")
    found = amicus("agree", "run", "--human-scale", "bad,fair,good", "--json").json["criteria"]["quality"]
    assert (found["items"], found["unscored"], found["unlabelled"]) == (3, 1, 1)
    assert found["mae"]["value"] == pytest.approx(0)
    assert found["tools"]["len"]["item"]["spearman"]["value"] == pytest.approx(-1)


def test_plots_of_nested_columns(amicus, write_items):
    pytest.importorskip("matplotlib")
    table = write_items([{"by": {"v3.5": n % 4}, "h": n % 3, "system": n % 5} for n in range(20)])
    assert amicus("agree", table, "--score", "by.v3.5", "--human", "h", "--plot", "plots").status == 0
    assert Path("plots/1-by-v3-5.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif("AMICUS_TEST_DATA" not in os.environ, reason="needs the public data")
def test_unieval_on_qags(amicus, write_items):
    data = Path(os.environ["AMICUS_TEST_DATA"])
    items, recorded = (
        map(json.loads, (folder / "qags_cnndm.jsonl").read_bytes().splitlines())
        for folder in (data, data / "recorded")
    )
    table = write_items([item | said for item, said in zip(items, recorded, strict=True)])
    column = "metrics.UniEval-consistency"
    report = amicus("agree", table, "--score", column, "--human", "human.consistency", "--json").json
    assert round(report["criteria"][column]["item"]["spearman"]["value"], 3) == 0.662


def test_rounded_means_do_not_break_a_tie_between_systems(amicus, write_items):
    rated = [("a", [1, 1, 2]), ("a", [1, 1, 2]), ("b", [1, 1, 1]), ("b", [1, 2, 2]), ("c", [3, 3, 3])]
    rows = [{"s": ord(s), "system": s, "human": round(sum(r) / 3, 4), "ratings": r} for s, r in rated]
    found = amicus("agree", write_items(rows), "--score", "s", "--human", "human", "--json").json
    assert found["criteria"]["s"]["system"]["kendall"]["value"] == pytest.approx(2 / 6**0.5)


def test_an_item_with_a_failing_passage_fails_as_it_does_in_a_pass_rate(amicus, endpoint):
    def reply(body):
        values = ["pass", "pass", "fail" if "Zebras" in text_of(body) else "pass"]
        return "\n".join(f"So.\nScore[fits, passage {n}]: {value}" for n, value in enumerate(values, 1))

    endpoint.script = reply
    fits = {"name": "fits", "definition": "It is on topic.", "scale": "pass/fail", "each": "passage"}
    rows = [
        {"input": last, "output": "Tea.", "context": ["Tea.", "Cups.", passage], "human": {"fits": last}}
        for last, passage in [("pass", "Pots."), ("fail", "Zebras.")]
    ]
    run = Judge("m", base_url=endpoint.url, mode="plain", rubric=Rubric(criteria=[fits])).run(rows, out="run")
    assert [verdict.scores["fits"].value for _, verdict in run] == pytest.approx([1, 2 / 3])
    found = amicus("agree", "run", "--json").json["criteria"]["fits"]
    assert found["confusion"] == {"true_pass": 1, "false_pass": 0, "false_fail": 0, "true_fail": 1}
