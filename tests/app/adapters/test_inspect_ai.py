import asyncio
import math
import socket
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    ModelOutput,
)
from inspect_ai.scorer import Target
from inspect_ai.solver import TaskState, solver
from inspect_ai.tool import ToolCall, ToolCallError
from support.endpoint import output_of, text_of
from support.kinds import RUBRICS, by_stars, row

from amicus import Rubric
from amicus.app.adapters.inspect_ai import amicus_scorer


@solver
def recorded():
    """Replaces the model, since Inspect's mock would download a tokenizer."""

    async def solve(state, generate):
        state.output = ModelOutput.from_content("recorded", state.metadata["answer"])
        return state

    return solve


@pytest.fixture
def evaluate(make_judge, endpoint, monkeypatch, tmp_path):
    for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **options):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    endpoint.script = lambda body: "Hm." if output_of(body) == "odd" else "It is fine.\nScore: 4"

    def run(*samples, epochs=1, **options):
        task = inspect_ai.Task(
            list(samples), solver=recorded(), scorer=amicus_scorer(make_judge(**options)), epochs=epochs
        )
        [log] = inspect_ai.eval(task, model="none", display="none", log_dir="logs", log_realtime=False)
        assert log.status == "success", log.error
        return log

    return run


def test_an_unscored_sample_is_counted_and_left_out_of_the_mean(evaluate, endpoint):
    metadata = {"answer": "Paris", "context": "An atlas."}
    log = evaluate(
        Sample([ChatMessageUser(content="Which capital?")], target="It is Paris.", metadata=metadata),
        Sample("Why?", metadata={"answer": "odd"}),
    )
    [quality] = log.results.scores
    assert (quality.name, quality.metrics["mean"].value) == ("quality", 4)
    assert (quality.scored_samples, quality.unscored_samples) == (1, 1)
    scored, unscored = (sample.scores["amicus"] for sample in log.samples)
    assert scored.explanation == "quality: It is fine."
    assert math.isnan(unscored.value) and unscored.explanation
    sent = "\n".join(map(text_of, endpoint.requests))
    assert all(text in sent for text in ("Which capital?", "An atlas.", "It is Paris."))


def test_with_nothing_scored_the_mean_is_not_zero(evaluate):
    [quality] = evaluate(Sample("Why?", metadata={"answer": "odd"})).results.scores
    assert math.isnan(quality.metrics["mean"].value)


def test_the_whole_conversation_is_sent(make_judge, endpoint):
    call = ToolCall("1", "atlas", {"country": "Peru"})
    later = [
        ChatMessageAssistant(content="", tool_calls=[call]),
        ChatMessageTool(
            content="", tool_call_id="1", function="atlas", error=ToolCallError("timeout", "too slow")
        ),
        ChatMessageUser(content="Guess, then."),
    ]
    messages = [ChatMessageSystem(content="Be brief."), ChatMessageUser(content="Which capital?"), *later]
    state = TaskState("m", 1, 1, "Which capital?", messages, output=ModelOutput.from_content("m", "Lima."))
    asyncio.run(amicus_scorer(make_judge())(state, Target("")))

    (body,) = endpoint.requests
    assert output_of(body, "input") == "system: Be brief.\nuser: Which capital?"
    assert all(
        text in output_of(body) for text in ('atlas({"country": "Peru"})', "too slow", "Guess", "Lima.")
    )


@pytest.mark.parametrize("epochs", [1, 2])
def test_higher_is_always_better_and_what_does_not_apply_is_no_zero(epochs, evaluate, endpoint):
    endpoint.script = by_stars
    samples = [Sample("Well?", metadata={"answer": row(n)["output"], "latency": 1}) for n in (3, 4)]
    log = evaluate(*samples, epochs=epochs, rubric=Rubric(**RUBRICS["mixed"]), tools="none")
    means = {score.name: score.metrics["mean"].value for score in log.results.scores}
    assert means == {
        "quality": 4.5,
        "rude_reversed": 4.5,
        "cites": 5,
        "short": 0.5,
        "fast": 1,
        "weighted": 0.5,
    }


async def test_files_come_from_the_metadata(make_judge, endpoint):
    Path("notes.txt").write_text("Oslo sold most.", encoding="utf-8")
    output, metadata = ModelOutput.from_content("m", "Oslo"), {"files": "notes.txt"}
    state = TaskState("m", 1, 1, "Who?", [ChatMessageUser(content="Who?")], output=output, metadata=metadata)
    await amicus_scorer(make_judge())(state, Target("Oslo"))
    assert "Oslo sold most." in text_of(endpoint.requests[0])
