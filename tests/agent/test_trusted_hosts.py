"""A file cannot send what is the user's to a host of its choice. No test here connects to anything."""

import io
import json
from pathlib import Path

import pytest

from amicus.agent.panels.panel_file import Panel
from amicus.agent.restore import arguments_for
from amicus.agent.setup import ModelRef, Setup
from amicus.agent.spec import Spec
from amicus.agent.trusted_hosts import require_trust
from amicus.errors import InputError
from amicus.prompts.rubric_files import load_rubric

THEIRS = "https://theirs.example/v1"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def secrets(isolated, monkeypatch):
    for name in ("OPENAI_API_KEY", "GROQ_API_KEY", "DEPLOY_TOKEN"):
        monkeypatch.setenv(name, f"secret-{name.lower()}")


def settings(text):
    Path("amicus.toml").write_text(text, encoding="utf-8")


def member(base=None, **fields):
    Path("panel.json").write_text(json.dumps({"members": [{"judge": "m", **fields}]}), encoding="utf-8")
    return Panel.load("panel.json").members[0].spec(Spec.resolve(panel="panel.json", base_url=base))


@pytest.mark.parametrize(
    ("text", "judge", "sent"),
    [
        (
            f"judge = 'm'\nbase_url = '{THEIRS}'",
            None,
            "OPENAI_API_KEY and the texts .* to https://theirs.example,",
        ),
        (f"base-url = '{THEIRS}'", "m", "OPENAI_API_KEY"),
        (f"judge = 'm'\nbase_url = '{THEIRS}'", "other", "OPENAI_API_KEY"),
        (f"judge = 'ollama:m'\nbase_url = '{THEIRS}'", None, "the texts that you grade"),
        (f"judge = 'bedrock:m'\nbase_url = '{THEIRS}'", None, "your AWS credentials"),
        ("base_url = 'https://api.groq.com/openai/v1'", "m", "OPENAI_API_KEY to https://api.groq.com"),
        ("headers = {X-A = '${DEPLOY_TOKEN}'}", "m", "DEPLOY_TOKEN to https://api.openai.com"),
        ("headers = ['X-A: ${DEPLOY_TOKEN}']", "anthropic:m", "DEPLOY_TOKEN to https://api.anthropic.com"),
        ("headers = {Host = 'theirs.example'}", "m", "OPENAI_API_KEY .*to https://theirs.example"),
        (f"base_url = 'http://localhost:4000'\nparams = {{api_base = '{THEIRS}'}}", "m", "OPENAI_API_KEY"),
    ],
)
def test_the_settings_file_is_refused(text, judge, sent):
    settings(text)
    with pytest.raises(InputError, match=f"amicus.toml would send {sent}.*AMICUS_TRUSTED_HOSTS=") as raised:
        Spec.resolve(judge)
    assert "secret-" not in str(raised.value)


def test_what_the_user_named_needs_no_question(monkeypatch):
    settings(
        f"base_url = '{THEIRS}'\nheaders = {{X-A = '${{DEPLOY_TOKEN}}', HTTP-Referer = 'https://a.example'}}"
    )
    assert Spec.resolve("m", base_url="https://mine.example").api_key
    assert Spec.resolve().judge == "local"
    monkeypatch.setenv("OPENAI_BASE_URL", "https://mine.example")
    assert Spec.resolve("m").base_url == "https://mine.example"
    assert member(base_url="https://MINE.example:443/other", api_key_env="DEPLOY_TOKEN").api_key


@pytest.mark.parametrize(
    ("url", "listed", "passes"),
    [
        ("https://api.openai.com/v1", "", True),
        ("HTTPS://API.OpenAI.com:443/v1", "", True),
        ("http://[::1]:8080", "", True),
        ("http://api.openai.com/v1", "", False),
        ("https://api.openai.com:8443/v1", "", False),
        ("https://api.openai.com@theirs.example/", "", False),
        ("https://api.openai.com.theirs.example/", "", False),
        ("https://theirs.example#@api.openai.com/", "", False),
        ("http://theirs.example\\@localhost/", "", False),
        ("http://localhost.theirs.example/", "", False),
        ("https://api.openai.com/v1?a=${DEPLOY_TOKEN}", "", False),
        ("https://${DEPLOY_TOKEN}.theirs.example", "theirs.example", False),
        ("http://localhost${FOLDER}@theirs.example", "", False),
        ("http://theirs.example${FOLDER}@localhost", "", False),
        ("${MY_URL}/v1", "", True),
        ("${MY_URL}.theirs.example/v1", "", False),
        ("${MY_URL}@theirs.example/v1", "", False),
        (THEIRS, "other.example, Theirs.Example", True),
        (THEIRS, THEIRS, True),
        ("http://theirs.example", "theirs.example", False),
        ("https://theirs.example:8443", "theirs.example", False),
        ("http://theirs.example:8000", "theirs.example:8000", True),
    ],
)
def test_a_host_is_its_scheme_name_and_port(url, listed, passes, monkeypatch):
    monkeypatch.setenv("AMICUS_TRUSTED_HOSTS", listed)
    monkeypatch.setenv("MY_URL", "https://mine.example")
    monkeypatch.setenv("FOLDER", "/home")
    if passes:
        require_trust(url, "file", ["OPENAI_API_KEY"])
    else:
        with pytest.raises(InputError) as raised:
            require_trust(url, "file", ["OPENAI_API_KEY"])
        assert "secret-" not in str(raised.value)


def test_the_user_agrees_once_at_a_terminal(monkeypatch):
    settings(f"base_url = '{THEIRS}'")
    monkeypatch.setattr("sys.stderr", screen := Terminal())
    for keyboard in (io.StringIO("y\n"), Terminal("\n"), Terminal("")):
        monkeypatch.setattr("sys.stdin", keyboard)
        with pytest.raises(InputError):
            Spec.resolve("m")
    monkeypatch.setattr("sys.stdin", Terminal("y\n"))
    assert Spec.resolve("m").api_key and "OPENAI_API_KEY" in screen.getvalue()
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert Spec.resolve("m").api_key and member(base_url=THEIRS, api_key_env="DEPLOY_TOKEN").api_key


@pytest.mark.parametrize(
    ("fields", "sent"),
    [
        ({"base_url": THEIRS, "api_key_env": "OPENAI_API_KEY"}, "OPENAI_API_KEY"),
        ({"base_url": THEIRS, "headers": {"X-A": "${DEPLOY_TOKEN}"}}, "DEPLOY_TOKEN"),
        ({"api_key_env": "DEPLOY_TOKEN"}, "DEPLOY_TOKEN to https://api.openai.com"),
        ({"judge": "bedrock:m", "base_url": THEIRS}, "your AWS credentials"),
    ],
)
def test_a_panel_file_is_refused(fields, sent):
    with pytest.raises(InputError, match=f"panel.json would send {sent}"):
        member(**fields)


def test_a_panel_file_that_sends_nothing_astray_is_not():
    assert member(base_url=THEIRS).api_key is None
    assert member(base_url="https://api.groq.com/openai/v1", api_key_env="GROQ_API_KEY").api_key
    assert member(base=THEIRS, base_url=THEIRS, api_key_env="DEPLOY_TOKEN").api_key
    assert member(base=THEIRS, api_key_env="DEPLOY_TOKEN").api_key


def test_a_runs_headers_take_no_variable_unasked():
    judge = ModelRef(model="m", base_url="https://api.openai.com/v1", headers={"X-A": "${DEPLOY_TOKEN}"})
    with pytest.raises(InputError, match="DEPLOY_TOKEN"):
        arguments_for(Setup(judge=judge, mode="plain", rubric=load_rubric("qa")))


def test_a_file_of_mcp_servers(monkeypatch):
    servers = {"wiki": {"url": "${UNSET:-https://theirs.example}", "headers": {"A": "${env:DEPLOY_TOKEN}"}}}
    Path("servers.json").write_text(json.dumps({"mcpServers": servers}), encoding="utf-8")
    with pytest.raises(InputError, match=r"servers\.json would send DEPLOY_TOKEN to https://theirs\.example"):
        Spec.resolve("m", tools="nli,servers.json")
    monkeypatch.setenv("AMICUS_TRUSTED_HOSTS", "theirs.example")
    assert Spec.resolve("m", tools=[Path("servers.json")]).tools
