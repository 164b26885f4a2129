"""Grades one answer about the shop's database, and prints what the judge does.

    python examples/shop_demo.py          # with recorded replies
    python examples/shop_demo.py MODEL    # live

The replies in shop_replies.jsonl were recorded from a strong model behind a local relay. Either way, the
judge's query really runs.
"""

import json
import logging
import sys
from pathlib import Path

from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from amicus import AmicusError, Judge
from amicus.app.cli.evidence_view import call_view, evidence_view
from amicus.app.cli.terminal import out, say, show_error
from amicus.events import ToolAnswered, ToolCalled

EXAMPLES = Path(__file__).resolve().parent


class RecordedModel(FakeMessagesListChatModel):
    """Gives its recorded replies in order, whatever it is asked."""

    model_name: str = "recorded"

    def bind_tools(self, tools, **options):
        return self


def read_lines(name):
    return [json.loads(line) for line in (EXAMPLES / name).read_text(encoding="utf-8").splitlines()]


def main(model_name=None):
    recorded = RecordedModel(responses=[AIMessage(**reply) for reply in read_lines("shop_replies.jsonl")])
    speaker = f"Judge ({model_name or 'recorded'})"

    def show(event):
        if isinstance(event, ToolCalled):
            out.print(call_view(f"\n{speaker} calls", event.call), soft_wrap=True)
        elif isinstance(event, ToolAnswered) and event.evidence:
            out.print(evidence_view(event.evidence, "\nReally run by "))
        elif isinstance(event, ToolAnswered):
            say(f"{event.tool} failed: {event.error}", "red")

    item = read_lines("shop_answers.jsonl")[0]
    judge = Judge(model_name or recorded, rubric="data", mode="agent", on_event=show)
    say(f"\nQuestion: {item['input']}\nAnswer:   {item['output']}\nFiles:    {item['files']}")
    verdict = judge.score(item | {"files": str(EXAMPLES / item["files"])})
    for name, score in verdict.scores.items():
        say(f"\n{speaker}: {score.reason}")
        say(f"{name}: {score.label}", "bold")
    if verdict.error:
        say(f"\n{verdict.headline}", "red")
    if not model_name:
        say("\nThe judge's replies were recorded from a strong model behind a local relay.", "dim")
        say("To grade this answer live: make demo JUDGE=gpt-4o-mini", "dim")
    return 1 if verdict.error else 0


if __name__ == "__main__":
    if len(sys.argv) == 1:
        # The recording has no logprobs, which needs no warning.
        logging.getLogger("amicus").setLevel(logging.ERROR)
    try:
        sys.exit(main(*sys.argv[1:]))
    except AmicusError as error:
        show_error(error)
        sys.exit(2)
