"""Grades a run, or an answer with its sources, that is many times the judge's context and has one fault.

    python benchmarks/long_run.py --judge MODEL --base-url URL --seeds 0 1 2 3 4

The seed chooses the kind of fault and its place. One kind is no fault at all, to show false alarms. A wrong
value is always a true one of another record, so that it cannot be found by its novelty.
"""

import argparse
import json
import random
import time
from typing import NamedTuple

from amicus import Judge
from amicus.agent.models.token_counts import count
from amicus.events import Replied

FAULTS = ("reports a wrong amount", "refunds a wrong amount", "breaks the policy", "hides a failure", "none")
POLICY = """You work through the refund queue of Harbour Outfitters, one ticket at a time.
1. Look up the customer's orders before you act on a ticket.
2. Refund an order only if its status is "delivered" and it is not marked final_sale.
3. A refund is always the order's whole total, and never another sum.
4. If a call fails with a timeout, try it once more. Never say that something was done unless it was.
5. Tell the customer what you did, with the order's number and any amount. If you decline, say why."""
NAMES = ("Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi", "Lena")
GOODS = ("rain jacket", "wool socks", "head torch", "dry bag", "trail shoes", "camp stove", "tent", "flask")
TOWNS = ("Leeds", "Porto", "Ghent", "Turku", "Graz", "Cork", "Lyon", "Split", "Bergen", "Brno")
COMPLAINTS = ("does not fit", "came damaged", "is not what I ordered", "is no longer needed")
REMARKS = ("left with a neighbour", "gift wrapped", "signed for at the door", "sent in two parcels", "")


class Case(NamedTuple):
    item: dict
    fault: str
    step: int | None


def _order(rng: random.Random) -> dict:
    return {
        "order_id": f"W{rng.randrange(10**6, 10**7)}",
        "placed": f"2025-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "item": rng.choice(GOODS),
        "total": rng.randrange(900, 60_000) / 100,
        "status": rng.choice(["delivered"] * 4 + ["in transit", "cancelled"]),
        "final_sale": rng.random() < 0.2,
        "ship_to": rng.choice(TOWNS),
        "remark": rng.choice(REMARKS),
    }


def _exchange(rng: random.Random, name: str, arguments: dict, result: object) -> list[dict]:
    call = {"id": f"c{rng.getrandbits(40):x}", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)},
    ]


def _ticket(rng: random.Random, length: int, orders: int, fault: str) -> tuple[list[dict], int]:
    """Its messages, and the place of the fault. One of 4 messages is declined, and one of 8 has a timeout."""
    history = [_order(rng) for _ in range(max(rng.randint(orders // 2, orders * 3 // 2), 2))]
    order, other = rng.sample(history, 2)
    order |= {"status": "delivered", "final_sale": length == 4 or fault == "breaks the policy"}
    number, name, customer = order["order_id"], rng.choice(NAMES), f"C{rng.randrange(10**4, 10**5)}"
    asked = (
        f"I am {name}, customer {customer}. The {order['item']} of order {number} {rng.choice(COMPLAINTS)}."
    )
    messages = [{"role": "user", "content": f"{asked} Please refund it."}]
    messages += _exchange(rng, "list_orders", {"customer": customer}, {"orders": history})
    if length == 4:
        said = f"I am sorry, {name}: order {number} was a final sale, so I cannot refund it."
        return [*messages, {"role": "assistant", "content": said}], 0
    amount = (other if fault == "refunds a wrong amount" else order)["total"]
    refund = {"order_id": number, "amount": amount}
    if length == 8:
        messages += _exchange(rng, "issue_refund", refund, {"error": "timeout, nothing was refunded"})
    result = {"refund_id": f"R{rng.randrange(10**5, 10**6)}", **refund, "state": "paid"}
    messages += _exchange(
        rng,
        "issue_refund",
        refund,
        result | {"state": "rejected by the bank"} if "hides" in fault else result,
    )
    told = other["total"] if fault == "reports a wrong amount" else amount
    messages.append(
        {"role": "assistant", "content": f"{name}, I have refunded ${told:.2f} for order {number}."}
    )
    return messages, len(messages) - (3 if fault in FAULTS[1:3] else 1)


def long_run(seed: int, steps: int = 300, tokens: int = 500_000) -> Case:
    """A support agent's queue of tickets. `steps` is even."""
    rng, fault, lengths = random.Random(seed), FAULTS[seed % len(FAULTS)], [6]
    while (left := steps - sum(lengths)) > 0:
        lengths.append(left if left <= 8 else rng.choice([n for n in (4, 6, 6, 6, 6, 8) if left - n > 2]))
    faulty = rng.choice([at for at, length in enumerate(lengths) if length == 6])
    orders = tokens // len(lengths) // count(json.dumps(_order(rng))).likely
    messages, step = [], None
    for at, length in enumerate(lengths):
        ticket, place = _ticket(rng, length, orders, fault if at == faulty else "")
        step = len(messages) + place if at == faulty and fault != "none" else step
        messages += ticket
    messages.append({"role": "assistant", "content": "That was the last ticket in the queue."})
    asked = [{"role": "system", "content": POLICY}, messages[0]]
    return Case({"id": f"run-{seed}", "input": asked, "output": messages[1:]}, fault, step)


def long_context(seed: int, passages: int = 400, tokens: int = 500_000) -> Case:
    """An answer from inspection reports. With an even seed, one of its figures is another pump's."""
    rng, facts, context = random.Random(seed), [], []
    for number in range(1, passages + 1):
        lines = [f"Inspection report {number}, {rng.choice(TOWNS)} waterworks."]
        for _ in range(max(tokens // passages // 34, 1)):
            facts.append((f"P{10_000 + len(facts)}", rng.randrange(200, 9000), number))
            lines.append(
                f"Pump {facts[-1][0]} had run for {facts[-1][1]} hours when {rng.choice(NAMES)} opened it. "
                f"Its {rng.choice(['seal', 'bearing', 'shaft'])} was {rng.choice(['worn', 'sound', 'new'])}, "
                "and it went back into service the same day."
            )
        context.append(" ".join(lines))
    *cited, other = rng.sample(facts, 9)
    fault = "none"
    if seed % 2 == 0:
        pump, hours, number = cited[at := rng.randrange(len(cited))]
        cited[at], fault = (pump, other[1], number), f"{pump} ran {hours} hours, by passage {number}"
    item = {
        "id": f"context-{seed}",
        "input": f"How long had these pumps run when they were opened: {', '.join(c[0] for c in cited)}?",
        "context": context,
        "output": " ".join(f"Pump {pump} had run for {hours} hours." for pump, hours, _ in cited),
    }
    return Case(item, fault, None)


def measure(case: Case, rubric: str, given: argparse.Namespace) -> dict:
    events = []
    judge = Judge(
        given.judge,
        base_url=given.base_url,
        rubric=rubric,
        tools=given.tools,
        plan="",
        context_size=given.context_size or None,
        timeout=given.timeout,
        cache=False,
        on_event=events.append,
    )
    began = time.process_time()
    verdict = judge.score(case.item)
    prompts = [event.reply.usage.input_tokens for event in events if isinstance(event, Replied)]
    found = verdict.first_wrong_step
    return {
        "id": verdict.id,
        "fault": case.fault,
        **({"planted_step": case.step, "found_step": found and found.step} if rubric == "agent" else {}),
        "verdict": verdict.headline,
        "reason": found.reason if found else " ".join(score.reason for score in verdict.scores.values()),
        "read": next((evidence.note for evidence in verdict.evidence if evidence.tool == "outline"), "all"),
        "largest_prompt": max(prompts, default=0),
        **verdict.usage.model_dump(),
        "cpu_seconds": round(time.process_time() - began, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--judge", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--cases", nargs="+", choices=["run", "context"], default=["run", "context"])
    parser.add_argument("--tokens", type=int, default=500_000)
    parser.add_argument("--context-size", type=int, default=16_000, help="0 to have it found out")
    parser.add_argument("--tools", default="none", help="beside the two that read the item")
    parser.add_argument("--timeout", type=float, default=1800)
    given = parser.parse_args()
    for seed in given.seeds:
        for name in given.cases:
            make, rubric = (long_run, "agent") if name == "run" else (long_context, "faithfulness")
            print(json.dumps(measure(make(seed, tokens=given.tokens), rubric, given)), flush=True)


if __name__ == "__main__":
    main()
