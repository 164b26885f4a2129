"""Talk about an item. It takes the same graph as a grade, and may end in text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from amicus.agent.models.token_counts import count
from amicus.agent.tasks.base import Judging, Question
from amicus.agent.tasks.scorecard import Scorecard
from amicus.agent.toolbox import Toolbox
from amicus.agent.trace import Trace
from amicus.errors import Unscorable
from amicus.events import Call, Streamed, TextMessage
from amicus.evidence import Evidence
from amicus.item import Item
from amicus.verdict import Verdict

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
class Topic:
    """What the talk is about. It is shown anew each turn, so it outlives the history."""

    item: Item | None
    verdict: Verdict | None
    evidence: Sequence[Evidence]


@dataclass(frozen=True)
class ChatReply:
    text: str
    verdict: Verdict | None
    evidence: list[Evidence]


async def talk(
    judge: Judging, topic: Topic, history: Sequence[TextMessage], text: str, trace: Trace
) -> ChatReply:
    """Not every server tells its context size, so the history shrinks until the judge takes it."""
    if not judge.capabilities.reasons:
        if topic.evidence or judge.by_tools:
            return await _findings(judge, topic, text, trace)
        trace.notices.say("The embedded judge makes up its explanations. Rely on the tools' findings.")
    room = _HISTORY_TOKENS if judge.capabilities.reasons else _BRIEF_HISTORY_TOKENS
    kept = latest(history, room)
    while True:
        try:
            return await _talk(judge, topic, [*kept, TextMessage(role="user", content=text)], trace)
        except Unscorable as cause:
            if not kept or not any(sign in str(cause) for sign in ("too long", "the prompt has", "larger")):
                raise
            kept = kept[2 * max(len(kept) // 4, 1) :]


async def _findings(judge: Judging, topic: Topic, said: str, trace: Trace) -> ChatReply:
    """Asked for its reasons, the embedded judge misquotes the item. The evidence is the true answer."""
    lead, shown = "The embedded judge cannot explain itself. This is what its tools found:", topic.evidence
    toolbox = judge.toolbox(topic.item or Item(output=""), trace)
    if topic.item and "nli" in toolbox.names and (claim := claim_in(said)):
        await toolbox.consult(Call(name="nli", arguments={"claim": claim}))
        if toolbox.evidence:
            lead, shown = (
                "The embedded judge cannot weigh an argument, but nli checked yours:",
                toolbox.evidence,
            )
    text = "\n".join([lead, *(evidence.describe() for evidence in shown)]) if shown else _CANNOT_TALK
    trace.emit(Streamed(text=text))
    return ChatReply(text, None, [*topic.evidence, *toolbox.evidence])


def claim_in(said: str) -> str:
    """What a person disputes: the words in quotes, or those after "the source says" and the like."""
    found = _QUOTED.search(said) or _ASSERTED.search(said)
    return found["claim"].strip() if found else ""


def latest(history: Sequence[TextMessage], tokens: int) -> Sequence[TextMessage]:
    """The last whole exchanges that fit."""
    for start in range(len(history) - 2, -1, -2):
        tokens -= sum(count(message.content).likely for message in history[start : start + 2])
        if tokens < 0:
            return history[start + 2 :]
    return history


async def _talk(judge: Judging, topic: Topic, said: Sequence[TextMessage], trace: Trace) -> ChatReply:
    nothing = Toolbox((), Item(output=""), trace, cache=False)
    rubric = judge.rubric.for_item(topic.item) if topic.item else judge.rubric
    subject = rubric.subject(topic.item) if topic.item else nothing.item
    toolbox, grade = (
        judge.toolbox(subject, trace) if topic.item else nothing,
        Scorecard(subject, judge, trace),
    )
    form = grade.form(rubric.judged.criteria) if topic.item else judge.form

    def show(results: Sequence[str]) -> str:
        if not topic.item:
            return said[0].content
        item, found = toolbox.item.shown(judge.spec.thinking), [one.describe() for one in topic.evidence]
        shown = judge.prompts.render("chat_item", item=item, results=found, verdict=topic.verdict)
        return f"{shown}{grade.more_criteria(rubric.judged.criteria, None)}\n\n{said[0].content}"

    question = Question(
        "chat",
        form,
        toolbox,
        show,
        [toolbox.item],
        weigh=toolbox,
        prose=True,
        history=said[1:],
        values={"item": topic.item and toolbox.item},
        known={evidence.tool for evidence in topic.evidence},
    )
    decision = await judge.ask(question, "", trace)
    evidence = [*topic.evidence, *(found for found in toolbox.evidence if found not in topic.evidence)]
    if not (decision.scores and topic.item):
        return ChatReply(trace.said, None, evidence)
    await grade.check([criterion for criterion in rubric.criteria if criterion.check])
    grade.take(decision, rubric.judged.criteria)
    verdict = grade.verdict(rubric).model_copy(update={"evidence": evidence, "tool_errors": toolbox.errors})
    return ChatReply(trace.said, verdict, evidence)
