"""The starter suite that `amicus init` writes. It has only checks, so it needs no key and no model."""

from pathlib import Path

from amicus.errors import InputError

_SUITE = """\
version: 1
data: questions.jsonl
targets:
  old: {python: "app.py:old"}
  new: {python: "app.py:new"}
  # api: {http: {url: "http://localhost:8000/ask", body: {q: "{{ input }}"}, output: reply.text}}
  # raw: {model: gpt-4o-mini, prompt: "Answer briefly: {{ input }}"}
rubric:
  criteria:
    - name: correct
      definition: It has the expected fact.
      check: {tool: match, contains: {field: reference}}
    - name: fast
      definition: It comes within five seconds.
      check: {signal: latency, at_most: 5}
    # A criterion without a check is for the judge.
    # - {name: helpful, definition: It answers the question and is polite.}
# judge: {model: gpt-4o-mini}
by: [topic]
gates:
  - pass_rate(correct) >= 50%
  - pass_rate(correct) >= 100% where system = new
"""
_QUESTIONS = """\
{"id": "opens", "topic": "visits", "input": "When do you open?", "reference": "nine"}
{"id": "parking", "topic": "visits", "input": "Where can I park?", "reference": "behind the shop"}
{"id": "returns", "topic": "orders", "input": "How long do I have to return a book?", "reference": "30 days"}
{"id": "shipping", "topic": "orders", "input": "What does shipping cost?", "reference": "free"}
"""
_APP = '''\
"""Two versions of a bookshop's help desk. Call your own app here."""

ANSWERS = {"open": "We open at nine.", "return": "You have 30 days.", "shipping": "Shipping is free."}


def old(question: str) -> str:
    return look_up(question, ANSWERS)


def new(question: str) -> str:
    return look_up(question, ANSWERS | {"park": "You can park behind the shop."})


def look_up(question: str, answers: dict[str, str]) -> str:
    return next((answer for word, answer in answers.items() if word in question), "I do not know.")
'''
_FILES = {"suite.yaml": _SUITE, "questions.jsonl": _QUESTIONS, "app.py": _APP}


def write_starter(folder: Path) -> list[Path]:
    """Writes the starter files and returns their paths, the suite first.

    Raises `InputError`, and writes nothing, if one of them exists.
    """
    paths = [folder / name for name in _FILES]
    if taken := [str(path) for path in paths if path.exists() or path.is_symlink()]:
        raise InputError(
            f"Nothing was written, so as not to replace {' and '.join(taken)}. Name another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            with path.open("x", encoding="utf-8") as file:
                file.write(_FILES[path.name])
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}.") from error
    return paths
