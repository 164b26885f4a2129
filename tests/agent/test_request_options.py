"""A user's own parameters and headers."""

import json
from pathlib import Path

import pytest
from support.endpoint import fail

from amicus import InputError, Judge
from amicus.agent.panels.panel_file import Panel
from amicus.agent.spec import Spec

ITEM = {"output": "Hello."}
KEY = "hunter2hunter2"


def test_flags_reach_the_request_and_the_manifest_without_their_secrets(amicus, endpoint, monkeypatch):
    monkeypatch.setenv("GATEWAY", "from-the-environment")
    Path("items.jsonl").write_text(json.dumps(ITEM), "utf-8")
    flags = ["--param", "temperature=0.7", "--param", "thinking.type=enabled", "--param", f"api_key={KEY}"]
    flags += ["--header", "X-Team=evals", "--header", f"X-Api-Key: {KEY}", "--header", "X-Pass=${GATEWAY}"]
    judge = ["--judge", "m", "--base-url", endpoint.url, "--criterion", "q: good", "--out", "run"]
    assert amicus("score", "items.jsonl", *judge, *flags).status == 0
    body, headers = endpoint.requests[0], endpoint.request.headers
    assert (body["temperature"], body["thinking"]) == (0.7, {"type": "enabled"})
    assert [headers[name] for name in ("X-Team", "X-Api-Key", "X-Pass")] == [
        "evals",
        KEY,
        "from-the-environment",
    ]
    stored = json.loads(Path("run/manifest.json").read_text("utf-8"))["judge"]
    assert stored["params"] == {"temperature": 0.7, "thinking": {"type": "enabled"}}
    assert stored["headers"] == {"X-Team": "evals"}
    assert not [path for path in Path().rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert "different judge" in amicus("score", "items.jsonl", *judge, "--param", "temperature=0").err


def test_a_parameter_enters_the_cache_key_and_a_secret_does_not(make_judge, endpoint):
    for options in ({}, {"headers": {"Authorization": f"Bearer {KEY}"}}, {"params": {"seed": 1}}):
        make_judge(mode="plain", cache=True, **options).score(ITEM)
    assert [body.get("seed") for body in endpoint.requests] == [None, 1]


def test_a_secret_that_the_server_quotes_is_hidden(make_judge, endpoint):
    endpoint.script = lambda body: fail(401, f"{KEY} is not valid")
    with pytest.raises(InputError, match=r"\[hidden\] is not valid"):
        make_judge(mode="plain", headers={"Helicone-Auth": f"Bearer {KEY}"}).score(ITEM)


@pytest.mark.parametrize("name", ["max_tokens", "prompt_cache_key", "eos_token", "author", "user"])
def test_an_ordinary_parameter_is_no_secret(name):
    assert Spec.resolve(params={name: "x"}).public() == {"params": {name: "x"}}


def test_flags_add_to_the_settings_file_one_by_one():
    Path("amicus.toml").write_text("[params]\nseed = 1\ntop_p = 0.5\n", "utf-8")
    assert Spec.resolve(params=["seed=2", 'stop=["a=b"]']).params == {
        "seed": 2,
        "top_p": 0.5,
        "stop": ["a=b"],
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"params": [KEY]}, "NAME=VALUE"),
        ({"params": ["stop=['a']"]}, "must be JSON"),
        ({"params": {"messages": []}}, "the request itself"),
        ({"headers": {"X-Key": f"{KEY}\nX-Other: 1"}}, "one line"),
        ({"headers": {"X-Key": "${NOT_SET}"}}, "NOT_SET"),
    ],
)
def test_a_mistake_is_named_without_quoting_a_value(options, cause, make_judge):
    with pytest.raises(InputError, match=cause) as raised:
        make_judge(**options)
    assert KEY not in str(raised.value)


def test_a_member_has_its_own_and_the_runs_do_not_go_to_another_endpoint(endpoint):
    own = {"judge": "b", "base_url": endpoint.url, "params": {"seed": 2}, "headers": {"X-Key": KEY}}
    panel = Panel(members=[own])
    run = {"base_url": "http://127.0.0.1:9/v1", "params": {"top_p": 0.5}, "headers": {"X-Run": "1"}}
    Judge(panel=panel, criteria="q: good", mode="plain", **run).score(ITEM)
    body, headers = endpoint.requests[0], endpoint.request.headers
    assert (body["seed"], headers["X-Key"]) == (2, KEY) and "top_p" in body and "X-Run" not in headers
    panel.save("panel.yaml")
    assert KEY not in Path("panel.yaml").read_text("utf-8") and Panel.load("panel.yaml").members[
        0
    ].params == {"seed": 2}


def test_a_flag_changes_one_field_of_a_table_in_the_settings_file():
    Path("amicus.toml").write_text('[params.thinking]\ntype = "enabled"\nbudget_tokens = 1024\n', "utf-8")
    assert Spec.resolve(params=["thinking.budget_tokens=4000"]).params == {
        "thinking": {"type": "enabled", "budget_tokens": 4000}
    }
