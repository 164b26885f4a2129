"""A script that answers whatever Amicus asks. It likes whole sentences that share the context's words."""

import json
import re

from aiohttp import web

from support.endpoint import call, has_results, output_of, text_of
from support.question_writer import is_about_questions, question_writer

_KIND = {"name": "wrong figure", "definition": "A number differs from that in the pages."}
_LEVELS = {"1": "Not at all.", "5": "Wholly."}
_DRAFT = [{"name": "grounded", "definition": "The pages back it.", "levels": _LEVELS, "tools": ["facts"]}]


def obliging(body):
    if body.get("tools") and not has_results(body) and not body.get("stream"):
        return call(body["tools"][0]["function"]["name"])
    text = _answer(body)
    if not body.get("stream"):
        return text
    chunk = json.dumps({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]})
    return web.Response(text=f"data: {chunk}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


def _answer(body):
    prompt = text_of(body)
    if is_about_questions(body):
        return question_writer(body)
    if "Status: <" in prompt:
        return "Quote: none\nStatus: gave_up"
    if failures := re.findall(r"^Failure (\d+):", prompt, re.MULTILINE):
        assigned = [{"failure": int(number), "kind": _KIND["name"]} for number in failures]
        return json.dumps({"kinds": [_KIND], "assignments": assigned})
    if "Reply with one JSON object" in prompt:
        return json.dumps({"criteria": _DRAFT, "faults": []})
    if "Winner: <" in prompt:
        gap = _merit(body, "output_A") - _merit(body, "output_B")
        return f"Winner: {'A' if gap > 0 else 'B'}\nScore[confidence]: {50 + round(50 * abs(gap))}"
    if letters := re.findall(r"^Rank\[(\w)\]: <", prompt, re.MULTILINE):
        letters.sort(key=lambda letter: -_merit(body, f"output_{letter}"))
        return "\n".join(f"Rank[{letter}]: {rank}" for rank, letter in enumerate(letters, 1))
    share = _merit(body, "output") if "<output>" in prompt else 0
    asked = re.findall(r"^(\S.*?:) <a whole number from (\d+) to (\d+)", prompt, re.MULTILINE)
    lines = [f"{lead} {round(int(low) + share * (int(high) - int(low)))}" for lead, low, high in asked]
    lines += [f"{lead} pass" for lead in re.findall(r"^(\S.*?:) <fail", prompt, re.MULTILINE)]
    lines += [f"{lead} no" for lead in re.findall(r"^(\S.*?:) <no ", prompt, re.MULTILINE)]
    return "\n".join(["It follows the pages this far.", *lines]) if lines else "Yes."


def _merit(body, tag):
    context = output_of(body, "context") if "<context>" in text_of(body) else "none"
    output = output_of(body, tag)
    wanted, said = (set(re.findall(r"\w{4,}|\d+", text.lower())) for text in (context, output))
    return 0.4 * bool(re.fullmatch(r"[A-Z\d].*\.", output)) + 0.6 * len(wanted & said) / max(len(wanted), 1)
