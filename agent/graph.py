"""The LangGraph loop in which the judge calls tools and then gives its scores.

    judge ──calls──► tools (in parallel) ──► judge ──► … ──► weigh
     ▲ │
     └─┘ a reply that cannot be parsed

One graph serves every mode. In `fusion` and `plain` the judge is offered no tools.
In a chat, a reply with no score line is the end.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Protocol, TypedDict

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from amicus.agent.models.backend import Backend
from amicus.agent.models.langchain_backend import untraced
from amicus.agent.models.messages import with_images
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.models.request import Request
from amicus.agent.question import Decision, Question, Scores
from amicus.agent.scoring.injection import guarded, item_texts, marked
from amicus.agent.scoring.reply_parser.parser import Repeated, Unreadable, has_score_lines
from amicus.agent.scoring.reply_parser.tool_calls import claimed_results
from amicus.agent.scoring.scores import (
    Answers,
    interpret,
    is_readable,
    read_scores,
    read_wrong_step,
    with_samples,
)
from amicus.agent.trace import Trace
from amicus.agent.weights.fitted import Weights
from amicus.errors import Unscorable
from amicus.event_loop import gather
from amicus.events import Call, Reply
from amicus.item import digest
from amicus.prompts.renderer import Prompts, fence
from amicus.tools.base import Card
from amicus.verdict import WrongStep

_MAX_REPAIRS = 2
_MAX_CALLS_PER_ROUND = 16
# For a chat that asks for no scores.
_PROSE_TOKENS = 1500


class ModelClient(Protocol):
    """What the graph needs of a `Client`. For a long item, a `PromptTrimmer` wraps the client."""

    backend: Backend

    async def ask(self, request: Request, trace: Trace) -> Reply:
        """Returns the model's reply."""


@dataclass(frozen=True)
class Context:
    """Everything that stays the same during one conversation.

    Attributes:
        tools: The function definitions that the model is offered.
        cards: The tools' descriptions. How to read a result is sent with that result.
        overview: Describes the item's files, if it has any.
        first_results: What the first message shows of checks and tools.
        plan: The plan, if it is to be sent with the first results.
        rounds: The most rounds of tool calls.
        samples: How many replies to average if there are no logprobs.
    """

    client: ModelClient
    prompts: Prompts
    question: Question
    trace: Trace
    tools: Sequence[dict[str, Any]]
    cards: Sequence[Card]
    overview: str
    first_results: Sequence[str]
    plan: str
    rounds: int
    samples: int
    weights: Weights | None


class State(TypedDict, total=False):
    """What changes during a conversation. `repairs` counts the replies that could not be parsed."""

    messages: Annotated[list[BaseMessage], operator.add]
    form: ReplyFormat
    reply: Reply
    rounds: int
    repairs: int
    more_room: bool
    scores: Scores
    unknown: dict[str, str]
    wrong_step: WrongStep | None


def first_messages(instructions: str, item_text: str, question: Question) -> list[BaseMessage]:
    """Returns the start of a conversation. What is constant comes first, so that prefix caches hit."""
    history = ((HumanMessage if m.role == "user" else AIMessage)(m.content) for m in question.history)
    return [SystemMessage(instructions), with_images(item_text, question.items), *history]


async def run_graph(messages: list[BaseMessage], context: Context) -> Decision:
    """Runs the conversation to its end. Raises `Unscorable` if the judge gives no usable reply."""
    steps = 2 * (context.rounds + _MAX_REPAIRS + 4)
    texts = [text for item in context.question.items for text in item_texts(item)]
    form = guarded(context.question.form, [*texts, context.overview, *context.first_results])
    if form.mark:
        instructions = f"{messages[0].text}\n\n{context.prompts.render('marked_lines', form=form)}"
        messages = [SystemMessage(instructions), *messages[1:]]
    start = State(messages=messages, form=form)
    try:
        with untraced():
            state = await graph.ainvoke(start, {"recursion_limit": steps}, context=context)
    except Exception as error:
        # LangGraph notes the id of its task, which says nothing to a user.
        if notes := getattr(error, "__notes__", None):
            notes[:] = [note for note in notes if not note.startswith("During task with name")]
        raise
    unknown = state.get("unknown", {})
    unjudged = {name: f"the judge cannot tell: {why or 'it gave no reason'}" for name, why in unknown.items()}
    return Decision(state.get("scores", {}), state.get("wrong_step"), None, unjudged, abstained=bool(unknown))


async def judge(state: State, runtime: Runtime[Context]) -> Command[Literal["tools", "judge", "weigh"]]:
    """Asks the model, which either calls tools or gives its scores."""
    context, form, repairing = runtime.context, state["form"], state.get("repairs", 0) > 0
    request = Request(
        state["messages"],
        form,
        context.tools,
        may_call=state.get("rounds", 0) < context.rounds and not repairing,
        temperature=1 if context.samples > 1 else 0,
        reply_tokens=400 + 200 * len(form.slots) if form.slots else _PROSE_TOKENS,
        more_room=state.get("more_room", False),
        repair=repairing,
        logprobs=bool(form.slots),
        prose=context.question.is_chat and not repairing,
        interpret=interpret,
    )
    reply = await context.client.ask(request, context.trace)
    if request.callable_tools and (calls := _calls_to_run(reply, form, context)):
        if reply.cut_short and not (request.more_room or context.client.backend.traits.room.limit):
            # A long program or query has broken off.
            return Command(goto="judge", update={"more_room": True})
        return Command(goto="tools", update={"reply": reply.model_copy(update={"calls": calls})})
    # Parsing is no node of its own, since a step of the graph costs as much CPU as parsing does.
    return await _parse_or_retry(request, reply, state, context)


async def tools(state: State, runtime: Runtime[Context]) -> State:
    """Runs the judge's calls in parallel. Each gets an answer, which may be an error."""
    context, reply, rounds = runtime.context, state["reply"], state.get("rounds", 0) + 1
    calls = reply.calls[:_MAX_CALLS_PER_ROUND]
    results = await gather(
        context.question.tools.report(call, not context.client.backend.capabilities.reasons) for call in calls
    )
    native = all(call.id for call in calls)
    ids = [call.id if native else digest(rounds, i)[:9] for i, call in enumerate(calls)]
    asked = AIMessage(
        # Text around a call that came as text is often a made-up result.
        reply.text if native else "",
        tool_calls=[
            {"id": id_, "name": call.name, "args": call.arguments if isinstance(call.arguments, dict) else {}}
            for id_, call in zip(ids, calls, strict=True)
        ],
        additional_kwargs={"echo": reply.echo},
    )
    messages: list[BaseMessage] = [asked]
    texts = [fence(result, "evidence") for result in results]
    texts[-1] = f"{texts[-1]}\n{_after_results(calls, state, context)}".strip()
    form = guarded(state["form"], results)
    if form.mark != state["form"].mark:
        texts[-1] += f"\n{context.prompts.render('marked_lines', form=form)}"
    messages += [ToolMessage(text, tool_call_id=id_) for id_, text in zip(ids, texts, strict=True)]
    if rounds == context.rounds and not context.question.is_chat:
        messages.append(_request_for_verdict(form, context))
    return {"messages": messages, "form": form, "rounds": rounds}


async def weigh(state: State, runtime: Runtime[Context]) -> State:
    """Combines the judge's scores with the evidence, by fitted weights."""
    weights, toolbox = runtime.context.weights, runtime.context.question.toolbox_for_weights
    return {"scores": await weights(state["scores"], toolbox)} if weights and toolbox else {}


builder = StateGraph(State, context_schema=Context)
builder.add_node(judge).add_node(tools).add_node(weigh)
builder.add_edge(START, "judge").add_edge("tools", "judge")
graph = builder.compile(name="amicus")


def _calls_to_run(reply: Reply, form: ReplyFormat, context: Context) -> list[Call]:
    """Returns the calls to run. If the judge reports a result that it never got, it gets the real one."""
    question = context.question
    unseen = [name for name in question.tools.names if name not in question.known_results]
    calls = reply.calls or claimed_results(reply.text, unseen)
    if all(map(question.tools.has_answered, calls)) and is_readable(reply, form):
        return []
    ran = {evidence.tool for evidence in question.tools.evidence}
    return reply.calls or [call for call in calls if call.name not in ran]


def _after_results(calls: Sequence[Call], state: State, context: Context) -> str:
    """Says how to read the results. Only a judge that calls a tool pays for these tokens."""
    advice, rounds = "", state.get("rounds", 0) + 1
    if context.client.backend.capabilities.reasons:
        # Files take many rounds, so their tools are explained only once.
        explained = Request(state["messages"]).consulted if context.overview else set()
        called = {call.name for call in calls} - explained
        cards = [card for card in context.cards if card.name in called]
        advice = context.prompts.render("consulted", cards=cards, plan=context.plan if rounds == 1 else "")
    return f"{advice}\n{context.question.tools.status(context.rounds - rounds)}".strip()


def _request_for_verdict(
    form: ReplyFormat, context: Context, problem: Unreadable | None = None
) -> BaseMessage:
    may_abstain = context.client.backend.capabilities.reasons
    return HumanMessage(context.prompts.render("decide", form=form, problem=problem, may_abstain=may_abstain))


async def _parse_or_retry(request: Request, reply: Reply, state: State, context: Context) -> Command[Any]:
    """Parses the reply into scores, or asks the judge again."""
    form = state["form"]
    if request.prose and reply.text.strip() and not _gives_verdict(reply, form, context):
        return Command()
    try:
        scores, unknown = read_scores(reply, form)
    except Unreadable as problem:
        return _retry(request, reply, state, context, problem)
    if (context.samples > 1 and not (scores or unknown)) or any(
        score.method == "single" for score in scores.values()
    ):
        if context.samples > 1:
            scores, unknown = with_samples(Answers(scores, unknown), await _sample(request, context), form)
        elif not reply.odds and not form.is_ranking:
            name = context.client.backend.name
            context.trace.notices.say(
                f"{name} gave no logprobs that fit a score, so the stated score is used."
            )
    update = {"scores": scores, "unknown": unknown, "wrong_step": read_wrong_step(reply, form)}
    return Command(goto="weigh" if context.weights else (), update=update)


def _retry(
    request: Request, reply: Reply, state: State, context: Context, problem: Unreadable
) -> Command[Any]:
    """Asks again after a reply that cannot be parsed. Raises `Unscorable` if that cannot help."""
    form, repairs = state["form"], state.get("repairs", 0)
    if isinstance(problem, Repeated):
        if request.prose:
            return Command()
        form = marked(form)
    if reply.refusal:
        raise Unscorable(f"the judge refused: {reply.refusal}") from None
    if reply.cut_short and (limit := context.client.backend.traits.room.limit):
        raise Unscorable(
            f"the judge's reply hit your length limit of {limit:,} tokens, which includes its thinking"
        ) from None
    if reply.cut_short and not state.get("more_room"):
        return Command(goto="judge", update={"more_room": True})
    if reply.cut_short:
        raise Unscorable("the judge's reply hit the length limit twice before it gave a score") from None
    if request.prose and not reply.text.strip():
        raise Unscorable("the judge's reply was empty") from None
    if repairs == _MAX_REPAIRS:
        raise Unscorable(f"the judge's reply could not be read: {problem}") from None
    again = _request_for_verdict(form, context, problem)
    unreadable = AIMessage(
        reply.text.strip() or "(no verdict)", additional_kwargs={"echo": {"reasoning": reply.reasoning}}
    )
    return Command(
        goto="judge", update={"messages": [unreadable, again], "form": form, "repairs": repairs + 1}
    )


def _gives_verdict(reply: Reply, form: ReplyFormat, context: Context) -> bool:
    can_reason = context.client.backend.capabilities.reasons
    return can_reason and bool(form.slots) and has_score_lines(reply.text, form)


async def _sample(request: Request, context: Context) -> list[Reply]:
    """Repeats the last request for more samples, with the same tool results. One that fails is left out."""

    async def draw(number: int) -> Reply:
        try:
            again = replace(request, may_call=False, logprobs=False, draw=str(number))
            return await context.client.ask(again, context.trace)
        except Unscorable:
            return Reply()

    return await gather(draw(number) for number in range(1, context.samples))
