"""The conversation, in a shape that an OpenAI-compatible server takes."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from amicus.agent.models.backend import ModelTraits
from amicus.agent.models.messages import flatten
from amicus.agent.models.request import Request

_SIGNED = ("thinking_blocks", "reasoning_details", "extra_content", "output")


def turns(request: Request, quirks: ModelTraits, with_tools: bool) -> Sequence[BaseMessage]:
    """`with_tools` says whether the request carries functions."""
    messages, refused = request.messages if with_tools else request.in_text, quirks.refused
    if with_tools and "unsigned calls" in refused and lacks_thinking(messages):
        # The thinking that must come with a call was never given out, so the call is told as text.
        messages = flatten(messages)
    if "user after tool" in refused or not quirks.provider.user_after_tool:
        messages = _folded(messages)
    if with_tools and (
        "bare turns" in refused or quirks.provider.wants_reasoning or _has_reasoning(messages)
    ):
        messages = [_with_reasoning(m) if isinstance(m, AIMessage) else m for m in messages]
    if "system" in refused and isinstance(messages[0], SystemMessage):
        return [*flatten([HumanMessage(messages[0].text), messages[1]]), *messages[2:]]
    return messages


def lacks_thinking(messages: Sequence[BaseMessage]) -> bool:
    """Whether a turn with calls has no signed thinking to go back with it."""
    echoes = (_echo(m) for m in messages if isinstance(m, AIMessage) and m.tool_calls)
    return any(not (any(map(echo.get, _SIGNED)) or any(echo.get("calls", ()))) for echo in echoes)


def _echo(message: BaseMessage) -> dict[str, list[object]]:
    return dict(message.additional_kwargs.get("echo", {}))


def _has_reasoning(messages: Sequence[BaseMessage]) -> bool:
    return any("reasoning_content" in _echo(message) for message in messages)


def _with_reasoning(message: AIMessage) -> AIMessage:
    """A turn for which there is none may have an empty one."""
    echo = {"reasoning_content": _echo(message).get("reasoning", "")} | _echo(message)
    return message.model_copy(update={"additional_kwargs": {"echo": echo}})


def _folded(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """What the user says after a tool's result goes at the end of that result."""
    folded: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, HumanMessage) and folded and isinstance(folded[-1], ToolMessage):
            folded[-1] = folded[-1].model_copy(update={"content": f"{folded[-1].text}\n{message.text}"})
        else:
            folded.append(message)
    return folded
