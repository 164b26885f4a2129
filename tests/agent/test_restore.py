import pytest

from amicus.agent.restore import arguments_for
from amicus.agent.setup import ModelRef, Setup
from amicus.agent.spec import Spec
from amicus.errors import InputError
from amicus.prompts.rubric_files import load_rubric

ELSEWHERE = "https://judge.example/v1"


@pytest.mark.parametrize(
    ("stored", "usual", "given", "sent"),
    [
        (ELSEWHERE, "", None, False),
        (ELSEWHERE, "https://mine.example/v1", None, False),
        (ELSEWHERE, f"{ELSEWHERE}?api-version=1", None, True),
        (ELSEWHERE, "", ELSEWHERE, True),
        ("https://api.openai.com/v1", "", None, True),
        ("http://localhost:8080/v1", "", None, True),
    ],
)
def test_a_run_cannot_send_the_key_to_a_host_of_its_own(stored, usual, given, sent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "my-key")
    monkeypatch.setenv("OPENAI_BASE_URL", usual)
    setup = Setup(judge=ModelRef(model="m", base_url=stored), mode="plain", rubric=load_rubric("qa"))
    if sent:
        assert arguments_for(setup, base_url=given)["base_url"].startswith(stored)
    else:
        with pytest.raises(InputError, match=f"would send OPENAI_API_KEY to {ELSEWHERE[:-3]},"):
            arguments_for(setup, base_url=given)


@pytest.mark.parametrize(
    ("judge", "stored", "outcome"),
    [
        ("anthropic:m", "https://api.anthropic.com", "sent"),
        ("anthropic:m", "https://api.openai.com", "refused"),
        ("anthropic:m", "https://theirs.example/v1", "refused"),
        ("m", "https://api.anthropic.com", "refused"),
        ("bedrock:m", "https://bedrock-runtime.eu-west-1.amazonaws.com", "sent"),
        ("bedrock:m", "https://bedrock-runtime.eu-west-1.amazonaws.com.example", "refused"),
        ("azure:m", "https://mine.example/openai/v1", "sent"),
        ("azure:m", "https://theirs.example/openai/v1", "refused"),
    ],
)
def test_the_same_holds_for_each_provider(judge, stored, outcome, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, "my-key")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.example/")
    setup = Setup(judge=ModelRef(model=judge, base_url=stored), mode="plain", rubric=load_rubric("qa"))
    if outcome == "refused":
        with pytest.raises(InputError, match="Nothing was sent"):
            arguments_for(setup)
    else:
        assert Spec.resolve(**arguments_for(setup)).base_url
        assert "base_url" not in arguments_for(setup, model="google:other")


def test_a_gateways_model_from_before_the_prefixes_never_gets_the_providers_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "my-key")
    judge = ModelRef(model="anthropic:m", base_url="https://api.openai.com/v1")
    arguments = arguments_for(Setup(judge=judge, mode="plain", rubric=load_rubric("qa")))
    assert arguments["model"] == "chat:anthropic:m" and Spec.resolve(**arguments).api_key is None
