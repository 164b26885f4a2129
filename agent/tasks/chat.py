"""Answers a user's chat message about an item or a run. It runs the same graph as grading."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from amicus.agent.grader import Grader
from amicus.agent.models.faults import TooLong
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.models.token_counts import count
from amicus.agent.question import Abstained, ItemMessage, Question
from amicus.agent.tasks.scorecard import Scorecard
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.events import Call, Streamed, TextMessage
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.rubric import Rubric
from amicus.verdict import Verdict, describe_unjudged

_RUN_TOOLS = ("sql", "find", "read")
_HISTORY_TOKENS = 6000
_BRIEF_HISTORY_TOKENS = 1000
_CANNOT_TALK = (
    "The judge `local` grades by its tools, and cannot talk. Paste 'Source: ...' and 'Answer: ...' for a "
    "grade, or name a language model as the judge."
)
_QUOTED = re.compile(r"""(?<!\w)["“'‘](?P<claim>\w[^ \n]{0,400}+ .{1,400}?)["”'’](?!\w)""")
_ASSERTED = re.compile(
    r"\b(?:says?|states?|think|check|true|^but|^no,)(?: that| whether| if)?:? "
    r"(?!.{0,400}\b(?:says?|states?)\b)(?P<claim>\w[^? ]* [^?]+)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class RunTopic:
    """A whole run, as the `files` of an empty item. `fields` names the most common fields of its items.

    `changes` names the settings that differ from those of the run before it, and is None if there was none.
    """

    files: Item
    rubric: Rubric
    fields: Sequence[str]
    changes: Sequence[str] | None


@dataclass(frozen=True)
class Topic:
    """What a chat is about. It is shown in every request, even when old messages are dropped."""

    item: Item | None
    verdict: Verdict | None
    evidence: Sequence[Evidence]
    run: RunTopic | None = None


@dataclass(frozen=True)
class ChatReply:
    """The judge's answer, its new verdict if it gave one, and all the evidence so far."""

    text: str
    verdict: Verdict | None
    evidence: list[Evidence]


async def talk(
    grader: Grader, topic: Topic, history: Sequence[TextMessage], text: str, trace: Trace
) -> ChatReply:
    """Answers the message `text`. If the server finds the prompt too long, the oldest history is dropped."""
    if not grader.capabilities.reasons:
        if topic.evidence or grader.by_tools:
            return await _findings(grader, topic, text, trace)
        trace.notices.say("The embedded judge makes up its explanations. Rely on the tools' findings.")
    budget = _HISTORY_TOKENS if grader.capabilities.reasons else _BRIEF_HISTORY_TOKENS
    kept = latest(history, budget)
    while True:
        try:
            messages = [*kept, TextMessage(role="user", content=text)]
            if topic.run:
                return await _ask_about_run(grader, topic.run, messages, trace)
            return await _ask(grader, topic, messages, trace)
        except TooLong:
            if not kept:
                raise
            kept = kept[2 * max(len(kept) // 4, 1) :]


async def _ask(grader: Grader, topic: Topic, messages: Sequence[TextMessage], trace: Trace) -> ChatReply:
    nothing = Toolbox((), Item(output=""), trace, cache=False)
    rubric = grader.rubric.for_item(topic.item) if topic.item else grader.rubric
    subject = rubric.subject(topic.item) if topic.item else nothing.item
    toolbox = grader.toolbox(subject, trace) if topic.item else nothing
    scorecard = Scorecard(subject, grader, trace)
    form = scorecard.form(rubric.judged.criteria) if topic.item else grader.form

    message = ItemMessage(None, after=messages[0].content)
    if topic.item:
        values = {"item": toolbox.item.shown(grader.spec.thinking), "verdict": topic.verdict}
        after = f"{scorecard.more_criteria(rubric.judged.criteria, None)}\n\n{messages[0].content}"
        message = ItemMessage("chat_item", values, [found.describe_call() for found in topic.evidence], after)
    question = Question(
        "chat",
        message,
        [toolbox.item],
        form,
        toolbox,
        values={"item": topic.item and toolbox.item},
        toolbox_for_weights=toolbox,
        is_chat=True,
        history=messages[1:],
        known_results={evidence.tool for evidence in topic.evidence},
    )
    decision = await grader.ask(question, "", trace)
    evidence = [*topic.evidence, *(found for found in toolbox.evidence if found not in topic.evidence)]
    if not ((decision.scores or decision.abstained) and topic.item):
        return ChatReply(trace.said, None, evidence)
    await scorecard.check([criterion for criterion in rubric.criteria if criterion.check])
    scorecard.add(decision, rubric.judged.criteria)
    error = (
        None
        if scorecard.scores or not scorecard.unjudged
        else Abstained(describe_unjudged(scorecard.unjudged))
    )
    verdict = scorecard.verdict(rubric, error).model_copy(
        update={"evidence": evidence, "tool_errors": toolbox.errors}
    )
    return ChatReply(trace.said, verdict, evidence)


async def _ask_about_run(
    grader: Grader, run: RunTopic, messages: Sequence[TextMessage], trace: Trace
) -> ChatReply:
    offered = grader.offered(run.files)
    tools = [offered[name] for name in _RUN_TOOLS]
    toolbox = Toolbox(tools, run.files, trace, cache=False, seconds=grader.spec.tool_timeout)
    question = Question(
        "chat_run",
        ItemMessage(None, after=messages[0].content),
        [toolbox.item],
        ReplyFormat(()),
        toolbox,
        values={"run": run},
        is_chat=True,
        history=messages[1:],
        known_results=_RUN_TOOLS if messages[1:] else (),
    )
    await grader.ask(question, "", trace)
    return ChatReply(trace.said, None, [])


async def _findings(grader: Grader, topic: Topic, message: str, trace: Trace) -> ChatReply:
    """Answers with the tools' findings, because the embedded judge misquotes items when it explains."""
    lead, shown = "The embedded judge cannot explain itself. This is what its tools found:", topic.evidence
    toolbox = grader.toolbox(topic.item or Item(output=""), trace)
    if topic.item and "nli" in toolbox.names and (claim := claim_in(message)):
        await toolbox.consult(Call(name="nli", arguments={"claim": claim}))
        if toolbox.evidence:
            lead = "The embedded judge cannot weigh an argument, but nli checked yours:"
            shown = toolbox.evidence
    text = "\n".join([lead, *(evidence.describe() for evidence in shown)]) if shown else _CANNOT_TALK
    trace.emit(Streamed(text=text))
    return ChatReply(text, None, [*topic.evidence, *toolbox.evidence])


def claim_in(message: str) -> str:
    """Extracts the claim that a user disputes: the words in quotes, or those after "it says"."""
    found = _QUOTED.search(message) or _ASSERTED.search(message)
    return found["claim"].strip() if found else ""


def latest(history: Sequence[TextMessage], tokens: int) -> Sequence[TextMessage]:
    """Returns the most recent whole exchanges that fit in this many tokens."""
    for start in range(len(history) - 2, -1, -2):
        tokens -= sum(count(message.content).likely for message in history[start : start + 2])
        if tokens < 0:
            return history[start + 2 :]
    return history
