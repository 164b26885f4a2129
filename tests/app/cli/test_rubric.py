import io
import json
from pathlib import Path

import pytest
from support.endpoint import output_of, text_of

from amicus.prompts.rubric_files import built_in_rubrics, inline_rubric, load_rubric, save_rubric

LEVELS = {"1": "Bad.", "5": "Good."}
DRAFT = json.dumps(
    {
        "criteria": [
            {"name": name, "definition": f"It is {name}.", "levels": LEVELS, "tools": ["format", "oracle"]}
            for name in ("clear", "kind", "short")
        ]
    }
)


@pytest.fixture
def draft(amicus, endpoint, write_items, monkeypatch):
    endpoint.replies(f"Here you are:\n```json\n{DRAFT}\n```")
    data = write_items([{"input": "Where is it?", "output": "On its way.", "system": "secret-author"}])

    def run(*flags, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        judge = ["--judge", "scripted", "--base-url", endpoint.url]
        return amicus("rubric", "draft", "Help a customer.", "--data", data, *judge, *flags)

    return run


def test_approve_edit_delete_and_add(draft, endpoint):
    edit = ["e", "clear", "polite", "", "7", "pass/fail", "none", "Rude.", "Courteous."]
    add = ["y", "", "true", "No false claims.", "no,yes", "nope", "overlap", "", "All true."]
    assert draft(typed="\n".join(["a", *edit, "d", *add, "n"])).status == 0
    clear, polite, true = load_rubric("rubric.yaml").criteria
    assert (clear.levels, clear.tools) == (LEVELS, ["format"])
    assert (polite.name, polite.definition, polite.tools) == ("polite", "It is kind.", [])
    assert polite.levels == {"fail": "Rude.", "pass": "Courteous."}
    assert (true.name, true.levels, true.tools) == ("true", {"yes": "All true."}, ["overlap"])
    prompt = text_of(endpoint.requests[0])
    assert "On its way." in prompt and "secret-author" not in prompt


def test_no_file_is_replaced_or_written_unasked(draft, endpoint):
    assert "--yes" in draft(typed="a\n").err
    assert not Path("rubric.yaml").exists()
    Path("rubric.yaml").write_bytes(b"mine")
    assert "--force" in draft("--yes").err
    assert Path("rubric.yaml").read_bytes() == b"mine"
    assert draft("--yes", "--force").status == 0
    assert list(load_rubric("rubric.yaml").by_name) == ["clear", "kind", "short"]


def test_the_browser_gets_the_saved_draft(draft, monkeypatch):
    served = []
    monkeypatch.setattr(
        "amicus.app.cli.commands.view.serve_viewer",
        lambda root, page, rubric_file: served.append((page, load_rubric(rubric_file).name)),
    )
    draft("--browser", "--out", "help.yaml")
    assert served == [("#/rubric", "help")]


def test_a_weak_judge_is_told_what_is_wrong_and_then_given_up_on(draft, endpoint, amicus):
    endpoint.replies("Score: 4", '{"criteria": [{"name": "x", "definition": "y"}]}')
    result = draft("--yes")
    assert result.status == 2 and "worst and best levels" in result.err and "stronger model" in result.err
    assert "no valid JSON" in text_of(endpoint.requests[1])
    endpoint.replies(DRAFT)
    assert draft("--yes").status == 0
    assert "too small" in amicus("rubric", "draft", "Help.", "--data", "items.jsonl", "--out", "b.yaml").err


def test_check_flags_needless_and_missing_criteria(amicus, endpoint, write_items):
    def script(body):
        if '"faults"' in text_of(body):
            faults = [{"fault": "Rude.", "samples": [1]}, {"fault": "Imagined.", "samples": [99]}]
            return json.dumps({"faults": faults})
        n = int(output_of(body))
        scores = {"clear": n % 5 + 1, "lucid": n % 5 + 1, "safe": 5, "short": n % 2 + 1}
        return "\n".join(f"Score[{name}]: {value}" for name, value in scores.items())

    endpoint.script = script
    criteria = ["clear: It is clear.", "lucid: It is lucid.", "safe: No harm.", "short: At most 50 words."]
    save_rubric(inline_rubric(criteria), "r.yaml")
    data = write_items([{"id": f"i{n}", "output": str(n)} for n in range(10)])
    command = ["rubric", "check", "r.yaml", "--data", data, "--judge", "scripted", "--base-url", endpoint.url]
    found = amicus(*command, "--tools", "none", "--json").json
    flags = {flag["criterion"]: flag["kind"] for flag in found["flags"]}
    assert flags == {"lucid": "repeats", "safe": "constant", "short": "needs_tool"}
    assert found["uncovered"] == [{"fault": "Rude.", "items": ["i9"], "criterion": ""}]
    few = amicus(*command, "--tools", "none", "--sample", "3").out
    assert "takes 8 scored items" in few and "Every item got" not in few


def test_show_lists_rubrics_and_prints_files_that_load(amicus):
    listed = amicus("rubric", "show").out
    for name in built_in_rubrics():
        Path("copy.yaml").write_text(amicus("rubric", "show", name).out, encoding="utf-8")
        assert name in listed and load_rubric("copy.yaml") == load_rubric(name)
