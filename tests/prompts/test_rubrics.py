from pathlib import Path

import pytest
from support.endpoint import text_of

from amicus import InputError
from amicus.prompts.rubric_files import built_in_rubrics, load_rubric
from amicus.tools.registry import tool_names

RUBRIC = """
task: Reply to a customer.
criteria:
  - name: polite
    definition: It is polite.
    scale: [no, yes]
    levels: {no: Rude., yes: Kind.}
    weight: 3
    examples:
      - {output: Go away., score: no, reason: It dismisses them.}
  - name: useful
    definition: It helps.
"""


def write(text, name="mine.yaml"):
    Path(name).write_text(text, encoding="utf-8")
    return name


@pytest.mark.parametrize("name", built_in_rubrics())
def test_built_in_rubrics_describe_levels_and_name_real_tools(name):
    rubric = load_rubric(name)
    assert all(criterion.levels for criterion in rubric.judged.criteria)
    assert set(rubric.tool_names) <= set(tool_names())


def test_a_rubric_file_reaches_the_judge_and_weights_the_result(make_judge, endpoint):
    endpoint.replies("Score[polite]: yes\nScore[useful]: 1")
    verdict = make_judge(rubric=write(RUBRIC)).score({"output": "Thanks."})
    assert (verdict.scores["polite"].label, verdict.weighted) == ("yes", 0.75)
    for part in ("Reply to a customer.", "no: Rude.", "Go away.", "It dismisses them."):
        assert part in text_of(endpoint.requests[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("criteria: [", "YAML"),
        ("version: 99", "Upgrade"),
        ("criteria: [{name: a}]", "criteria.0.definition"),
        ("criteria: [{name: a, definition: b, wieght: 2}]", "wieght"),
        ("criteria: [{name: a, definition: b, levels: {7: c}}]", "not on the scale"),
        ("criteria: [{name: a, definition: b}, {name: A, definition: c}]", "twice"),
    ],
)
def test_a_bad_rubric_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        load_rubric(write(text))


def test_a_template_can_be_replaced(make_judge, endpoint):
    write("Grade this: {{ item.output }}", "item.j2")
    make_judge(prompts=".").score({"output": "text"})
    assert endpoint.requests[0]["messages"][1]["content"] == "Grade this: text"


def test_seahorse_counts_its_yeses_unless_the_summary_cannot_be_understood(make_judge, endpoint):
    names = [criterion.name for criterion in load_rubric("seahorse").criteria]
    judge, item = (
        make_judge(rubric="seahorse", mode="plain", cache=False),
        {"input": "It rained.", "output": "Rain."},
    )
    for failed, weighted in ("concise", 5 / 6), ("comprehensible", 0):
        endpoint.replies(
            "\n".join(f"Score[{name}]: {'fail' if name == failed else 'pass'}" for name in names)
        )
        assert judge.score(item).weighted == pytest.approx(weighted)


def test_a_rubric_may_be_a_dict(make_judge):
    assert list(make_judge(rubric={"criteria": [{"name": "c", "check": "sql"}]}).rubric.by_name) == ["c"]
    for wrong, message in (({"criteria": [{"nam": "c"}]}, "The rubric"), (["c"], "not a list")):
        with pytest.raises(InputError, match=message):
            make_judge(rubric=wrong)
