"""What a run would take, worked out without a request."""

from collections.abc import Iterable

from pydantic import BaseModel

from amicus.agent.grader import Grader
from amicus.agent.models.connect import price_of
from amicus.agent.models.tokens import count
from amicus.item import Item

# Typical sizes, in tokens, of what is not written yet.
_PLAN_A_CRITERION = 50
_REASON = 60
_CALL = 20
_RESULT = 120
_REPLY_SECONDS = 3


class Estimate(BaseModel):
    """It assumes no cache hits and, in `agent` mode, one round that calls every tool."""

    items: int
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    seconds: float


def estimate(grader: Grader, items: Iterable[Item], batch_api: bool) -> Estimate:
    settings, criteria = grader.settings, len(grader.rubric.criteria)
    plan = _PLAN_A_CRITERION * criteria if grader.tools and grader.given_plan is None else 0
    total, requests, read, written = 0, int(plan > 0), 6 * plan, plan
    for item in items:
        names = [tool.card.name for tool in grader.tools if tool.card.suits(item)]
        prompt = plan + sum(
            count(m.text).likely for m in grader.messages(item, names, grader.given_plan or "", [])
        )
        if names and settings.mode == "agent":
            prompt += _CALL * 3 * len(names)
            requests, read, written = requests + 1, read + prompt, written + _CALL * len(names)
        total += 1
        requests += settings.samples
        read += settings.samples * (prompt + _RESULT * len(names))
        written += settings.samples * _REASON * criteria
    turnstile, price = grader.client.turnstile, price_of(settings, grader.client.backend)
    minutes = [requests / (settings.rpm or float("inf")), (read + written) / (settings.tpm or float("inf"))]
    return Estimate(
        items=total,
        requests=requests,
        input_tokens=read,
        output_tokens=written,
        cost=price.of(read, written) / (2 if batch_api else 1) if price else None,
        seconds=max(60 * max(minutes), requests * _REPLY_SECONDS / turnstile.concurrency),
    )
