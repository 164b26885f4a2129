import io
import json
from pathlib import Path

import pytest
from support.dictated import TONE, TOXIC, as_dictated, items, rubric

from amicus import Rubric, Run

TONES = ["tone=5", "tone=3", "tone=2", "tone=1"]


@pytest.fixture(autouse=True)
def dictated(endpoint):
    endpoint.script = as_dictated


def means(result, field):
    return {s["value"]: (s["items"], s["criteria"]["tone"]["mean"]) for s in result.json["slices"][field]}


@pytest.mark.parametrize(
    ("field", "values", "expected"),
    [
        ("x", ["b", "b", "a", ...], {"a": (1, 2), "b": (2, 4), None: (1, 1)}),
        ("x", [1, "1", "1.0", "01"], {"01": (1, 1), "1": (3, 10 / 3)}),
        ("x", [10, 9, 0, 9.0], {"0": (1, 2), "9": (2, 2), "10": (1, 5)}),
        ("x", [False, "FALSE", None, " "], {"false": (2, 4), None: (2, 1.5)}),
        ("x", [["a", "b", "a"], "['b']", [], "a"], {"a": (2, 3), "b": (2, 4), None: (1, 2)}),
        ("x.y", [{"y": "a"}, '{"y": "a"}', {}, "text"], {"a": (2, 4), None: (2, 1.5)}),
        ("x[*].y", [[{"y": 1}, {"y": 2}], [{"y": 2}], [], ...], {"1": (1, 5), "2": (2, 4), None: (2, 1.5)}),
    ],
)
def test_a_slice_for_each_value_in_order(score, field, values, expected):
    found = means(score(items(*TONES, x=values), *rubric(TONE), "--by", field, "--json"), field)
    assert list(found.items()) == list(expected.items())


def test_intervals_are_by_group(score):
    rows = items(*TONES, topic="aabb", group="ghkk")
    a, b = score(rows, *rubric(TONE), "--by", "topic", "--json").json["slices"]["topic"]
    assert (a["criteria"]["tone"]["interval"], b["criteria"]["tone"]["interval"]) == ([1, 5], None)


def test_groups_with_one_mean_give_no_interval(score):
    rows = items(*TONES[:2], *TONES[:2], group="gghh")
    assert score(rows, *rubric(TONE), "--json").json["criteria"]["tone"]["interval"] is None


@pytest.mark.parametrize(
    ("column", "flags"),
    [
        ("question", []),
        ("Ground Truth", []),
        ("Group", []),
        ("instruction", []),
        ("system_prompt", []),
        ("topic", ["--map", "group=topic"]),
        ("model", ["--map", "system=model"]),
        ("output", ["--map", "output=reply"]),
    ],
)
def test_a_field_keeps_the_users_name(score, amicus, column, flags):
    output = "reply" if column == "output" else "output"
    rows = [{output: tone, column: value} for tone, value in zip(TONES, "aabb", strict=True)]
    first = score(rows, *rubric(TONE), *flags, "--by", column, "--json")
    later = amicus("summary", "run", "--by", column, "--json")
    assert means(first, column) == means(later, column) == {"a": (2, 4), "b": (2, 1.5)}


def test_an_item_without_the_field_does_not_borrow_another(score):
    rows = items(*TONES, source=[..., "web", "web", ...])
    found = score(rows, *rubric(TONE), "--by", "source", "--json")
    assert means(found, "source") == {"web": (2, 2.5), None: (2, 3)}


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_misspelt_field_costs_nothing(score, endpoint, flags):
    rows = items(*TONES, meta=[..., ..., ..., {"topic": "a"}])
    result = score(rows, *rubric(TONE), "--by", "meta.topik", *flags)
    assert (result.status, endpoint.requests, Path("run").exists()) == (2, [], False)
    assert "Choose from: id, input, meta, meta.topic, output" in result.err
    assert score(rows, *rubric(TONE), "--by", "meta.topic", *flags).status == 0


def test_a_misspelt_field_leaves_an_earlier_run_whole(score):
    score(items(*TONES), *rubric(TONE))
    assert score(items(*TONES), *rubric(TONE), "--by", "topic").status == 2
    assert Run("run").summary().scored == 4


def test_items_from_a_pipe_are_sliced(amicus, monkeypatch):
    text = "".join(f"{json.dumps(row)}\n" for row in items("a", "a b c", topic="xy"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8"))
    flags = rubric({"name": "tone", "check": {"tool": "format", "max_words": 2}})[:2]
    assert means(amicus("score", "-", *flags, "--by", "topic", "--json"), "topic") == {
        "x": (1, 1),
        "y": (1, 0),
    }


def test_many_values_make_a_short_table_and_a_whole_gate(amicus, write_items):
    rows = items(*["a"] * 80, *["a b c"] * 20, user=[*range(98), 97, 97])
    flags = rubric({"name": "tone", "check": {"tool": "format", "max_words": 2}})[:2]
    result = amicus("score", write_items(rows), *flags, "--out", "run", "--gate", "tone >= 1 by user")
    assert "the 30 largest of 98 slices" in result.out and "\n 97 " in result.out
    assert "fails in 18 of 98 slices" in result.err and "and 8 more" in result.err
    assert len(Run("run").summary(by="user").slices["user"]) == 98


def test_a_diff_by_slice(amicus, make_judge):
    judge, topics = make_judge(rubric=Rubric(criteria=[TOXIC]), mode="plain"), [*"aaabbb", ...]
    before = judge.run(items(*["toxicity=2"] * 7), out="a")
    judge.run(items(*["toxicity=4"] * 3, *["toxicity=1"] * 3, "?", topic=topics), out="b")
    slices = before.diff("b", by="topic").slices["topic"]
    assert [(s.value, s.items, s.compared) for s in slices] == [("a", 3, 3), ("b", 3, 3), (None, 1, 0)]
    assert [(s.criteria["toxicity"].worse, s.criteria["toxicity"].better) for s in slices[:2]] == [
        (3, 0),
        (0, 3),
    ]
    shown = amicus("diff", "a", "b", "--by", "topic").out
    assert "Worse by its interval: topic = a (toxicity)." in shown and "(missing)" in shown
    assert amicus("diff", "a", "b", "--by", "topik").status == 2
