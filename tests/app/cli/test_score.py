import json
from pathlib import Path

import pytest
from support.endpoint import call, fail, has_results, output_of

ROWS = [
    {"id": "a", "input": "Cats purr.", "output": "Cats purr.", "system": "one", "topic": {"pets": 1}},
    {"id": "b", "input": "Cats purr.", "output": "Dogs bark.", "system": "two", "status": "draft"},
]


@pytest.fixture
def consulting(endpoint):
    endpoint.script = lambda body: (
        f"Checked.\nScore: {5 if 'Cats' in output_of(body) else 2}" if has_results(body) else call("overlap")
    )


def test_a_file_becomes_scores_with_evidence(score, amicus, consulting):
    result = score(ROWS, "--json")
    assert result.status == 0
    assert result.json["criteria"]["quality"].items() >= {"mean": 3.5, "scored": 2, "unscored": 0}.items()
    assert result.json["systems"]["two"]["quality"]["mean"] == 2
    first, second = amicus("export", "run").lines
    assert (first["id"], first["status"], first["error"], first["topic"]) == (
        "a",
        "scored",
        None,
        {"pets": 1},
    )
    assert (
        first["scores"]["quality"].items() >= {"value": 5, "method": "single", "reason": "Checked."}.items()
    )
    assert (
        second["evidence"][0]["findings"][0].items() >= {"text": "Dogs bark.", "start": 0, "end": 10}.items()
    )
    assert (second["status"], second["item.status"], second["usage"]["requests"]) == ("scored", "draft", 2)


def test_the_trace_shows_every_step(score, amicus, consulting):
    score(ROWS)
    shown = amicus("trace", "run", "b").out
    steps = [
        "prompt to scripted",
        "Dogs bark.",
        "tool call overlap",
        "tool result",
        "Trust the tools.",
        "Checked.",
    ]
    assert sorted(steps, key=shown.index) == steps and "tokens in" in shown
    assert amicus("trace", "run", "b", "--json").lines[-1]["kind"] == "verdict"
    assert "verdict: quality 5.00" in amicus("trace", "run").out
    assert amicus("trace", "run", "z").status == 2


def test_unscored_items_stay_out_of_means_and_are_retried(score, endpoint):
    endpoint.script = lambda body: "Score: 5" if "Cats" in output_of(body) else "No idea."
    result = score(ROWS, "--json")
    assert result.status == 3
    assert result.json["criteria"]["quality"].items() >= {"mean": 5, "scored": 1, "unscored": 1}.items()
    endpoint.requests.clear()
    endpoint.replies("Score: 1")
    result = score(ROWS, "--json")
    assert (result.status, result.json["criteria"]["quality"]["mean"]) == (0, 3)
    assert (len(endpoint.requests), len(endpoint.plans)) == (1, 1)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"id": "c", "input": "No output."}, "'output'"),
        ({"id": "a", "output": "Again."}, "'id'"),
        ({"output": "x", "group": {"a": 1}}, "'group'"),
        ({"output": "x", "signals": {"bleu": "high"}}, "'signals.bleu'"),
    ],
)
def test_bad_input_is_named_before_any_request(score, endpoint, bad, message):
    result = score([*ROWS, bad])
    assert result.status == 2 and "items.jsonl, line 3" in result.err and message in result.err
    assert not endpoint.times and not Path("run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rubric", "sumary"], "Did you mean 'summary'"),
        (["--tools", "nil"], "no tool 'nil'"),
        (["--rpm", "0"], "rpm"),
        (["--mode", "wild"], "'agent', 'fusion' or 'plain'"),
        (["--scale", "5-1"], "must rise"),
        (["--criterion", "brevity"], "name: what it means"),
        (["--base-url", "localhost:80"], "must be a URL"),
    ],
)
def test_bad_flags_are_explained(score, flags, message):
    result = score(ROWS, *flags)
    assert result.status == 2 and message in result.err


def test_the_manifest_describes_the_run_and_no_key_is_kept(score, endpoint, monkeypatch):
    key = "sk-very-secret-key"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    endpoint.replies(fail(500, f"Trouble with {key}"), "Score: 3", fail(401, f"Incorrect key {key}"))
    result = score(ROWS, "--concurrency", "1")
    assert result.status == 2 and endpoint.keys[0] == f"Bearer {key}"
    assert key not in result.out + result.err
    assert not any(key.encode() in path.read_bytes() for path in Path().rglob("*") if path.is_file())
    manifest = json.loads(Path("run/manifest.json").read_bytes())
    assert (manifest["version"], manifest["plan"]) == (1, "Trust the tools.")
    assert {"score", "item"} <= set(manifest["prompts"]) and "langgraph" in manifest["packages"]
    assert manifest["tools"]["overlap"]["version"] >= 1


def test_a_newer_run_is_refused(score, amicus):
    score(ROWS)
    Path("run/manifest.json").write_text('{"version": 99}', encoding="utf-8")
    assert "Upgrade Amicus" in amicus("export", "run").err


def test_text_cannot_drive_the_terminal(score, amicus, endpoint):
    endpoint.replies("\x1b[2J [bold]x[/nothing]\nScore: 3")
    shown = score([{"id": "a", "output": "\x1b]0;t\x07", "system": "[/red]\x1b[1m"}]).out
    shown += amicus("trace", "run", "a").out
    assert "\x1b" not in shown and "[/red]" in shown and "[bold]x[/nothing]" in shown


def test_a_long_run_names_the_first_failing_and_unscored_items(score, endpoint):
    endpoint.script = lambda body: f"So.\nScore: {output_of(body)}"
    outputs = ["5", "unknown", "3", "unknown", *"1212121"]
    shown = score([{"id": f"q{n}", "output": text} for n, text in enumerate(outputs)]).out
    assert f"First failing: {', '.join(f'q{n} (quality)' for n in range(4, 9))}." in shown
    assert "First unscored: q1, q3." in shown
