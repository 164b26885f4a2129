"""What the finish reason of a reply means, in every provider's words."""

import re

from amicus.agent.models.backend import Completion, ModelTraits
from amicus.agent.models.faults import Fault, FaultKind
from amicus.agent.models.provider import Cause

_COMPLETE = (
    "stop|stop_sequence|end_turn|eos|eos_token|endoftext|complete|completed|finish|normal|"
    "tool_calls|tool_call|tool_use|function_call"
)
_CUT_SHORT = (
    "length|max_tokens|max_output_tokens|model_length|token_limit|model_context_window_exceeded|incomplete"
)
_BAD_CALL = "malformed_function_call|malformed_tool_use|unexpected_tool_call|too_many_tool_calls"
_FILTERED = (
    "safety|recitation|language|blocklist|prohibited_content|spii|model_armor|escalation|sensitive|"
    "error_toxic|image_safety|image_prohibited_content|image_recitation"
)
_REFUSALS = {
    "refusal": "the model declined to answer",
    "prompt_blocked": "the item was filtered",
    "guardrail_intervened": "a guardrail stopped the item or the reply",
    "content_filter|content_filtered": "the reply was filtered",
}


def is_complete(reason: str) -> bool:
    """Whether the reason says that the model wrote all that it meant to."""
    return _is_one_of(_COMPLETE, reason)


def apply_finish_reason(
    completion: Completion, traits: ModelTraits, *, streamed: bool = False, required: bool = False
) -> Completion:
    """Marks a reply that was cut short or filtered. Raises a `Fault` for one that was interrupted.

    A reason that is not known counts as an interruption, and so does an empty one. A reply may lack the
    field only if it is not `required` and its model never reports it, like one that the user wrote.
    """
    reply, reason = completion.reply, completion.finish_reason
    form = "streamed" if streamed else "whole"
    if reason is None and not (required or traits.provider.hosts or form in traits.finish_reason_in):
        return completion
    if not reason:
        raise Fault(FaultKind.TRANSIENT, "the reply broke off, with no finish reason", usage=reply.usage)
    traits.finish_reason_in.add(form)
    if is_complete(reason):
        return completion
    # Gemini's compatible endpoint adds its own reason, as in "content_filter: PROHIBITED_CONTENT".
    general, _, detail = (part.strip() for part in reason.partition(":"))
    changes: dict[str, object]
    if _is_one_of(_CUT_SHORT, general):
        # The last call may lack some of its arguments.
        changes = {"cut_short": True, "calls": reply.calls[:-1]}
    elif refusal := _refusal(general, detail):
        # What came before the filter is not the model's whole answer, so no score is read from it.
        changes = {"refusal": reply.refusal or refusal, "text": "", "calls": []}
    elif _is_one_of(_BAD_CALL, detail or general):
        raise Fault(
            FaultKind.TRANSIENT,
            f"{Cause.MALFORMED_CALL.value} ({reason})",
            ("tools",),
            garbled=True,
            usage=reply.usage,
        )
    else:
        cause = f"the server failed in the middle of a reply (its finish reason is '{reason[:100]}')"
        raise Fault(FaultKind.TRANSIENT, cause, usage=reply.usage)
    return completion._replace(reply=reply.model_copy(update=changes))


def _refusal(reason: str, detail: str) -> str:
    if _is_one_of(_FILTERED, reason):
        return f"the reply was filtered ({reason.lower()})"
    stated = next((cause for names, cause in _REFUSALS.items() if _is_one_of(names, reason)), "")
    return f"{stated} ({detail})" if stated and detail else stated


def _is_one_of(names: str, reason: str) -> bool:
    # LangChain joins the reasons of a stream's chunks, as in "stopstop".
    return bool(re.fullmatch(f"(?:{names})+", reason, re.IGNORECASE))
