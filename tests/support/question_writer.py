"""A script for `amicus generate`. It asks about a passage's first sentence that has no question yet."""

import json
import re

from support.endpoint import text_of


def is_about_questions(body):
    return bool(re.search(r'^\{"question(s|_checks)": ', text_of(body), re.MULTILINE))


def question_writer(body, change=lambda draft: {}, fault=lambda question, prompt: "none"):
    """`change` gives the fields to replace in a draft, and `fault` is the check's verdict on a question."""
    prompt = text_of(body)
    if asked := re.findall(r"^# Question (\d+)\n<input>\n(.*)", prompt, re.MULTILINE):
        return json.dumps({"question_checks": [{"number": n, "fault": fault(q, prompt)} for n, q in asked]})
    tasks = re.split(r"\n# Task \d+\n", prompt)[1:]
    drafts = [_draft(task) | {"number": number} for number, task in enumerate(tasks, 1)]
    return json.dumps({"questions": [draft | change(draft) for draft in drafts]})


def _draft(task):
    passages = re.findall(r"<context[-\w]*>\n\[.*?\]\n(.*?)\n</context", task, re.DOTALL)
    sentences = [re.findall(r"[A-Z][^.]+\.", re.sub(r"(?m)^#.*", "", passage)) for passage in passages]
    first = next((sentence for sentence in sentences[0] if _question(sentence) not in task), None)
    if not first:
        return {"question": ""}
    return {
        "question": _question(first),
        "goal": "You want to be sure of it.",
        "answer": f"The pages say: {first}",
        "quotes": [first, *(others[-1] for others in sentences[1:])],
    }


def _question(sentence):
    return f"What about {' '.join(sorted(re.findall(r'[a-z0-9]{4,}', sentence.lower())))}?"
