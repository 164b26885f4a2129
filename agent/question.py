"""What a task asks of a judge, and what it gets back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.toolbox import Toolbox, Tools
from amicus.errors import Unscorable
from amicus.events import TextMessage
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.prompts.renderer import Prompts
from amicus.verdict import Score, WrongStep

Scores = dict[str, Score]


class Abstained(Unscorable):
    """The judge answered `unknown`. Unlike other causes of an unscored item, this one is not retried."""


@dataclass(frozen=True)
class ItemMessage:
    """The first user message, which shows the item.

    `template` is rendered with `values`, and the text `after` follows it. `results` are those known before
    any tool runs, such as signals that came with the data. Without a template, the message is just `after`.
    """

    template: str | None
    values: Mapping[str, object] = field(default_factory=dict)
    results: Sequence[str] = ()
    after: str = ""

    def render(self, prompts: Prompts, tool_results: Sequence[str]) -> str:
        """Returns its text, with the results of the tools that ran before the judge was asked."""
        if not self.template:
            return self.after
        results = [*self.results, *(result for result in tool_results if result not in self.results)]
        return prompts.render(self.template, **self.values, results=results) + self.after


@dataclass(frozen=True)
class Question:
    """The input of one conversation with the judge.

    Attributes:
        template: The template of the system prompt, which also gets `values`.
        message: The first user message. The images of `items` are sent with it.
        items: The item, or one for each output that is compared.
        form: The lines that the reply must have.
        tools: The tools that the judge may call.
        shared_form: The part of `form` that is the same for all items, and so goes in the system prompt.
        toolbox_for_weights: If given, fitted weights apply to the scores, and take their evidence from it.
        is_chat: The judge may answer in plain text, with no scores.
        history: In a chat, the messages after the first.
        known_results: The names of the tools whose results the judge has seen already.
    """

    template: str
    message: ItemMessage
    items: Sequence[Item]
    form: ReplyFormat
    tools: Tools
    values: Mapping[str, object] = field(default_factory=dict)
    shared_form: ReplyFormat | None = None
    toolbox_for_weights: Toolbox | None = None
    is_chat: bool = False
    history: Sequence[TextMessage] = ()
    known_results: Collection[str] = ()


class Decision(NamedTuple):
    """The result of a conversation. A slot that does not apply has no score.

    `unjudged` says, by a slot's name, why it has no score although it applies. With `abstained`, the cause is
    that the judge answered `unknown`. `outline` says how much it read of an item that was too long to show.
    """

    scores: Scores
    wrong_step: WrongStep | None = None
    outline: Evidence | None = None
    unjudged: Mapping[str, str] = {}
    abstained: bool = False
