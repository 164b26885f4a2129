"""Token counts without a tokenizer, which would differ by model and need a download."""

import json
import string
from typing import NamedTuple

from amicus.agent.models.request import Request

_LETTERS = (string.ascii_letters + " ").encode()
_OVERHEAD = 8


class Count(NamedTuple):
    likely: int
    most: int


def count(text: str) -> Count:
    """English runs to four or five letters a token. Any other byte can be a token by itself."""
    raw = text.encode(errors="replace")
    others = len(raw.translate(None, _LETTERS))
    letters = len(raw) - others
    return Count(round(letters / 4.6 + others / 2), round(letters / 2.8 + others))


def count_prompt(request: Request) -> Count:
    likely, most = count("".join(text for _, text in request.texts) + json.dumps(request.tools))
    frames = _OVERHEAD * (len(request.texts) + 1)
    return Count(likely + frames // 2, most + 2 * frames)


def was_cut(estimate: int, reported: int) -> bool:
    """Whether a server cut the prompt to its context without a word, as Ollama does.

    The sign is a count far below what was sent, or somewhat below it and at a usual context size.
    """
    at_a_limit = reported > 500 and min(reported % 512, -reported % 512) <= 8
    return (at_a_limit and reported < 0.8 * estimate) or 2000 <= reported < 0.4 * estimate
